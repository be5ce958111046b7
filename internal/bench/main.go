// Bench races the lakelift command against its peers, and prints the result
// as Markdown. It makes the data, installs the peers through .ci/servers, runs
// the contenders in alternation, and checks every result. It needs Linux.
//
//	go run ./internal/bench [--rows N] [--repeats N] [--only REGEXP]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

type bench struct {
	rows, files, repeats int

	dir     string // keeps the data between runs
	root    string // the checkout
	command string // lakelift, built from it
}

func main() {
	var b bench
	flag.IntVar(&b.rows, "rows", 3_000_000, "rows in a table")
	flag.IntVar(&b.files, "files", 100_000, "files that are loaded before one more arrives")
	flag.IntVar(&b.repeats, "repeats", 5, "runs of each contender")
	flag.StringVar(&b.dir, "dir", filepath.Join(os.TempDir(), "lakelift-bench"), "folder for the data, which is kept for the next run")
	only := flag.String("only", "", "do only the work whose name matches this regular expression, such as orders/csv")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx, *only)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(ctx context.Context, only string) error {
	works, err := b.choose(only)
	if err != nil {
		return err
	}
	if err := b.build(ctx); err != nil {
		return err
	}
	if err := b.printHeader(ctx); err != nil {
		return err
	}
	var failures error
	for _, w := range works {
		if err := b.race(ctx, w); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", w.name, err))
		}
	}
	return failures
}

func (b *bench) choose(only string) ([]work, error) {
	if b.rows < 1000 || b.files < 1 || b.repeats < 1 {
		return nil, errors.New("--rows must be at least 1000, and --files and --repeats at least 1")
	}
	pattern, err := regexp.Compile(only)
	if err != nil {
		return nil, err
	}
	var names []string
	chosen := slices.DeleteFunc(b.works(), func(w work) bool {
		names = append(names, w.name)
		return !pattern.MatchString(w.name)
	})
	if len(chosen) == 0 {
		return nil, fmt.Errorf("--only matches none of %s", strings.Join(names, " "))
	}
	return chosen, nil
}

func (b *bench) build(ctx context.Context) error {
	goMod, _, err := execute(exec.CommandContext(ctx, "go", "env", "GOMOD"))
	if err != nil {
		return err
	}
	if b.dir, err = filepath.Abs(b.dir); err != nil {
		return err
	}
	b.root, b.command = filepath.Dir(string(goMod)), filepath.Join(b.dir, "lakelift")
	_, _, err = execute(exec.CommandContext(ctx, "go", "build", "-o", b.command, filepath.Join(b.root, "cmd", "lakelift")))
	return err
}

// scratch returns a path in a folder that is emptied after each work.
func (b *bench) scratch(name string) string { return filepath.Join(b.dir, "scratch", name) }

// clear stops the servers and empties the scratch folder.
func (b *bench) clear(ctx context.Context) error {
	_, err := b.script(context.WithoutCancel(ctx), "stop")
	return errors.Join(err, os.RemoveAll(b.scratch("")), os.MkdirAll(b.scratch(""), 0o755))
}

// race runs a work's contenders in alternation, and prints a row for each peer.
func (b *bench) race(ctx context.Context, w work) (err error) {
	if err := b.clear(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.clear(ctx)) }()
	contenders, err := w.prepare(ctx)
	if err != nil {
		return err
	}
	digests := make([]string, len(contenders))
	for i, c := range contenders {
		if c.result == "" {
			continue
		}
		if _, err := b.python(ctx, "readers", "expected", c.want, &digests[i]); err != nil {
			return err
		}
	}
	samples := make([][]sample, len(contenders))
	for range b.repeats {
		for i, c := range contenders {
			cost, err := b.measure(ctx, c, digests[i])
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			log.Printf("%s: %s: %.2f s", w.name, c.name, cost.Wall)
			samples[i] = append(samples[i], cost)
		}
	}
	for i := 1; i < len(contenders); i++ {
		printRow(w, contenders[i], median(samples[0]), median(samples[i]))
	}
	return nil
}
