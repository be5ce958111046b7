package testenv

import (
	"bufio"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v15/arrow/ipc"
)

//go:embed serve_delta.py
var serveDelta string

// DeltaReader reads local Delta tables with the deltalake package, in one Python
// process that lasts as long as the test. It is safe for concurrent use.
type DeltaReader struct {
	mu      sync.Mutex
	asks    io.Writer
	answers *bufio.Reader
}

// NewDeltaReader starts a reader, which parent's end stops. It is nil where Python
// is absent, for which a subtest is skipped, so that parent can go on without.
func NewDeltaReader(parent *testing.T) (r *DeltaReader) {
	parent.Helper()
	parent.Run("deltalake", func(t *testing.T) {
		cmd := exec.CommandContext(parent.Context(), variable(t, "LAKELIFT_TEST_PYTHON"), "-c", serveDelta)
		cmd.Env, cmd.Stderr = append(os.Environ(), AWSEnviron()...), parent.Output()
		asks, err := cmd.StdinPipe()
		check(t, err)
		answers, err := cmd.StdoutPipe()
		check(t, err)
		check(t, cmd.Start())
		parent.Cleanup(func() { _ = cmd.Wait() }) // it was killed, with the test's context
		r = &DeltaReader{asks: asks, answers: bufio.NewReader(answers)}
	})
	return r
}

// Read returns the latest version of the table in a folder, or -1 if it has none,
// and its rows as [DeltaRows] does.
func (r *DeltaReader) Read(table string) (version int64, rows [][]string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := fmt.Fprintln(r.asks, table); err != nil {
		return 0, nil, err
	}
	line, err := r.answers.ReadString('\n')
	if err != nil {
		return 0, nil, err
	}
	if version, err = strconv.ParseInt(strings.TrimSpace(line), 10, 64); err != nil {
		return 0, nil, errors.New(line)
	}
	if version < 0 {
		return version, nil, nil
	}
	stream, err := ipc.NewReader(r.answers)
	if err != nil {
		return 0, nil, err
	}
	defer stream.Release()
	rows = spell(stream)
	return version, rows, stream.Err()
}
