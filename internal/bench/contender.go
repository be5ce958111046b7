package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// contender is one side of a race.
type contender struct {
	name string

	// folder is where it writes. Each run finds it as keep left it, or absent.
	folder string

	run func(ctx context.Context) (sample, error)

	// result is the table or Parquet folder to check, if there is one, and
	// want says what it must hold.
	result string
	want   job

	// target is the ratio that Lakelift aims for against this peer.
	target target
}

// keep makes the folder's present content the start of every run.
func (c contender) keep() error { return os.Rename(c.folder, c.folder+".start") }

// reset puts the folder back, and leaves no unwritten page for a run to pay for.
func (c contender) reset() error {
	defer syscall.Sync()
	if err := os.RemoveAll(c.folder); err != nil {
		return err
	}
	if _, err := os.Stat(c.folder + ".start"); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return os.CopyFS(c.folder, os.DirFS(c.folder+".start"))
}

// measure runs the contender once, and checks its result against the digest.
func (b *bench) measure(ctx context.Context, c contender, digest string) (sample, error) {
	if err := c.reset(); err != nil {
		return sample{}, err
	}
	before := folderSize(c.folder)
	cost, err := c.run(ctx)
	if err != nil || c.result == "" {
		return cost, err
	}
	cost.Output = folderSize(c.folder) - before
	return cost, b.verify(ctx, c, digest)
}

func (b *bench) verify(ctx context.Context, c contender, digest string) error {
	var found string
	if _, err := b.python(ctx, "readers", "found", job{Columns: c.want.Columns, Result: c.want.Result, Output: c.result}, &found); err != nil {
		return err
	}
	if found != digest {
		return fmt.Errorf("wrong result: %s, want %s", found, digest)
	}
	return nil
}

// folderSize is zero for a folder that is absent.
func folderSize(folder string) (size float64) {
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += float64(info.Size())
		}
		return err
	})
	return size
}

// plan is a plan file for one table, keyed by id.
type plan struct {
	source  string
	dataset string // the dataset's keys, as in a YAML flow mapping
	memory  string
	engine  string // empty for the embedded one
}

// lakelift returns a whole process of the command as a contender.
func (b *bench) lakelift(name string, p plan, want job) (contender, error) {
	folder := b.scratch(fmt.Sprint("lake-", want.Rows))
	want.Deduplicate = true
	c := contender{name: name, folder: folder, result: filepath.Join(folder, "source", "bench", "t"), want: want}
	c.run = func(ctx context.Context) (sample, error) {
		_, cost, err := execute(exec.CommandContext(ctx, b.command, "run", folder+".yaml"))
		return cost, err
	}
	text := fmt.Sprintf("lake: %q\nmemory: %s\nsources: {data: %q}\nschemas: {bench: {tables: {t: {source: data, key: id, %s}}}}\n",
		folder, p.memory, p.source, p.dataset)
	if p.engine != "" {
		text += "engine: " + p.engine + "\n"
	}
	return c, os.WriteFile(folder+".yaml", []byte(text), 0o600)
}

// peer returns a function of peers.py as a contender.
func (b *bench) peer(name, function string, j job, t target) contender {
	j.Output = b.scratch(function)
	return contender{
		name: name, folder: j.Output, result: j.Output, want: j, target: t,
		run: func(ctx context.Context) (sample, error) { return b.timePeer(ctx, "peers", function, j) },
	}
}

// connectorX reads in one process and writes in another, since no environment
// holds both libraries. Handing the rows over is not counted.
func (b *bench) connectorX(database string, want job, t target) contender {
	read, write := want, want
	read.Input, read.Output = database, b.scratch("rows.arrow")
	write.Input = read.Output
	c := b.peer("ConnectorX + delta-rs", "arrow_to_delta", write, t)
	runWrite := c.run
	c.want = want
	c.run = func(ctx context.Context) (sample, error) {
		r, err := b.timePeer(ctx, "connectorx", "connectorx_to_arrow", read)
		if err != nil {
			return sample{}, err
		}
		w, err := runWrite(ctx)
		return sample{Wall: r.Wall + w.Wall, CPU: r.CPU + w.CPU, Peak: max(r.Peak, w.Peak)}, err
	}
	return c
}
