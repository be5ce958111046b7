//go:build cgo

package loader_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakelift/lakelift/connector/duckdb"
	"github.com/lakelift/lakelift/ddm"
	"github.com/lakelift/lakelift/ddm/mapping"
	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
	"github.com/lakelift/lakelift/storage/mysqlcatalog"
	"github.com/lakelift/lakelift/storage/objectstore"
	"github.com/lakelift/lakelift/storage/pgcatalog"
)

// newTangle returns a lake in which the marker has gone wherever it can.
func newTangle(t *testing.T, open func(*erasable)) *erasable {
	t.Helper()
	table := partitioned(people, schema.Partition{Column: "town"})
	table.History, table.Snapshots, table.DeletionVectors = true, schema.Daily, true
	table.Formulas = []schema.Formula{{Name: "greeting", SQL: "'Dear ' || name"}}
	table.Columns = []schema.Column{{Name: "n", Type: "int", NotNull: true}}
	table.Checks.OnViolation = schema.SetAsideViolations
	s := newErasable(t, table, schema.Table{
		Name: "orders", Key: []string{"id"},
		Joins:    []schema.Join{{Name: "people", On: "n = n"}},
		Formulas: []schema.Formula{{Name: "buyer", SQL: "people.name"}},
	})
	open(s)
	const names = "SELECT email, name FROM sales.people"
	s.Engine, s.Schemas[0].Aliases = duckdb.New(), []schema.Alias{{Name: "folk", Of: "people"}}
	s.Schemas = append(s.Schemas, schema.Schema{
		Name: "mart",
		MVs: []schema.MV{
			{Name: "log", SQL: names, IncrementalSQL: names + "$changed", Append: true},
			{Name: "names", SQL: "SELECT email, name FROM sales.folk", Key: []string{"email"}, History: true},
			{Name: "buyers", SQL: "SELECT id, buyer FROM sales.orders"},
		},
		SQLTables: []schema.SQLTable{{Name: "past", SQL: "SELECT DISTINCT name FROM mart.names_history"}},
	})
	rows := []string{"email,name,town,n", marker + "," + marker + ",Oslo,9"}
	for name := range strings.FieldsSeq("a b c d e f g h i j k l") {
		rows = append(rows, name+",same,Oslo,1")
	}
	s.Set("people", rows...)
	s.Set("orders", "id,n", "1,9")
	s.run()
	s.Add("people", rows[0], marker+","+marker+"2,"+marker+",9", marker+",bad,Oslo,NULL")
	s.run()
	s.Add("people", rows[0], marker+",wrong,Oslo,"+marker)
	s.fails(marker)
	s.Set("people", rows[0], rows[1], "a,other,Oslo,1")
	return s
}

func (s *erasable) expectTangleErased() {
	s.t.Helper()
	s.expectNoTrace()
	loadertest.Expect(s.t, s.Lake, "mart.buyers", "id,buyer", "1,NULL")
	for _, name := range []string{"sales.people", "sales.people_history", "sales.people_snapshots", "mart.log", "mart.names", "mart.names_history"} {
		if rows := loadertest.Rows(s.t, s.Lake, name, "email"); len(slices.Compact(rows)) != 13 {
			s.t.Errorf("%s holds %q", name, rows)
		}
	}
}

func TestEraseLeavesNoTrace(t *testing.T) {
	s := newTangle(t, func(*erasable) {})
	ctx := t.Context()
	store, err := ddm.OpenStore(ctx, s.Lake, ddm.StoreOptions{})
	must(t, err)
	defer store.Close()
	lookUp := func(served *ddm.Snapshot) error {
		table, err := served.Table(ctx, "sales.people")
		if err == nil {
			_, err = table.Lookup(ctx, marker)
		}
		return err
	}
	old, err := store.Snapshot(ctx, nil)
	must(t, err)
	defer old.Close()
	must(t, lookUp(old))

	before := strings.Join(traces(t, s.store), "\n")
	for _, place := range []string{"catalog.db", "_delta_log", "town=" + marker, "people_history/", "people_snapshots/", "people" + schema.BadRecordsSuffix,
		"mart/log/", "mart/past/", "mart/buyers/", "ddm/schemas/sales/orders/", "_images"} {
		if !strings.Contains(before, place) {
			t.Errorf("the search misses %s before the erase", place)
		}
	}
	s.DryRun = true
	foreseen := s.erase(marker)
	s.DryRun = false
	must(t, lookUp(old))
	erased := s.erase(marker)
	summary := func(e loader.Erased) (all []string) {
		for _, o := range e.Objects {
			all = append(all, fmt.Sprint(o.Object, " ", o.Treatment, " ", o.Rows))
		}
		return append(all, e.Unreached...)
	}
	if !slices.Equal(summary(foreseen), summary(erased)) || len(erased.Unreached) > 0 {
		t.Errorf("it foresaw %q, and did %q", summary(foreseen), summary(erased))
	}
	s.expectTangleErased()

	fresh, err := store.Snapshot(ctx, nil)
	must(t, err)
	defer fresh.Close()
	if stale, now := lookUp(old), lookUp(fresh); !errors.Is(stale, storage.ErrErased) || now == nil || errors.Is(now, storage.ErrErased) {
		t.Errorf("the old snapshot gives %v, and a new one %v", stale, now)
	}
	s.run()
	s.expectTangleErased()
	s.expectIn("people_history", "name", append(slices.Repeat([]string{"same"}, 12), "other")...)
}

func TestAJobPublishesNoFileThatAnEraseDeleted(t *testing.T) {
	s, ctx := newErasable(t, people), t.Context()
	s.Set("people", "email,name", "ann,Ann")
	s.run()
	table := *s.table()
	table.Formulas = []schema.Formula{{Name: "greeting", SQL: "'Dear ' || name"}}
	running := mapping.NewBuilder(mapping.Options{
		Lake: s.Lake, Engine: duckdb.New(), Schemas: []schema.Schema{{Name: "sales", Tables: []schema.Table{table}}}, Started: time.Now().Add(time.Hour),
	})
	defer running.Close()
	before := snapshot(t, s.Lake, "sales.people")
	_, err := running.Compute(ctx, "sales.people", func(context.Context, string) (*storage.Snapshot, error) { return before, nil })
	must(t, err)
	s.erase("bob")
	outcomes, err := running.Publish(ctx, []string{"sales.people"}, nil)
	must(t, err)
	if len(outcomes) != 1 || outcomes[0].FilesComputed != 1 {
		t.Fatalf("it published %+v", outcomes)
	}
	store, err := ddm.OpenStore(ctx, s.Lake, ddm.StoreOptions{})
	must(t, err)
	defer store.Close()
	served, err := store.Snapshot(ctx, nil)
	must(t, err)
	defer served.Close()
	rows, err := served.Table(ctx, "sales.people")
	must(t, err)
	_, err = rows.Lookup(ctx, "ann")
	must(t, err)
}

func TestDeltaReadersReadAnErasedTable(t *testing.T) {
	table := partitioned(people, schema.Partition{Column: "town"})
	s := newErasable(t, table)
	s.Set("people", "email,town", "ann,Oslo", marker+","+marker)
	s.run()
	s.erase(marker)
	const script = `import os, sys, polars, deltalake
print(polars.read_delta(sys.argv[1]).sort("email").rows(), deltalake.DeltaTable(sys.argv[1]).to_pyarrow_table().num_rows, flush=True)`
	for _, want := range []string{"[('ann', 'Oslo')] 1", "[('ann', 'Oslo'), ('bob', 'Rome')] 2"} {
		if got := strings.TrimSpace(string(testenv.Python(t, script, snapshot(t, s.Lake, "sales.people").Location()))); got != want {
			t.Errorf("they read %s, want %s", got, want)
		}
		s.Add("people", "email,town", "bob,Rome")
		s.run()
	}
}

// dump returns every value in a catalog's database.
func dump(t *testing.T, url string) (all []byte) {
	t.Helper()
	db, here := testenv.DB(t, url), "database()"
	if strings.HasPrefix(url, "postgres") {
		here = "current_schema()"
	}
	values := func(query string) (found []string) {
		rows, err := db.QueryContext(t.Context(), query)
		must(t, err)
		defer rows.Close()
		columns, err := rows.Columns()
		must(t, err)
		into := make([]any, len(columns))
		for i := range into {
			into[i] = new(sql.NullString)
		}
		for rows.Next() {
			must(t, rows.Scan(into...))
			for _, value := range into {
				found = append(found, value.(*sql.NullString).String)
			}
		}
		must(t, rows.Err())
		return found
	}
	for _, table := range values("SELECT table_name FROM information_schema.tables WHERE table_schema = " + here) {
		all = fmt.Append(all, values("SELECT * FROM "+table))
	}
	return all
}

func TestEraseLeavesNoTraceOnServers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		database func(testing.TB) string
		open     func(string) (*storage.Catalog, error)
		bucket   bool
	}{
		"MySQL":             {testenv.MySQL, mysqlcatalog.Open, false},
		"PostgreSQL and S3": {testenv.Postgres, pgcatalog.Open, true},
	} {
		t.Run(name, func(t *testing.T) {
			database, remnants := c.database(t), 1
			s := newTangle(t, func(s *erasable) {
				catalog, err := c.open(database)
				must(t, err)
				if c.bucket {
					remnants++
					s.store, err = objectstore.Open(t.Context(), strings.Replace(testenv.S3(t), "?", "/lake?", 1),
						objectstore.Credentials{AccessKeyID: testenv.S3AccessKey, SecretAccessKey: testenv.S3SecretKey})
				} else {
					s.store, err = storage.NewFolder(t.TempDir())
				}
				must(t, err)
				s.open(storage.WithStore(s.store), storage.WithCatalog(catalog))
			})
			if !holdsMarker(dump(t, database)) || len(traces(t, s.store)) == 0 {
				t.Error("the search finds nothing before the erase")
			}
			if erased := s.erase(marker); len(erased.Unreached) != remnants {
				t.Errorf("out of reach: %q", erased.Unreached)
			}
			s.run()
			s.expectTangleErased()
			if holdsMarker(dump(t, database)) {
				t.Error("the marker is in the catalog")
			}
		})
	}
}

func TestErasedKeyThatIsGeneratedStaysOut(t *testing.T) {
	table := people
	table.Columns = []schema.Column{{Name: "email", Generated: "lower(typed)"}}
	s := newErasable(t, table)
	s.Engine = duckdb.New()
	s.Set("people", "typed,n", "Ann,1", marker+",1")
	s.run()
	s.erase(marker)
	s.Add("people", "typed,n", marker+",2", "Bob,1", marker+",3", "BOB,2")
	s.stopAfterExtraction()
	s.run()
	s.expect("email,n", "ann,1", "bob,2")
	s.expectNoTrace()
}

func TestEraseListsTheDependentsThatItCannotTreat(t *testing.T) {
	s := newErasable(t, people)
	s.Engine, s.Schemas[0].MVs = duckdb.New(), []schema.MV{
		{Name: "renamed", SQL: "SELECT email AS mail, town AS email FROM sales.people", Key: []string{"mail"}, History: true},
		{Name: "retired", SQL: "FROM sales.people"},
	}
	s.Set("people", "email,town", "ann,bob", "bob,Oslo")
	s.run()
	s.Schemas[0].MVs = s.Schemas[0].MVs[:1]
	unreached := s.erase("bob").Unreached
	if len(unreached) != 2 || !strings.HasPrefix(unreached[0], "sales.retired: ") || !strings.HasPrefix(unreached[1], "sales.renamed_history: ") {
		t.Errorf("out of reach: %q", unreached)
	}
	_, err := loader.Erase(t.Context(), s.LoadPlan, loader.Erasure{Object: "sales.renamed_history", Columns: []string{"mail"}, Keys: [][]string{{"bob"}}})
	must(t, err)
	s.run()
	s.expectIn("renamed_history", "mail,email", "ann,bob")
}
