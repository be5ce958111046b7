package postgres_test

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
)

// mirror is a lake that follows tables of a database, in the schema s.
type mirror struct {
	loader.LoadPlan
	t   testing.TB
	url string
	db  *sql.DB
}

func newMirror(t testing.TB, setup string, tables ...string) *mirror {
	t.Helper()
	url := testenv.Postgres(t)
	testenv.Exec(t, url, setup)
	return mirrorOf(t, url, tables...)
}

func mirrorOf(t testing.TB, url string, tables ...string) *mirror {
	t.Helper()
	m := &mirror{t: t, url: url, db: testenv.DB(t, url)}
	m.Lake, m.Sources, m.Schemas = loadertest.NewLake(t), map[string]connector.Source{"db": open(t, url)}, []schema.Schema{{Name: "s"}}
	for _, name := range tables {
		m.add(name)
	}
	return m
}

func (m *mirror) add(name string) {
	m.Schemas[0].Tables = append(m.Schemas[0].Tables, schema.Table{Name: name, Datasets: []schema.Dataset{{Source: "db", Table: name, CDC: true}}})
}

func (m *mirror) table() *schema.Table { return &m.Schemas[0].Tables[0] }

func (m *mirror) exec(statements ...string) {
	m.t.Helper()
	testenv.Exec(m.t, m.url, statements...)
}

func (m *mirror) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *mirror) ask(query string) (answer string) {
	m.t.Helper()
	m.must(m.db.QueryRowContext(m.t.Context(), query).Scan(&answer))
	return answer
}

func (m *mirror) expectAnswer(query, want string) {
	m.t.Helper()
	if got := m.ask(query); got != want {
		m.t.Errorf("%s: got %s, want %s", query, got, want)
	}
}

// load runs the plan after the statements, finds the lake equal to the database,
// and returns the notes.
func (m *mirror) load(statements ...string) (notes string) {
	m.t.Helper()
	m.exec(statements...)
	for _, o := range loadertest.Run(m.t, m.LoadPlan).Objects {
		notes += strings.Join(o.Notes, "\n")
	}
	found, err := loader.Verify(m.t.Context(), m.LoadPlan)
	if err != nil {
		m.t.Fatalf("after %.200q: %v\n%+v", statements, err, found)
	}
	return notes
}

// follow is load for changes that must come from the log alone.
func (m *mirror) follow(statements ...string) {
	m.t.Helper()
	if notes := m.load(statements...); notes != "" {
		m.t.Errorf("after %.200q: %s", statements, notes)
	}
}

// reread is load for changes that take a new snapshot.
func (m *mirror) reread(why string, statements ...string) {
	m.t.Helper()
	if notes := m.load(statements...); !strings.Contains(notes, "read again") || !strings.Contains(notes, why) {
		m.t.Errorf("after %.200q: the notes are %q, want %q", statements, notes, why)
	}
}

func (m *mirror) fails(parts ...string) {
	m.t.Helper()
	_, err := loader.Run(m.t.Context(), m.LoadPlan)
	if slices.Contains(parts, "run a full load") != errors.Is(err, loader.ErrNeedsFullLoad) {
		m.t.Errorf("a host would take this for another kind of error: %v", err)
	}
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(err), part) {
			m.t.Errorf("got %v, want %q", err, part)
		}
	}
}

// with returns the mirror with another plan for the same lake.
func (m *mirror) with(change func(*loader.LoadPlan)) *mirror {
	other := *m
	change(&other.LoadPlan)
	return &other
}

func (m *mirror) only(objects ...string) *mirror {
	return m.with(func(p *loader.LoadPlan) { p.Only = objects })
}

func (m *mirror) full() *mirror { return m.with(func(p *loader.LoadPlan) { p.Mode = loader.Full }) }

const (
	ownSlots  = " FROM pg_replication_slots WHERE database = current_database()"
	published = "SELECT coalesce(string_agg(tablename, ' ' ORDER BY tablename), '') FROM pg_publication_tables"
	twoTables = "CREATE TABLE a (id int PRIMARY KEY, v text); CREATE TABLE b (id int PRIMARY KEY, v text); INSERT INTO a VALUES (1, 'one'), (2, 'two')"
)

func TestEveryTypeIsTheSameByLogAndByQuery(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	createEveryType(t, url)
	m := mirrorOf(t, url+"?DateStyle=German&IntervalStyle=iso_8601&extra_float_digits=-5&timezone=Europe/Amsterdam&bytea_output=escape", "t", "odd")
	m.url = url
	m.Schemas[0].Tables[1].Columns = []schema.Column{{Name: "far", Type: schema.String}, {Name: "grid", Type: schema.String}, {Name: "small", Type: schema.Long}}
	m.follow(`CREATE TYPE pair AS (n int, s text); CREATE DOMAIN code AS char(4);
		CREATE TABLE odd (k char(6), path int[], d date, ts timestamp, tz timestamptz, span tstzrange, far timestamptz, grid int[], small smallint,
			hosts inet[], nets cidr[], boxes box[], texts text[], pairs pair[], codes code[], c code, docs jsonb[], cash money[], f real[], x xml, r regclass,
			PRIMARY KEY (k, path))`)
	m.follow("CREATE TABLE copy AS TABLE t; DELETE FROM t WHERE id < 3; UPDATE copy SET id = id + 10; INSERT INTO t TABLE copy",
		`INSERT INTO odd VALUES ('DVT1', '{1,2}', '0044-03-15 BC', '0001-02-29 10:00:00.5 BC', '1890-01-01 00:00Z', '[2024-05-17 10:00Z,)', 'infinity', '{{1,2},{3,4}}', 7,
			'{192.0.2.1,::1,192.0.2.1/24}', '{192.0.2.0/24}', '{(1,1),(0,0);(2,2),(1,1)}', ARRAY['a"b\c', ' ', '{}', 'null', NULL], ARRAY[(1, 'a "b"')::pair],
			'{ab}', 'ab', ARRAY['{"a": [1]}'::jsonb], '{-1234567.5}', '{NaN,-Infinity,-0,1e-45}', '<a/>', 'odd')`,
		"INSERT INTO odd (k, path, d, ts, tz) VALUES ('x', '{}', '5874897-12-31', '294246-12-31 23:59:59.999999', '4713-01-01 00:00Z BC'), ('gone', '{3}', NULL, NULL, NULL)")
	m.follow("UPDATE odd SET small = 8 WHERE k = 'DVT1'", "DELETE FROM odd WHERE k = 'gone'")
	loadertest.Expect(t, m.Lake, "s.odd", "k,small", "DVT1,8", "x,NULL")
}

func TestUnchangedLargeValuesSurvive(t *testing.T) {
	t.Parallel()
	m := newMirror(t, `CREATE TABLE a (id int PRIMARY KEY, n int, p text, q text);
		ALTER TABLE a ALTER p SET STORAGE EXTERNAL, ALTER q SET STORAGE EXTERNAL;
		CREATE FUNCTION big(anyelement) RETURNS text LANGUAGE sql AS $$ SELECT repeat(md5($1::text), 320) $$;
		INSERT INTO a SELECT i, 0, big(i), big(-i) FROM generate_series(1, 5) i`, "a")
	m.table().Columns = []schema.Column{{Name: "p", NotNull: true}}
	m.follow()
	m.follow("UPDATE a SET n = 1 WHERE id = 1")
	m.follow("UPDATE a SET p = big(100) WHERE id = 2", "UPDATE a SET n = 2", "UPDATE a SET q = NULL WHERE id = 3", "UPDATE a SET n = 3",
		"DELETE FROM a WHERE id = 4", "INSERT INTO a VALUES (4, 0, big(44), NULL), (6, 0, big(6), big(7))", "UPDATE a SET n = 4")
	// Here the values and the updates that leave them out are many batches apart.
	m.follow("INSERT INTO a SELECT i, 0, big(i), big(-i) FROM generate_series(10, 200) i", "UPDATE a SET p = big(id + 0.5) WHERE id % 2 = 0",
		"UPDATE a SET q = big(id + 0.25) WHERE id % 3 = 0", "UPDATE a SET n = 5")
	m.reread("REPLICA IDENTITY FULL", "UPDATE a SET id = 1001 WHERE id = 1")
	m.follow("ALTER TABLE a REPLICA IDENTITY FULL", "UPDATE a SET id = 1002 WHERE id = 2", "UPDATE a SET n = 6 WHERE id > 1000", "DELETE FROM a WHERE id = 5")
}

func TestARowThatComesBackFromASoftDeleteHasItsLargeValue(t *testing.T) {
	t.Parallel()
	m := newMirror(t, `CREATE TABLE a (id int PRIMARY KEY, gone boolean, p text); ALTER TABLE a ALTER p SET STORAGE EXTERNAL;
		INSERT INTO a VALUES (1, true, repeat('x', 10000))`, "a")
	m.table().SoftDelete = "gone"
	m.follow()
	m.reread("unchanged values", "UPDATE a SET gone = false")
}

func TestAMarkedRowHasItsLastValuesAndItsLargeOne(t *testing.T) {
	t.Parallel()
	m := newMirror(t, `CREATE TABLE a (id int PRIMARY KEY, n int, p text); ALTER TABLE a ALTER p SET STORAGE EXTERNAL;
		INSERT INTO a SELECT i, 0, repeat(i::text, 5000) FROM generate_series(1, 4) i`, "a")
	m.table().MarkDeleted = "gone_at"
	m.follow()
	m.follow("UPDATE a SET p = repeat('7', 5000) WHERE id = 2",
		"INSERT INTO a VALUES (9, 0, repeat('x', 2000000))", // ends the batch
		"UPDATE a SET n = 1 WHERE id < 9", "DELETE FROM a WHERE id <> 4",
		"INSERT INTO a VALUES (3, 2, repeat('8', 5000))", "UPDATE a SET n = 3 WHERE id = 3", "UPDATE a SET p = '', n = 4 WHERE id = 4",
		"INSERT INTO a VALUES (9, 0, '')", "DELETE FROM a WHERE id > 2")
	large := func(digit string) string { return strings.Repeat(digit, 5000) }
	loadertest.Expect(t, m.Lake, "s.a", "id,n,p", "1,1,"+large("1"), "2,1,"+large("7"), "3,3,"+large("8"), "4,4,", "9,0,")
}

func TestTheLogBringsNoErasedRowBack(t *testing.T) {
	t.Parallel()
	m := newMirror(t, twoTables, "a")
	m.follow()
	_, err := loader.Erase(t.Context(), m.LoadPlan, loader.Erasure{Object: "s.a", Keys: [][]string{{"1"}}})
	m.must(err)
	m.exec("UPDATE a SET v = 'again'")
	loadertest.Run(t, m.LoadPlan)
	loadertest.Expect(t, m.Lake, "s.a", "id,v", "2,again")
}

func TestChangesThatTheLogLeavesOutTakeASnapshot(t *testing.T) {
	t.Parallel()
	m := newMirror(t, `CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE a (id int PRIMARY KEY, n int, moods mood[], d date);
		INSERT INTO a VALUES (1, 1, '{sad}'), (2, 2, NULL)`, "a")
	m.follow()
	m.reread("altered", "ALTER TABLE a ALTER n TYPE int USING n * 10")
	m.reread("altered", "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'")
	m.reread("altered", "ALTER TABLE a RENAME TO old; CREATE TABLE a (LIKE old INCLUDING ALL); INSERT INTO a VALUES (3, 3)")
	m.expectAnswer(published, "a")
	m.reread("publication", "ALTER PUBLICATION "+m.ask("SELECT pubname FROM pg_publication")+" DROP TABLE a", "INSERT INTO a VALUES (4, 4)")
	m.follow("VACUUM FULL a", "CREATE INDEX ON a (n)", "INSERT INTO a VALUES (5, 5)")

	m.exec("UPDATE a SET d = 'infinity' WHERE id = 4")
	m.fails(`row id=4: column "d"`)
	m.reread("cannot be loaded", "UPDATE a SET d = NULL")
}

func TestPartitionedTable(t *testing.T) {
	t.Parallel()
	m := newMirror(t, `CREATE TABLE a (id int PRIMARY KEY, v text) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF a FOR VALUES FROM (0) TO (10);
		CREATE TABLE high (v text, id int NOT NULL); ALTER TABLE a ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
		ALTER TABLE low ALTER v SET STORAGE EXTERNAL; INSERT INTO a VALUES (1, repeat('x', 10000)), (2, 'two'), (11, 'eleven')`, "a")
	m.follow()
	m.follow("UPDATE a SET id = 12 WHERE id = 1", "INSERT INTO high VALUES ('direct', 13)", "DELETE FROM a WHERE id = 11")
	m.reread("altered", "TRUNCATE low")
	m.reread("altered", "ALTER TABLE a DETACH PARTITION high", "DELETE FROM high WHERE id = 12", "ALTER TABLE a ATTACH PARTITION high FOR VALUES FROM (10) TO (20)")
	m.reread("altered", "DROP TABLE high")
}

func TestTheSlotFollowsTheSlowestTable(t *testing.T) {
	t.Parallel()
	m := newMirror(t, twoTables, "a", "b")
	m.follow()
	noise := "CREATE TABLE noise AS SELECT i FROM generate_series(1, 30000) i; DROP TABLE noise"
	passed := func(lsn string) string { return "SELECT (confirmed_flush_lsn >= '" + lsn + "')::text" + ownSlots }

	m.exec("INSERT INTO b VALUES (1, 'one')", noise)
	lsn := m.ask("SELECT pg_current_wal_lsn()::text")
	m.only("s.a").follow("INSERT INTO a VALUES (3, 'three')")
	m.with(func(p *loader.LoadPlan) { p.Schemas = []schema.Schema{{Name: "s", Tables: p.Schemas[0].Tables[:1]}} }).follow("DELETE FROM a WHERE id = 1")
	m.Schemas[0].Tables[1].Checks.MinRows = 5
	m.fails("s.b")
	m.expectAnswer(passed(lsn), "false")
	m.Schemas[0].Tables[1].Checks.MinRows = 0
	m.follow()
	m.expectAnswer(passed(lsn), "true")

	m.exec(noise)
	lsn = m.ask("SELECT pg_current_wal_lsn()::text")
	for _, o := range loadertest.Run(t, m.LoadPlan).Objects {
		if o.Status != loader.UpToDate {
			t.Errorf("%s is %s", o.Object, o.Status)
		}
	}
	m.expectAnswer(passed(lsn), "true")
}

func TestWhatTheLakeNoLongerFollowsIsReleased(t *testing.T) {
	t.Parallel()
	m := newMirror(t, twoTables+"; CREATE TABLE c (LIKE a INCLUDING ALL); CREATE TABLE d (LIKE a INCLUDING ALL)", "a", "b", "c", "d")
	other := mirrorOf(t, m.url, "a")
	m.with(func(p *loader.LoadPlan) { p.DryRun = true }).fails("<nil>")
	m.expectAnswer("SELECT count(*)"+ownSlots, "0")

	m.Schemas[0].Tables[3].Checks.MinRows = 5
	m.fails("s.d")
	m.expectAnswer(published, "a b c")
	m.Schemas[0].Tables[2].Datasets[0].CDC = false
	m.only("s.c").full().follow()
	m.expectAnswer(published, "a b")

	other.follow()
	for _, step := range [][2]string{{"s.b", "a a"}, {"s.a", "a"}} {
		_, err := loader.Drop(t.Context(), m.LoadPlan, step[0])
		m.must(err)
		m.expectAnswer(published, step[1])
	}
	m.expectAnswer("SELECT count(*)"+ownSlots, "1")
	m.expectAnswer("SELECT count(*) FROM pg_publication", "1")
	other.follow("DELETE FROM a WHERE id = 1")
}

func TestARenamedSourceNamesTheSlotThatItLeaves(t *testing.T) {
	t.Parallel()
	m := newMirror(t, twoTables, "a")
	m.follow()
	name := m.ask("SELECT pubname::text FROM pg_publication")
	m.Sources, m.table().Datasets[0].Source = map[string]connector.Source{"shop": m.Sources["db"]}, "shop"
	if notes := m.full().load(); !strings.Contains(notes, name) {
		t.Errorf("the notes are %q, want %s", notes, name)
	}
}

func TestAPublicationThatFiltersIsRefused(t *testing.T) {
	t.Parallel()
	m := newMirror(t, twoTables, "a")
	m.follow()
	for _, filter := range []string{"WHERE (id < 2)", "(id)"} {
		m.exec("ALTER PUBLICATION " + m.ask("SELECT pubname::text FROM pg_publication") + " SET TABLE a " + filter)
		m.fails("only some rows or columns") // and the job drops the table from a publication that it owns
		m.reread("taken out of the publication", "UPDATE a SET v = v || '.'")
	}
}

func TestAJobReleasesNothingThatAnotherJobsSnapshotNeeds(t *testing.T) {
	t.Parallel()
	m := newMirror(t, twoTables, "a", "b")
	m.only("s.a").follow()
	var once sync.Once
	loadertest.Run(t, m.only("s.b").with(func(p *loader.LoadPlan) {
		p.Progress = func(e loader.Event) {
			if e.Phase == loader.Compaction {
				once.Do(func() {
					_, err := m.db.ExecContext(t.Context(), "INSERT INTO b VALUES (1, 'late'); DELETE FROM a")
					if _, runErr := loader.Run(t.Context(), m.only("s.a").LoadPlan); err != nil || runErr != nil {
						t.Error(err, runErr)
					}
				})
			}
		}
	}).LoadPlan)
	m.follow()
	loadertest.Expect(t, m.Lake, "s.b", "id,v", "1,late")
}

func TestATransactionThatSpansThePublishingIsNotMissed(t *testing.T) {
	t.Parallel()
	m := newMirror(t, twoTables, "a", "b")
	m.only("s.a").follow()
	tx, err := m.db.BeginTx(t.Context(), nil)
	m.must(err)
	_, err = tx.ExecContext(t.Context(), "INSERT INTO b VALUES (1, 'early')")
	m.must(err)
	done := make(chan error, 1)
	go func() {
		_, err := loader.Run(t.Context(), m.only("s.b").LoadPlan)
		done <- err
	}()
	for len(done) == 0 && m.ask("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'SELECT DISTINCT virtual%'") == "0" {
		m.exec("SELECT pg_sleep(0.01)")
	}
	m.must(tx.Commit())
	m.must(<-done)
	m.follow("SET synchronous_commit = off", "INSERT INTO b VALUES (2, 'not flushed')")
}

func TestALogThatNoLongerReachesBackAsksForAFullLoad(t *testing.T) {
	t.Parallel()
	m := newMirror(t, twoTables, "a")
	m.follow()
	m.follow("DELETE FROM a WHERE id = 1")
	_, err := loader.Restore(t.Context(), m.LoadPlan, "s.a", 0)
	m.must(err)
	m.fails("restore to an earlier version", "run a full load")
	m.full().follow()

	for m.ask("SELECT active::text"+ownSlots) == "true" {
		m.exec("SELECT pg_sleep(0.01)")
	}
	m.exec("SELECT pg_drop_replication_slot(slot_name)"+ownSlots, "DELETE FROM a")
	m.fails("is gone", "run a full load")
	m.full().follow()
	m.follow("INSERT INTO a VALUES (3, 'three')")

	m.Sources = newMirror(t, twoTables).Sources
	m.fails("another database", "run a full load")
}

func TestTablesThatCannotBeFollowedAreRefusedAndNotPublished(t *testing.T) {
	t.Parallel()
	m := newMirror(t, `CREATE TABLE keyless (id int); CREATE VIEW seen AS TABLE keyless; CREATE UNLOGGED TABLE quick (id int PRIMARY KEY);
		CREATE TABLE lax (id int PRIMARY KEY DEFERRABLE); CREATE TABLE made (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) STORED);
		CREATE TABLE whole (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF whole DEFAULT; ALTER TABLE part REPLICA IDENTITY NOTHING`,
		"keyless", "seen", "quick", "lax", "made", "whole", "part")
	m.fails("keyless has no primary key", "seen is a view", "ALTER TABLE quick SET LOGGED", "NOT DEFERRABLE", `column "twice"`,
		"ALTER TABLE part REPLICA IDENTITY DEFAULT", "follow the partitioned table")
	m.expectAnswer("SELECT count(*) FROM pg_publication", "0")
}

func TestMissingRightsAreNamedWithTheirFix(t *testing.T) {
	t.Parallel()
	m, role := newMirror(t, twoTables, "a"), "reader_"+strings.ToLower(rand.Text()[:12])
	m.exec("CREATE ROLE " + role + " LOGIN PASSWORD 'dummy'; GRANT SELECT ON a TO " + role)
	t.Cleanup(func() { m.exec("DROP OWNED BY " + role + "; DROP ROLE " + role) })
	u, err := url.Parse(m.url)
	m.must(err)
	u.User = url.UserPassword(role, "dummy")
	m.Sources["db"] = open(t, u.String())
	for _, want := range []string{"ALTER ROLE", "CREATE PUBLICATION"} {
		_, err := loader.Run(t.Context(), m.LoadPlan)
		_, fix, found := strings.Cut(fmt.Sprint(err), "run "+want)
		if !found {
			t.Fatalf("got %v, want %s", err, want)
		}
		m.exec(want + fix)
	}
	m.follow()
	m.follow("DELETE FROM a WHERE id = 1")
}

func TestTheServersOwnSideOfASlot(t *testing.T) {
	t.Parallel()
	server := testenv.OwnPostgres(t)
	m := mirrorOf(t, server.URL, "a")
	m.follow(twoTables)
	elsewhere := []string{"CREATE TABLE noise (); DROP TABLE noise", "SELECT pg_switch_wal()", "CHECKPOINT"}
	m.exec(slices.Repeat(elsewhere, 2)...)
	lsn := m.ask("SELECT pg_current_wal_lsn()::text")
	m.follow(elsewhere...)
	m.expectAnswer("SELECT (restart_lsn >= '"+lsn+"')::text"+ownSlots, "true")

	m.exec("ALTER SYSTEM SET max_slot_wal_keep_size = 0", "SELECT pg_reload_conf()")
	for m.ask("SELECT wal_status"+ownSlots) != "lost" {
		m.exec("UPDATE a SET v = v || '.'", "SELECT pg_switch_wal()", "CHECKPOINT")
	}
	m.fails("invalidated", "run a full load", "max_slot_wal_keep_size")
	m.full().follow()
	m.follow("DELETE FROM a WHERE id = 1")

	m.exec("COPY (SELECT WHERE false) TO '" + m.ask("SHOW data_directory") + "/standby.signal'")
	server.Restart()
	m.fails("the server is a standby")
	m.reread("failed over", "SELECT pg_promote()")
	m.follow("DELETE FROM a")

	_, err := loader.Drop(t.Context(), m.LoadPlan, "s.a")
	m.must(err)
	server.Restart("--wal_level=replica")
	m.fails("ALTER SYSTEM SET wal_level = logical")
}

// BenchmarkCatchUp compares the time that a load takes with that in which the
// server made the changes, in transactions of a thousand rows.
func BenchmarkCatchUp(b *testing.B) {
	const changes = 600_000
	m := newMirror(b, `CREATE TABLE a (id bigint PRIMARY KEY, customer int, status text, amount numeric(12,2), at timestamptz)`, "a")
	m.follow()
	var round int
	for b.Loop() {
		b.StopTimer()
		statements := slices.Collect(func(yield func(string) bool) {
			for first := round * changes; first < round*changes+changes/2; first += 1000 {
				yield(fmt.Sprintf(`INSERT INTO a SELECT i, i %% 1000, 'open', i / 7.0, now() FROM generate_series(%d, %[1]d + 999) i;
					UPDATE a SET status = 'paid' WHERE id BETWEEN %[1]d AND %[1]d + 699; DELETE FROM a WHERE id BETWEEN %[1]d + 700 AND %[1]d + 999`, first))
			}
		})
		start := time.Now()
		m.exec(statements...)
		b.ReportMetric(changes/time.Since(start).Seconds(), "made/s")
		b.StartTimer()
		loadertest.Run(b, m.LoadPlan)
		round++
	}
	b.ReportMetric(changes*float64(b.N)/b.Elapsed().Seconds(), "applied/s")
}
