package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

// work is one job that Lakelift and its peers race at.
type work struct {
	name, title string

	// prepare makes the data and returns the contenders, Lakelift first.
	prepare func(ctx context.Context) ([]contender, error)
}

// target is a peer's wall time over Lakelift's, as a first step and as the goal.
type target struct{ step, goal float64 }

func (b *bench) works() []work {
	var works []work
	for _, t := range []table{orders(b.rows), wide(b.rows), uuids(b.rows)} {
		works = append(works,
			b.fromDatabase(t, mysqlServer),
			b.fromCSV(t),
			b.fromJSON(t),
			b.upsert(t, t.scattered(), false, target{1.5, 4}))
	}
	t := orders(b.rows)
	for _, s := range scripts() {
		works = append(works, b.view(t, s))
	}
	return append(works,
		b.upsert(t, t.newest(), false, target{1, 3}),
		b.upsert(t, t.scattered(), true, target{8, 20}),
		b.fromDatabase(t, postgresServer),
		b.catchUp(t, mysqlServer),
		b.catchUp(t, postgresServer),
		b.keepUp(t, mysqlServer),
		b.keepUp(t, postgresServer),
		b.tenTimes(t),
		b.tenTimes(uuids(b.rows)),
		b.onSpark(t),
		b.oneMoreFile())
}

func (b *bench) fromDatabase(t table, s server) work {
	return work{t.name + "/" + s.name, s.title + " to Delta", func(ctx context.Context) ([]contender, error) {
		file, err := b.file(t, t.all(), csvFormat)
		if err != nil {
			return nil, err
		}
		database, err := b.serve(ctx, s, t, file)
		if err != nil {
			return nil, err
		}
		database.RawQuery = s.plaintext
		ours, err := b.lakelift("Lakelift", plan{source: database.String(), dataset: "table: " + t.name}, newJob(t, file))
		database.RawQuery = s.peerPlaintext
		return []contender{ours, b.connectorX(database.String(), newJob(t, file), target{1.2, 2})}, err
	}}
}

func (b *bench) fromCSV(t table) work {
	return work{t.name + "/csv", "CSV to Delta", func(context.Context) ([]contender, error) {
		ours, j, err := b.fileLoad("Lakelift", t, csvFormat, "")
		return []contender{
			ours,
			b.peer("Polars + delta-rs", "polars_to_delta", j, target{1.3, 2.5}),
			b.peer("DuckDB to bare Parquet", "duckdb_to_parquet", j, target{0.7, 1.3}),
		}, err
	}}
}

func (b *bench) fromJSON(t table) work {
	return work{t.name + "/json", "JSON Lines to Delta", func(context.Context) ([]contender, error) {
		ours, j, err := b.fileLoad("Lakelift", t, jsonFormat, "")
		return []contender{ours, b.peer("DuckDB to bare Parquet", "duckdb_to_parquet", j, target{0.4, 1.1})}, err
	}}
}

// fileLoad returns Lakelift's full load of a file, and the job of a peer that does the same.
func (b *bench) fileLoad(name string, t table, f format, memory string) (contender, job, error) {
	file, err := b.file(t, t.all(), f)
	if err != nil {
		return contender{}, job{}, err
	}
	j := newJob(t, file)
	ours, err := b.lakelift(name, plan{source: filepath.Dir(file), dataset: "files: " + filepath.Base(file), memory: memory}, j)
	return ours, j, err
}

func (b *bench) tenTimes(t table) work {
	return work{t.name + "/tenfold", "ten times the CSV, in 256 MiB", func(context.Context) ([]contender, error) {
		once, _, err := b.fileLoad("Lakelift on a tenth", t, csvFormat, "")
		if err != nil {
			return nil, err
		}
		once.target = target{1.0 / 13, 1.0 / 11}
		large := t
		large.rows *= 10
		ours, _, err := b.fileLoad("Lakelift", large, csvFormat, "256MiB")
		return []contender{ours, once}, err
	}}
}

func (b *bench) upsert(t table, changes selection, vectors bool, aim target) work {
	name, title := changes.name, fmt.Sprintf("upsert of %d %s keys", t.rows/100, changes.name)
	if vectors {
		name, title = "vectors", title+", with deletion vectors"
	}
	return work{t.name + "/" + name, title, func(ctx context.Context) (_ []contender, err error) {
		j := newJob(t, "")
		j.Deduplicate, j.Prune = true, changes.name == "newest"
		if j.Input, err = b.file(t, t.all(), csvFormat); err != nil {
			return nil, err
		}
		if j.Changes, err = b.file(t, changes, csvFormat); err != nil {
			return nil, err
		}
		inbox := b.scratch("inbox")
		if err := os.Mkdir(inbox, 0o755); err != nil {
			return nil, err
		}
		if err := os.Link(j.Input, filepath.Join(inbox, "1.csv")); err != nil {
			return nil, err
		}
		ours, err := b.loadedInbox(ctx, inbox, vectors, j)
		if err != nil {
			return nil, err
		}
		if err := os.Link(j.Changes, filepath.Join(inbox, "2.csv")); err != nil {
			return nil, err
		}

		peer := b.peer("delta-rs MERGE", "merge", j, aim)
		j.Output = peer.folder
		if _, err := b.timePeer(ctx, "peers", "twelve_files", j); err != nil {
			return nil, err
		}
		return []contender{ours, peer}, peer.keep()
	}}
}

// loadedInbox returns an incremental load of a folder whose present files are loaded already.
func (b *bench) loadedInbox(ctx context.Context, inbox string, vectors bool, want job) (contender, error) {
	keys := fmt.Sprintf(`files: "**/*.csv", incremental: true, deletion_vectors: %t`, vectors)
	ours, err := b.lakelift("Lakelift", plan{source: inbox, dataset: keys}, want)
	if err != nil {
		return contender{}, err
	}
	if _, err := ours.run(ctx); err != nil {
		return contender{}, err
	}
	return ours, ours.keep()
}

func (b *bench) oneMoreFile() work {
	return work{"files/new", fmt.Sprintf("one new file among %d", b.files), func(ctx context.Context) ([]contender, error) {
		t, inbox := orders(b.files+1), b.scratch("inbox")
		drop := func(i int) error {
			return writeRows(filepath.Join(inbox, fmt.Sprintf("%03d/%07d.csv", i/1000, i)), t, t.span("", i, i+1), csvFormat)
		}
		log.Printf("making and loading %d files", b.files)
		for i := range b.files {
			if err := drop(i); err != nil {
				return nil, err
			}
		}
		file, err := b.file(t, t.all(), csvFormat)
		if err != nil {
			return nil, err
		}
		ours, err := b.loadedInbox(ctx, inbox, false, newJob(t, file))
		if err != nil {
			return nil, err
		}
		return []contender{ours, b.listing(inbox, t.rows)}, drop(b.files)
	}}
}

// listing learns the size and time of every file, which no loader can do without.
func (b *bench) listing(folder string, files int) contender {
	return contender{name: "find, with sizes and times", folder: b.scratch("listing"), run: func(ctx context.Context) (sample, error) {
		out, cost, err := execute(exec.CommandContext(ctx, "find", folder, "-type", "f", "-printf", `%s %T@\n`))
		if found := bytes.Count(out, []byte("\n")); err == nil && found != files {
			err = fmt.Errorf("wrong result: %d files, want %d", found, files)
		}
		return cost, err
	}}
}
