package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Chromium returns the path of the browser: the one that LAKELIFT_TEST_CHROMIUM
// names, or else chromium on the PATH.
func Chromium(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("LAKELIFT_TEST_CHROMIUM"); path != "" {
		return path
	}
	path, err := exec.LookPath("chromium")
	if err != nil {
		absent(t, "chromium is not on the PATH; run .ci/servers install chromium, or set LAKELIFT_TEST_CHROMIUM")
	}
	return path
}
