package files_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/connectortest"
	"github.com/lakelift/lakelift/connector/files"
	"github.com/lakelift/lakelift/schema"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type options = schema.FileOptions

// inbox is a folder that a test drops files into.
type inbox struct {
	t      testing.TB
	dir    string
	source *files.Source
	clock  time.Time
}

// newInbox takes names and contents in turn.
func newInbox(t testing.TB, namesAndContents ...string) *inbox {
	t.Helper()
	in := &inbox{t: t, dir: filepath.Join(t.TempDir(), "inbox"), clock: time.Date(2024, 5, 17, 0, 0, 0, 0, time.UTC)}
	check(t, os.Mkdir(in.dir, 0o755))
	var err error
	in.source, err = files.Open(in.dir)
	check(t, err)
	for pair := range slices.Chunk(namesAndContents, 2) {
		in.put(pair[0], pair[1])
	}
	return in
}

// put writes a file, an hour after the one before.
func (in *inbox) put(name, content string) {
	in.t.Helper()
	path := filepath.Join(in.dir, name)
	check(in.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(in.t, os.WriteFile(path, []byte(content), 0o644))
	in.clock = in.clock.Add(time.Hour)
	check(in.t, os.Chtimes(path, in.clock, in.clock))
}

func (in *inbox) remove(name string) { check(in.t, os.RemoveAll(filepath.Join(in.dir, name))) }

func (in *inbox) read(req connector.Request) connectortest.Result {
	in.t.Helper()
	return connectortest.Read(in.t, in.source, req)
}

// refuse expects a read to fail with a message that holds all the parts.
func (in *inbox) refuse(req connector.Request, parts ...string) error {
	in.t.Helper()
	result, err := connectortest.TryRead(in.t.Context(), in.t, in.source, req)
	if err == nil {
		in.t.Fatalf("read %q, want an error with %q", result.Lines(), parts)
	}
	expectIn(in.t, err.Error(), parts...)
	return err
}

// watched is a place away from the local disk that tells a test of each read.
type watched struct {
	files.Place
	onOpen func(name string)
	opens  atomic.Int64
	bytes  atomic.Int64
}

func (in *inbox) watch() *watched {
	w := &watched{Place: files.Folder(in.dir), onOpen: func(string) {}}
	in.source = files.New(w)
	return w
}

func (w *watched) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	w.opens.Add(1)
	w.onOpen(name)
	r, err := w.Place.Open(ctx, name, offset, length)
	return counted{r, &w.bytes}, err
}

type counted struct {
	io.ReadCloser
	total *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.total.Add(int64(n))
	return n, err
}

// all asks for every file, incrementally.
func all(opts options, columns ...schema.Column) connector.Request {
	return connector.Request{
		Dataset: schema.Dataset{Files: "**", Incremental: true, FileOptions: opts},
		Table:   schema.Table{Columns: columns},
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect compares the columns, written as "id:long,name:string", and the rows.
func expect(t testing.TB, got connectortest.Result, columns string, rows ...string) {
	t.Helper()
	if described := describe(got); described != columns {
		t.Errorf("columns are %s, want %s", described, columns)
	}
	expectRows(t, got, rows...)
}

func expectRows(t testing.TB, got connectortest.Result, rows ...string) {
	t.Helper()
	if lines := got.Lines(); !slices.Equal(lines, rows) {
		t.Errorf("%d rows are %q, want %d: %q", len(lines), lines[:min(len(lines), 20)], len(rows), rows[:min(len(rows), 20)])
	}
}

func describe(r connectortest.Result) string {
	columns := make([]string, len(r.Columns))
	for i, name := range r.Columns {
		columns[i] = name + ":" + r.Types[i]
	}
	return strings.Join(columns, ",")
}

func expectIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func expectNotes(t testing.TB, got connectortest.Result, parts ...string) {
	t.Helper()
	expectIn(t, strings.Join(got.Notes, "\n"), parts...)
}

// lines formats each of the numbers from 1 to n as a line.
func lines(n int, format string) string {
	var text strings.Builder
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}

func gzipped(t testing.TB, text string) string {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, err := io.WriteString(w, text)
	check(t, err)
	check(t, w.Close())
	return buf.String()
}
