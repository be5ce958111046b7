package main

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/internal/testenv"
)

// promptExit keeps the race detector from waiting a second as each process ends.
const promptExit = "GORACE=atexit_sleep_ms=0"

// project is a user's folder, in which the command runs as a process.
type project struct {
	t   *testing.T
	dir string
	env []string
}

func newProject(t *testing.T, plan string) *project {
	t.Helper()
	p := &project{t: t, dir: t.TempDir(), env: append(testenv.AWSEnviron(), promptExit)}
	p.write("plan.yaml", plan)
	return p
}

func (p *project) path(name string) string { return filepath.Join(p.dir, filepath.FromSlash(name)) }

// table returns the folder of a table such as sales.orders.
func (p *project) table(name string) string {
	return p.path("lake/source/" + strings.ReplaceAll(name, ".", "/"))
}

// write makes a file appear whole.
func (p *project) write(name, text string) {
	p.t.Helper()
	check(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	check(p.t, os.WriteFile(p.path("partial"), []byte(text), 0o600))
	check(p.t, os.Rename(p.path("partial"), p.path(name)))
}

func (p *project) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.t.Context(), "lakelift", args...)
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), p.env...)
	return cmd
}

// expect runs the command, which must end with that status, and returns what it printed.
func (p *project) expect(status int, args ...string) (stdout, stderr string) {
	p.t.Helper()
	var out, diagnostics bytes.Buffer
	cmd := p.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &diagnostics
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		p.t.Fatalf("lakelift %s: %v, want status %d\n%s%s", strings.Join(args, " "), err, status, &out, &diagnostics)
	}
	return out.String(), diagnostics.String()
}

func (p *project) run(flags ...string) {
	p.t.Helper()
	p.expect(0, append([]string{"run", "plan.yaml"}, flags...)...)
}

// files lists the data files and Delta versions of a table.
func (p *project) files(table string) (names []string) {
	p.t.Helper()
	check(p.t, fs.WalkDir(os.DirFS(p.table(table)), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".parquet") || strings.HasPrefix(name, "_delta_log/") {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// photograph copies a table as it is now, to be read later.
func (p *project) photograph(table string) string {
	p.t.Helper()
	dir := p.t.TempDir()
	check(p.t, os.CopyFS(dir, os.DirFS(p.table(table))))
	return dir
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// lines returns a table's rows, without the header, as sorted lines of CSV.
func lines(table [][]string) []string {
	list := make([]string, len(table)-1)
	for i, row := range table[1:] {
		list[i] = strings.Join(row, ",")
	}
	slices.Sort(list)
	return list
}

func sortedValues[K comparable](rows map[K]string) []string { return slices.Sorted(maps.Values(rows)) }

func sameLines(t *testing.T, what string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Errorf("%s: row %d is\n%.300s\nwant\n%.300s", what, i, got[i], want[i])
			return
		}
	}
	if len(got) != len(want) {
		t.Errorf("%s: %d rows, want %d", what, len(got), len(want))
	}
}
