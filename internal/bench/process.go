package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// sample is the cost of one run. Times are in seconds and sizes in bytes.
type sample struct {
	Wall   float64 `json:"wall"`
	CPU    float64 `json:"cpu"`
	Peak   float64 `json:"-"`
	Output float64 `json:"-"`
}

// execute runs a process, and returns its output and its cost. Linux counts
// this process's memory as the least that a child's peak can be, so the
// benchmark holds no data itself.
func execute(cmd *exec.Cmd) ([]byte, sample, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	start := time.Now()
	out, err := cmd.Output()
	wall := time.Since(start)
	if err != nil {
		return nil, sample{}, fmt.Errorf("%s: %w\n%s%s", filepath.Base(cmd.Path), err, out, &stderr)
	}
	cost := sample{Wall: wall.Seconds(), CPU: (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()}
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		cost.Peak = float64(usage.Maxrss << 10)
	}
	return out, cost, nil
}

//go:embed peers.py
var peersScript string

// job holds the arguments of a function of peers.py.
type job struct {
	Table       string   `json:"table"`
	Rows        int      `json:"rows"`
	Columns     []column `json:"columns"`
	Input       string   `json:"input"`
	Changes     string   `json:"changes"`
	Output      string   `json:"output"`
	Scratch     string   `json:"scratch"`
	Deduplicate bool     `json:"deduplicate"`
	Prune       bool     `json:"prune"`

	// For an MV: its script, the columns that it yields, and the Delta table
	// that holds the input.
	SQL    string   `json:"sql"`
	Result []column `json:"result"`
	Lake   string   `json:"lake"`
}

func newJob(t table, input string) job {
	return job{Table: t.name, Rows: t.rows, Columns: t.columns, Input: input}
}

// python calls a function of peers.py in one of the environments of
// .ci/servers, and decodes its answer.
func (b *bench) python(ctx context.Context, environment, function string, j job, answer any) (sample, error) {
	bin, err := b.tool(ctx, environment)
	if err != nil {
		return sample{}, err
	}
	j.Scratch = b.scratch("spill")
	argument, err := json.Marshal(j)
	if err != nil {
		return sample{}, err
	}
	out, cost, err := execute(exec.CommandContext(ctx, filepath.Join(bin, "python"), "-c", peersScript, function, string(argument)))
	if err != nil {
		return sample{}, fmt.Errorf("%s: %w", function, err)
	}
	return cost, json.Unmarshal(out, answer)
}

// timePeer is python for a function that times itself, after its imports.
func (b *bench) timePeer(ctx context.Context, environment, function string, j job) (sample, error) {
	var inside sample
	process, err := b.python(ctx, environment, function, j, &inside)
	inside.Peak = process.Peak
	return inside, err
}
