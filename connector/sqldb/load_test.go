package sqldb_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/mysql"
	"github.com/lakelift/lakelift/connector/postgres"
	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// newPlan loads tables from one source into the schema s of a new lake.
func newPlan(t *testing.T, source connector.Source, tables ...schema.Table) loader.LoadPlan {
	t.Helper()
	lake, err := storage.Open(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, lake.Close()) })
	for _, table := range tables {
		for i := range table.Datasets {
			table.Datasets[i].Source = "db"
		}
	}
	return loader.LoadPlan{
		Lake: lake, Sources: map[string]connector.Source{"db": source}, Schemas: []schema.Schema{{Name: "s", Tables: tables}},
	}
}

// stored returns the values of an object's rows.
func stored(t *testing.T, plan loader.LoadPlan, object string, columns ...string) (rows [][]string) {
	t.Helper()
	for _, line := range loadertest.Rows(t, plan.Lake, object, columns...)[1:] {
		rows = append(rows, strings.Split(line, ","))
	}
	return rows
}

func table(name string, datasets ...schema.Dataset) schema.Table {
	return schema.Table{Name: name, Datasets: datasets}
}

func expectVerified(t *testing.T, plan loader.LoadPlan) {
	t.Helper()
	_, err := loader.Verify(t.Context(), plan)
	must(t, err)
}

func TestEveryFullLoadHasTheSameTotal(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		moveMoney(t, db)
		dataset := schema.Dataset{Table: "accounts", Chunks: 8}
		plan := newPlan(t, db.source(), table("a", dataset), table("b", dataset), table("c", dataset))
		for _, object := range loadertest.Run(t, plan).Objects {
			if sum := total(t, stored(t, plan, object.Object, "id", "balance")); sum != accounts*balance {
				t.Errorf("the total is %d", sum)
			}
		}
	})
}

func TestTransactionsHeldAcrossLoadsAllArrive(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE t (id $serial PRIMARY KEY, at $local, instant $instant)", "CREATE VIEW twins AS SELECT at FROM t")
		var plans []loader.LoadPlan
		for _, account := range []database{db, db.asReader()} {
			twins := table("twins", schema.Dataset{Table: "twins", Cursor: "at"})
			twins.Append = true
			plan := newPlan(t, account.source(), twins, table("by_id", schema.Dataset{Table: "t", Cursor: "id"}),
				table("by_time", schema.Dataset{Table: "t", Cursor: "at"}), table("by_instant", schema.Dataset{Table: "t", Cursor: "instant"}))
			plans = append(plans, plan)
		}
		const insert = "INSERT INTO t (at, instant) VALUES ($now, $now), ($now, $now), (NULL, NULL)"
		var held []interface{ Commit() error }
		for round := range 4 {
			if round < 2 {
				held = append(held, db.begin(insert))
				db.exec(insert)
			}
			if round >= 2 {
				must(t, held[round-2].Commit())
			}
			for _, plan := range plans {
				loadertest.Run(t, plan)
			}
		}
		for _, plan := range plans {
			expectVerified(t, plan)
			for _, object := range loadertest.Run(t, plan).Objects {
				if object.Rows != 12 || object.FilesWritten > 0 {
					t.Errorf("%s has %d rows, and a run with no change wrote %d files", object.Object, object.Rows, object.FilesWritten)
				}
			}
		}
	})
}

func TestCutConnectionsLoseAndDoubleNothing(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		const rows = 1000
		fillPadded(db, rows)
		far, proxy := db.throughProxy()
		keyless := table("t", schema.Dataset{Table: "t", Chunks: 4})
		keyless.Append = true
		plan := newPlan(t, far.source(), keyless)
		random := rand.New(rand.NewPCG(1, 2))
		for range 2 {
			for range 4 {
				proxy.CutAfter(random.Int64N([]int64{15_000, 300_000}[random.IntN(2)]))
			}
			loadertest.Run(t, plan)
			proxy.Heal()
			expectVerified(t, plan)
		}
		if proxy.Cuts() < 4 {
			t.Errorf("only %d connections were cut", proxy.Cuts())
		}
		expectIDs(t, stored(t, plan, "s.t", "id"), upTo(rows)...)
	})
}

// watched lets a test stand in the way of each chunk.
type watched struct {
	connector.Source
	before func(ctx context.Context, chunk connector.Chunk) error
}

func (w watched) Open(ctx context.Context, req connector.Request) (connector.Session, error) {
	session, err := w.Source.Open(ctx, req)
	return watchedSession{session, w.before}, err
}

type watchedSession struct {
	connector.Session
	before func(ctx context.Context, chunk connector.Chunk) error
}

func (w watchedSession) Read(ctx context.Context, chunk connector.Chunk, out connector.Sink) error {
	if err := w.before(ctx, chunk); err != nil {
		return err
	}
	return w.Session.Read(ctx, chunk, out)
}

func TestAnInterruptedFullLoadCarriesOn(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE t (id INT PRIMARY KEY, note INT, changed DATE)")
		db.fill("t", 80, func(i int) string { return fmt.Sprintf("%d, 0, '%d-01-01'", i, 1940+i) })
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		var read []int
		source := watched{db.source(sqldb.Options{MaxConnections: 1}), func(_ context.Context, chunk connector.Chunk) error {
			if read = append(read, chunk.Index); len(read) == 6 && ctx.Err() == nil {
				interrupt()
			}
			return nil
		}}
		plan := newPlan(t, source, table("t", schema.Dataset{Table: "t", Cursor: "changed", Chunks: 8}))
		if _, err := loader.Run(ctx, plan); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}

		db.exec("DELETE FROM t WHERE id IN (1, 80)", "UPDATE t SET note = 1, changed = '2024-01-01' WHERE id IN (2, 79)",
			"UPDATE t SET id = 80, changed = NULL WHERE id = 3", "INSERT INTO t VALUES (1, 2, '2024-01-02')")
		read = nil
		loadertest.Run(t, plan)
		if !slices.Equal(read, []int{5, 6, 7, 8, 9}) {
			t.Errorf("the second run read the chunks %v", read)
		}
		expectVerified(t, plan)
		changed := slices.DeleteFunc(stored(t, plan, "s.t"), func(row []string) bool { return row[1] == "0" && row[2] != "NULL" && row[0] != "3" })
		expectIDs(t, changed, "1", "2", "79", "80")
	})
}

func TestManyTablesShareFewConnections(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		fillPadded(db, 50)
		pool, wrap := testenv.DB(t, db.url), mysql.Wrap
		if db.isPostgres() {
			wrap = postgres.Wrap
		}
		source, err := wrap(pool, sqldb.Options{MaxConnections: 2})
		must(t, err)
		var reads atomic.Int64
		var tables []schema.Table
		for i := range 4 {
			scratch := []string{"CREATE TEMPORARY TABLE scratch (id INT)"}
			tables = append(tables, table(fmt.Sprint("t", i),
				schema.Dataset{Table: "t", Chunks: 3}, schema.Dataset{Table: "t", PreSQL: scratch}, schema.Dataset{Table: "t", Where: "id > 0", PreSQL: scratch}))
		}
		plan := newPlan(t, watched{source, func(context.Context, connector.Chunk) error {
			if reads.Add(1); pool.Stats().InUse > 2 {
				return errors.New("too many connections")
			}
			return nil
		}}, tables...)
		for _, object := range loadertest.Run(t, plan).Objects {
			if object.Rows != 150 || reads.Load() != 20 {
				t.Errorf("%s has %d rows after %d reads", object.Object, object.Rows, reads.Load())
			}
		}
	})
}

func TestTheLakeFollowsNewColumnsAndChangedPartitions(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE t (id INT PRIMARY KEY, region VARCHAR(5), changed DATE)",
			"INSERT INTO t VALUES (1, 'eu', '2024-01-01'), (2, 'eu', '2024-01-02'), (3, 'us', '2024-01-03'), (4, 'asia', '2024-02-01')")
		parted := table("parted", schema.Dataset{Table: "t", Cursor: "changed"})
		parted.PartitionBy, parted.OverwritePartitions = []schema.Partition{{Column: "region"}}, true
		plan := newPlan(t, db.source(), parted, table("merged", schema.Dataset{Table: "t", Cursor: "changed"}))
		loadertest.Run(t, plan)

		db.exec("DELETE FROM t WHERE id = 1", "INSERT INTO t VALUES (5, 'eu', '2024-03-01')")
		loadertest.Run(t, plan)
		loadertest.Expect(t, plan.Lake, "s.parted", "id", "2", "3", "4", "5")

		db.exec("ALTER TABLE t ADD tier INT DEFAULT 7")
		loadertest.Run(t, plan)
		loadertest.Expect(t, plan.Lake, "s.parted", "id,tier", "2,7", "3,7", "4,7", "5,7")
		loadertest.Expect(t, plan.Lake, "s.merged", "id,tier", "1,NULL", "2,7", "3,7", "4,7", "5,7")
		for _, object := range loadertest.Run(t, plan).Objects {
			if object.FilesWritten > 0 {
				t.Errorf("%s changed with no change: %+v", object.Object, object)
			}
		}
	})
}

func TestAnUpdateQueryThatBringsTheSameRowsCommitsNothing(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
		plan := newPlan(t, db.source(), table("t", schema.Dataset{Table: "t", UpdateQuery: "SELECT * FROM t WHERE id > 1"}))
		first := loadertest.Run(t, plan).Object("s.t")
		if second := loadertest.Run(t, plan).Object("s.t"); second.Version != first.Version || second.Unchanged != 1 {
			t.Errorf("got %+v", second)
		}
	})
}

func TestTheLastLoadTimeCanBeSeenAndMovedBack(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE t (id INT PRIMARY KEY, at $local)")
		plan := newPlan(t, db.source(), table("t", schema.Dataset{Table: "t", UpdateQuery: "SELECT * FROM t WHERE at > :last_load"}))
		loadertest.Run(t, plan)
		db.exec("INSERT INTO t VALUES (1, '2024-02-01')")
		must(t, loader.Rewind(t.Context(), plan, loader.Watermark{Object: "s.t", Value: "2024-01-01"}))
		if got, err := loader.Watermarks(t.Context(), plan); fmt.Sprint(got) != "[{s.t 1 :last_load 2024-01-01 00:00:00.000000}]" {
			t.Errorf("got %v, %v", got, err)
		}
		loadertest.Run(t, plan)
		loadertest.Expect(t, plan.Lake, "s.t", "id", "1")
	})
}

func TestVerifyChangesNothingAtTheSource(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE runs (note INT)")
		plan := newPlan(t, db.source(sqldb.Options{PreSQL: []string{"INSERT INTO runs VALUES (1)"}}), table("t", schema.Dataset{
			Table:  "scratch",
			PreSQL: strings.Split("INSERT INTO runs VALUES (2); CREATE TEMPORARY TABLE scratch (note INT); INSERT INTO scratch SELECT * FROM runs", ";"),
		}))
		loadertest.Run(t, plan)
		expectVerified(t, plan)
		if n := db.number("SELECT COUNT(*) FROM runs"); n != 2 {
			t.Errorf("Pre-SQL wrote %d rows", n)
		}
	})
}
