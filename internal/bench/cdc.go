package main

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Each transaction adds rows at the table's end, and changes and deletes rows all
// over it, with one statement for each kind.
const (
	inserts, updates, deletes = 50, 45, 5
	transactionSize           = inserts + updates + deletes
)

// followed is a table on a server, and a lake that has its snapshot.
type followed struct {
	*bench
	server server
	table  table
	db     *sql.DB
	lake   contender

	// transactions counts those that were begun.
	transactions atomic.Int64
}

func (b *bench) follow(ctx context.Context, s server, t table, keys string) (*followed, error) {
	file, err := b.file(t, t.all(), csvFormat)
	if err != nil {
		return nil, err
	}
	database, err := b.serve(ctx, s, t, file)
	if err != nil {
		return nil, err
	}
	database.RawQuery = s.plaintext
	f := &followed{bench: b, server: s, table: t}
	if f.db, err = s.open(database); err != nil {
		return nil, err
	}
	f.db.SetMaxIdleConns(runtime.NumCPU())
	if f.lake, err = b.lakelift("Lakelift", plan{source: database.String(), dataset: "table: " + t.name + ", cdc: true" + keys}, newJob(t, file)); err != nil {
		return nil, err
	}
	_, err = f.lake.run(ctx)
	return f, err
}

// commit makes the next transaction, and returns the highest id that it added.
// Transactions that are close in time change no row in common.
func (f *followed) commit(ctx context.Context) (highest int, _ error) {
	t, n := f.table, int(f.transactions.Add(1)-1)
	var added, changed, removed []string
	for i := t.rows + n*inserts; len(added) < inserts; i++ {
		added, highest = append(added, t.values(newRow(i, i))), i+1
	}
	const lanes = 16
	random, stride := rand.New(rand.NewPCG(uint64(n), 3)), max(t.rows/lanes/(updates+deletes), 1)
	for k := range updates + deletes {
		if i := (k*stride+random.IntN(stride))*lanes + n%lanes; k%10 == 0 {
			removed = append(removed, fmt.Sprint(i+1))
		} else {
			changed = append(changed, t.values(newRow(t.rows+n*updates+k, i)))
		}
	}
	tx, err := f.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return 0, err
	}
	defer tx.Rollback()
	for _, statement := range []string{
		"INSERT INTO " + t.name + " VALUES " + strings.Join(added, ", "),
		"INSERT INTO " + t.name + " VALUES " + strings.Join(changed, ", ") + f.server.orUpdate(t),
		"DELETE FROM " + t.name + " WHERE id IN (" + strings.Join(removed, ", ") + ")",
	} {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return 0, err
		}
	}
	return highest, tx.Commit()
}

// values spells a row for an INSERT.
func (t table) values(r *row) string {
	text, value := []byte{'('}, make([]byte, 0, 64)
	for _, c := range t.columns {
		if value = c.value(value[:0], r); len(value) == 0 {
			text = append(text, "NULL,"...)
		} else {
			text = append(append(append(text, '\''), value...), "',"...)
		}
	}
	return string(append(text[:len(text)-1], ')'))
}

// check compares the lake with what a query returns now.
func (f *followed) check(ctx context.Context) error {
	want := newJob(f.table, f.scratch("source.csv"))
	if err := f.export(ctx, want.Input); err != nil {
		return err
	}
	var digest string
	if _, err := f.python(ctx, "readers", "expected", want, &digest); err != nil {
		return err
	}
	return f.verify(ctx, f.lake, digest)
}

func (f *followed) export(ctx context.Context, path string) error {
	var fields []string
	for _, c := range f.table.columns {
		fields = append(fields, "COALESCE(CONCAT("+c.Name+"), '')")
	}
	rows, err := f.db.QueryContext(ctx, "SELECT CONCAT_WS(',', "+strings.Join(fields, ", ")+") FROM "+f.table.name)
	if err != nil {
		return err
	}
	defer rows.Close()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file) // keeps its first error for Flush
	_, _ = w.Write(csvFormat.header(nil, f.table))
	for err == nil && rows.Next() {
		var line sql.RawBytes
		err = rows.Scan(&line)
		_, _ = fmt.Fprintf(w, "%s\n", line)
	}
	return errors.Join(err, rows.Err(), w.Flush(), file.Close())
}

// catchUp races a load against the server, which makes its changes as fast as it can.
func (b *bench) catchUp(t table, s server) work {
	transactions := t.rows / 3 / transactionSize
	title := fmt.Sprintf("catching up with %d changes in %s", transactions*transactionSize, s.title)
	return work{t.name + "/catchup-" + s.name, title, func(ctx context.Context) ([]contender, error) {
		f, err := b.follow(ctx, s, t, "")
		var making sample
		return []contender{
			{name: "Lakelift", folder: b.scratch("none"), run: func(ctx context.Context) (cost sample, err error) {
				if making, err = f.commitAll(ctx, transactions); err != nil {
					return cost, err
				}
				before := folderSize(f.lake.folder)
				if cost, err = f.lake.run(ctx); err != nil {
					return cost, err
				}
				cost.Output = folderSize(f.lake.folder) - before
				return cost, f.check(ctx)
			}},
			{name: s.title + " making them", folder: b.scratch("none"), target: target{2, 2}, run: func(context.Context) (sample, error) { return making, nil }},
		}, err
	}}
}

func (f *followed) commitAll(ctx context.Context, transactions int) (sample, error) {
	start := time.Now()
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(runtime.NumCPU())
	for range transactions {
		writers.Go(func() error {
			_, err := f.commit(ctx)
			return err
		})
	}
	err := writers.Wait()
	return sample{Wall: time.Since(start).Seconds()}, err
}

const (
	followPace  = 50 * time.Millisecond
	followTime  = 20 * time.Second
	followLimit = 3 * time.Second
)

// keepUp has the 99th percentile of the delay in the place of a wall time.
func (b *bench) keepUp(t table, s server) work {
	title := fmt.Sprintf("99th percentile of the delay, following %d changes a second in %s", transactionSize*time.Second/followPace, s.title)
	return work{t.name + "/follow-" + s.name, title, func(ctx context.Context) ([]contender, error) {
		f, err := b.follow(ctx, s, t, ", deletion_vectors: true")
		return []contender{
			{name: "Lakelift", folder: b.scratch("none"), run: f.keepUp},
			{name: "the limit", folder: b.scratch("none"), target: target{1, 1}, run: func(context.Context) (sample, error) {
				return sample{Wall: followLimit.Seconds()}, nil
			}},
		}, err
	}}
}

// arrival is a transaction's highest id, and when it was committed or could be read.
type arrival struct {
	id int
	at time.Time
}

func (f *followed) keepUp(ctx context.Context) (cost sample, _ error) {
	before := folderSize(f.lake.folder)
	group, running := errgroup.WithContext(ctx)
	following, stop := context.WithTimeout(running, followTime+time.Minute)
	defer stop()
	group.Go(func() (err error) {
		cmd := exec.CommandContext(following, f.command, "run", "--follow", f.lake.folder+".yaml")
		cmd.Cancel = func() error { return errors.Join(cmd.Process.Signal(os.Interrupt), os.ErrProcessDone) }
		_, cost, err = execute(cmd)
		return err
	})
	committed := make([]arrival, followTime/followPace)
	last := f.table.rows + (int(f.transactions.Load())+len(committed))*inserts
	group.Go(func() (err error) {
		pace := time.NewTicker(followPace)
		defer pace.Stop()
		for i := 0; i < len(committed) && err == nil; i++ {
			<-pace.C
			committed[i].id, err = f.commit(running)
			committed[i].at = time.Now()
		}
		return err
	})
	var readable []arrival
	group.Go(func() (err error) {
		defer stop()
		readable, err = f.watch(following, last)
		return err
	})
	if err := group.Wait(); err != nil {
		return cost, err
	}
	delays := make([]time.Duration, len(committed))
	for i, c := range committed {
		delays[i] = readable[slices.IndexFunc(readable, func(r arrival) bool { return r.id >= c.id })].at.Sub(c.at)
	}
	slices.Sort(delays)
	log.Printf("%d versions; the median delay is %v, and the longest %v", len(readable), delays[len(delays)/2], delays[len(delays)-1])
	cost.Wall, cost.Output = delays[len(delays)*99/100].Seconds(), folderSize(f.lake.folder)-before
	return cost, f.check(ctx)
}

// watch notes when each new entry of the table's log appears, until one has the id.
func (f *followed) watch(ctx context.Context, last int) (versions []arrival, _ error) {
	for number, highest := 0, 0; highest < last; {
		entry, err := os.ReadFile(filepath.Join(f.lake.result, "_delta_log", fmt.Sprintf("%020d.json", number)))
		switch {
		case ctx.Err() != nil:
			return nil, fmt.Errorf("the lake has ids up to %d of %d: %w", highest, last, ctx.Err())
		case errors.Is(err, fs.ErrNotExist):
			time.Sleep(5 * time.Millisecond)
		case err != nil:
			return nil, err
		default:
			number, highest = number+1, max(highest, highestID(entry))
			versions = append(versions, arrival{highest, time.Now()})
		}
	}
	return versions, nil
}

func highestID(entry []byte) (highest int) {
	for line := range strings.Lines(string(entry)) {
		var action struct{ Add struct{ Stats string } }
		var stats struct{ MaxValues struct{ ID int } }
		if json.Unmarshal([]byte(line), &action) == nil && json.Unmarshal([]byte(action.Add.Stats), &stats) == nil {
			highest = max(highest, stats.MaxValues.ID)
		}
	}
	return highest
}
