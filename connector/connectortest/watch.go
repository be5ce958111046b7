package connectortest

import (
	"context"
	"crypto/rand"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"
)

// watch looks out for what a source must not leak: secrets and goroutines.
type watch struct {
	t       *testing.T
	secrets []string

	// label marks the goroutines that sessions start, which inherit it. That
	// tells them from those of tests that run at the same time.
	label string
}

// newWatch must be called before the source is made, so that it looks for
// goroutines after the source is freed.
func newWatch(t *testing.T, secrets []string) *watch {
	w := &watch{t: t, secrets: secrets, label: rand.Text()}
	t.Cleanup(w.awaitGoroutines)
	return w
}

// inspect fails the test if text holds a secret.
func (w *watch) inspect(text string) {
	for _, secret := range w.secrets {
		if secret != "" && strings.Contains(text, secret) {
			w.t.Errorf("a secret shows in: %s", strings.ReplaceAll(text, secret, "<the secret>"))
		}
	}
}

// Write inspects a line of the log.
func (w *watch) Write(line []byte) (int, error) {
	w.inspect(string(line))
	return len(line), nil
}

// do calls f, and marks the goroutines that it starts.
func (w *watch) do(ctx context.Context, f func(context.Context)) {
	pprof.Do(ctx, pprof.Labels("connectortest", w.label), f)
}

func (w *watch) awaitGoroutines() {
	left := w.goroutines()
	for pause := time.Millisecond; len(left) > 0 && pause < 2*time.Second; pause *= 2 {
		time.Sleep(pause)
		left = w.goroutines()
	}
	if len(left) > 0 {
		w.t.Errorf("goroutines are left behind:\n%s", strings.Join(left, "\n\n"))
	}
}

// goroutines returns the stacks of the marked goroutines, other than those of
// idle HTTP connections, which belong to their transport.
func (w *watch) goroutines() []string {
	var profile strings.Builder
	if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
		w.t.Error(err)
	}
	return slices.DeleteFunc(strings.Split(profile.String(), "\n\n"), func(stack string) bool {
		return !strings.Contains(stack, w.label) ||
			strings.Contains(stack, "Conn).readLoop") || strings.Contains(stack, "Conn).writeLoop")
	})
}
