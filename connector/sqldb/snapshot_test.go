package sqldb_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/connectortest"
	"github.com/lakelift/lakelift/connector/mysql"
	"github.com/lakelift/lakelift/connector/postgres"
	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/schema"
)

const accounts, balance = 400, 100

// moveMoney keeps transferring between accounts until the test ends.
func moveMoney(t *testing.T, db database) {
	db.exec("CREATE TABLE accounts (id INT PRIMARY KEY, balance INT)")
	db.fill("accounts", accounts, func(i int) string { return fmt.Sprint(i, ",", balance) })
	pool := testenv.DB(t, db.url)
	var writers sync.WaitGroup
	t.Cleanup(writers.Wait)
	for seed := range uint64(2) {
		writers.Go(func() {
			for random := rand.New(rand.NewPCG(seed, 0)); t.Context().Err() == nil; time.Sleep(time.Millisecond) {
				from, to := 1+random.IntN(accounts/2), accounts-random.IntN(accounts/2)
				if _, err := pool.Exec(fmt.Sprintf("UPDATE accounts SET balance = balance + CASE id WHEN %d THEN -7 ELSE 7 END WHERE id IN (%[1]d, %d)", from, to)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
}

func total(t *testing.T, rows [][]string) (sum int) {
	for _, row := range rows {
		n, err := strconv.Atoi(row[1])
		must(t, err)
		sum += n
	}
	return sum
}

func TestChunksSeeOneMoment(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		moveMoney(t, db)
		most := 0
		for _, source := range []*sqldb.Source{db.source(), db.asReader().source()} {
			for range 3 {
				got := read(t, source, schema.Dataset{Table: "accounts", Chunks: 8})
				if sum := total(t, got.Rows); sum != accounts*balance || got.Chunks != 8 {
					t.Errorf("%d chunks on %d connections total %d", got.Chunks, got.Description.Parallelism, sum)
				}
				most = max(most, got.Description.Parallelism)
			}
		}
		if most != 8 {
			t.Errorf("no read had more than %d connections", most)
		}
	})
}

func TestAnOpenTransactionStallsNeitherTheLoadNorWriters(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1), (2), (3), (4)")
		db.begin("INSERT INTO t VALUES (5)")
		session, chunks := start(t, db.source(), schema.Dataset{Table: "t", Chunks: 4})
		db.exec("INSERT INTO t VALUES (6)")
		for _, chunk := range chunks {
			if n, err := countRows(t, session, chunk); n != 1 {
				t.Errorf("chunk %d has %d rows (%v)", chunk.Index, n, err)
			}
		}
	})
}

func TestSharedSnapshotCoversAllTables(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE headers (id INT PRIMARY KEY)", "CREATE TABLE items (id BIGINT PRIMARY KEY)",
			"INSERT INTO headers VALUES (1)", "INSERT INTO items VALUES (1), (5000000000)")
		source := db.source(sqldb.Options{SharedSnapshot: true, Types: map[schema.Type]schema.Type{"long": "int"}})
		job, end := source.ForJob()
		expectIDs(t, read(t, job, schema.Dataset{Table: "headers"}).Rows, "1")
		db.exec("INSERT INTO headers VALUES (2)", "INSERT INTO items VALUES (2)")

		expectFailure(t, job, connector.Request{Dataset: schema.Dataset{Table: "missing"}}, "missing")
		expectFailure(t, job, connector.Request{Dataset: schema.Dataset{Table: "items"}}, "5000000000")
		expectFailure(t, job, connector.Request{Dataset: schema.Dataset{Table: "items", PreSQL: []string{"SELECT 1"}}}, "to the source")
		items := read(t, job, schema.Dataset{Table: "items", Where: "id < 10", Cursor: "id", Chunks: 2})
		expectIDs(t, items.Rows, "1")
		must(t, end())
		expectIDs(t, connectortest.Read(t, source, items.Next()).Rows, "1", "2")
	})
}

// The first job may be waiting for a table that the second is loading.
func TestAnIdleSharedSnapshotDoesNotStarveAnotherJob(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
		source := db.source(sqldb.Options{SharedSnapshot: true, MaxConnections: 1})
		for range 2 {
			job, end := source.ForJob()
			t.Cleanup(func() { must(t, end()) })
			expectIDs(t, read(t, job, schema.Dataset{Table: "t"}).Rows, "1")
		}
	})
}

func TestALostSharedSnapshotIsNotReplacedHalfWay(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE t (id INT PRIMARY KEY)")
		far, proxy := db.throughProxy()
		job, end := far.source(sqldb.Options{SharedSnapshot: true}).ForJob()
		t.Cleanup(func() { must(t, end()) })
		read(t, job, schema.Dataset{Table: "t"})
		proxy.CutAll()
		db.awaitNoOthers()
		expectFailure(t, job, connector.Request{Dataset: schema.Dataset{Table: "t"}}, "run the job again")
	})
}

// awaitNoOthers waits until the server has no other connection to the database.
func (db database) awaitNoOthers() {
	eventually(db.t, "all connections end", func() bool {
		return db.number(db.either("SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE()",
			"SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'")) == 1
	})
}

func fillPadded(db database, rows int) {
	db.exec("CREATE TABLE t (id INT PRIMARY KEY, padding TEXT)", "CREATE TABLE runs (note INT)")
	db.fill("t", rows, func(i int) string { return fmt.Sprintf("%d, REPEAT('x', 500)", i) })
}

func TestALostChunkIsReadAgainInTheSameSnapshot(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		fillPadded(db, 400)
		far, proxy := db.throughProxy()
		session, chunks := start(t, far.source(), schema.Dataset{Table: "t", Chunks: 2})
		db.exec("DELETE FROM t")

		proxy.CutAfter(50_000)
		if _, err := countRows(t, session, chunks[0]); !connector.IsTransient(err) {
			t.Fatalf("a cut result gave %v", err)
		}
		if n, err := countRows(t, session, chunks[0]); n != 200 {
			t.Errorf("the second try read %d rows (%v)", n, err)
		}
		proxy.CutAll()
		db.awaitNoOthers()
		if _, err := countRows(t, session, chunks[1]); !errors.Is(err, connector.ErrRestart) {
			t.Errorf("with no connection left, got %v", err)
		}
	})
}

func TestARestartDoesNotRepeatPreSQL(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		fillPadded(db, 400)
		far, proxy := db.throughProxy()
		proxy.CutAfter(100_000)
		expectIDs(t, read(t, far.source(), schema.Dataset{Table: "t", PreSQL: []string{"INSERT INTO runs VALUES (1)"}}).Rows, upTo(400)...)
		if runs := db.number("SELECT COUNT(*) FROM runs"); runs != 1 || proxy.Cuts() != 1 {
			t.Errorf("Pre-SQL ran %d times, with %d cuts", runs, proxy.Cuts())
		}

		proxy.CutAfter(100_000)
		dataset := schema.Dataset{Table: "t", PreSQL: []string{"CREATE TEMPORARY TABLE scratch (id INT)"}}
		expectFailure(t, far.source(), connector.Request{Dataset: dataset}, "the connection that ran pre_sql is gone")
	})
}

func TestCancellingEndsTheQueryOnTheServer(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		sleep := db.either("SELECT SLEEP(600) AS s", "SELECT pg_sleep(600)::text AS s")
		for _, dataset := range []schema.Dataset{{Query: sleep}, {Query: "SELECT 1 AS one", PreSQL: []string{sleep}}} {
			ctx, cancel := context.WithCancel(t.Context())
			source, failed := db.source(sqldb.Options{MaxConnections: 1}), make(chan error)
			go func() {
				_, err := connectortest.TryRead(ctx, t, source, connector.Request{Dataset: dataset})
				failed <- err
			}()
			eventually(t, "the query starts", func() bool {
				return db.number(db.either("SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User sleep'",
					"SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'")) == 1
			})
			cancel()
			if err := <-failed; !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			db.awaitNoOthers()
		}
	})
}

func TestAHostsPoolIsLeftAsItWas(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		fillPadded(db, 100)
		pool := testenv.DB(t, db.url)
		pool.SetMaxOpenConns(2)
		wrap := mysql.Wrap
		if db.isPostgres() {
			wrap = postgres.Wrap
		}
		source, err := wrap(pool, sqldb.Options{SessionSQL: []string{db.either("SET @mark = 'ours'", "SET my.mark = 'ours'")}})
		must(t, err)
		expectIDs(t, read(t, source, schema.Dataset{Table: "t", Chunks: 4}).Rows, upTo(100)...)
		must(t, source.Close())

		var mark string
		must(t, pool.QueryRow(db.either("SELECT COALESCE(@mark, '')", "SELECT coalesce(current_setting('my.mark', true), '')")).Scan(&mark))
		if mark != "" || pool.Stats().OpenConnections != 1 {
			t.Errorf("the pool has the mark %q and %d connections", mark, pool.Stats().OpenConnections)
		}
	})
}

func TestTLSThroughTheURL(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		query := schema.Dataset{Query: "SELECT 1 AS one"}
		base, _, _ := strings.Cut(db.url, "?")
		db.url = base + db.either("?ssl-ca=", "?sslmode=verify-full&sslrootcert=") + testenv.CertificateAuthority(t)
		expectIDs(t, read(t, db.source(), query).Rows, "1")
		if !db.isPostgres() {
			db.url += "&ssl-mode=verify_ca"
			expectIDs(t, read(t, db.source(), query).Rows, "1")
			db.url = base + "?ssl-mode=verify_ca"
			expectFailure(t, db.source(), connector.Request{Dataset: query}, "certificate")
		}
		db.url = base + db.either("?tls=true", "?sslmode=verify-full")
		expectFailure(t, db.source(), connector.Request{Dataset: query}, "certificate")
	})
}
