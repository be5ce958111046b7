package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// onSpark has Spark load ten times the rows. What counts is the peak memory of
// Lakelift's own process, which is to stay under 200 MiB; Spark's time and memory
// are those of other processes.
func (b *bench) onSpark(t table) work {
	return work{t.name + "/spark", "ten times the CSV, on Spark", func(ctx context.Context) ([]contender, error) {
		once, _, err := b.fileLoad("Lakelift alone on a tenth", t, csvFormat, "")
		if err != nil {
			return nil, err
		}
		large := t
		large.rows *= 10
		file, err := b.file(large, large.all(), csvFormat)
		if err != nil {
			return nil, err
		}
		engine, err := b.start(ctx, "spark")
		if err != nil {
			return nil, err
		}
		ours, err := b.lakelift("Lakelift on Spark", plan{source: filepath.Dir(file), dataset: "files: " + filepath.Base(file), engine: engine}, newJob(large, file))
		ours.run = func(ctx context.Context) (sample, error) {
			report, cost, err := execute(exec.CommandContext(ctx, b.command, "run", ours.folder+".yaml"))
			if bytes.Contains(report, []byte("the loader ")) {
				return cost, fmt.Errorf("not all was done on Spark:\n%s", report)
			}
			return cost, err
		}
		return []contender{ours, once}, err
	}}
}

// start starts a server, which is stopped when the work is done, and returns its URL.
func (b *bench) start(ctx context.Context, server string) (string, error) {
	if _, err := b.script(ctx, "start", server); err != nil {
		return "", err
	}
	exports, err := b.script(ctx, "env", server)
	first, _, _ := strings.Cut(exports, "\n")
	_, address, _ := strings.Cut(first, "=")
	return address, err
}
