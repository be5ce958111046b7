package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
)

// Python runs a script with deltalake, polars, pyarrow and duckdb at hand, and
// returns what it printed. The args are its sys.argv[1:], and its environment
// holds [AWSEnviron].
func Python(t testing.TB, script string, args ...string) []byte {
	t.Helper()
	// The readers' threads can abort an orderly exit, after a script has done its work.
	script += "\nimport os, sys; sys.stdout.flush(); os._exit(0)"
	cmd := exec.CommandContext(t.Context(), variable(t, "LAKELIFT_TEST_PYTHON"), append([]string{"-c", script}, args...)...)
	cmd.Env = append(append(os.Environ(), AWSEnviron()...), "PYTHONUTF8=1")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("python: %v\n%s", err, &stderr)
	}
	return out
}
