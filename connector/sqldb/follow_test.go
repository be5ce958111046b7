package sqldb_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
)

func following(name, source string) schema.Table {
	return table(name, schema.Dataset{Source: "db", Table: source, CDC: true})
}

// catchUp is runAndVerify for changes that must come from the log alone.
func catchUp(t *testing.T, plan loader.LoadPlan) *loader.Report {
	t.Helper()
	report := runAndVerify(t, plan)
	for _, o := range report.Objects {
		if len(o.Notes) > 0 {
			t.Errorf("%s: %q", o.Object, o.Notes)
		}
	}
	return report
}

func TestTheLakeFollowsTheLog(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE orders (id INT PRIMARY KEY, status VARCHAR(9), n INT)", "CREATE TABLE later (code CHAR(6) PRIMARY KEY, at $instant)")
		db.fill("orders", 6, func(i int) string { return fmt.Sprintf("%d, 'open', 0", i) })
		orders, shaped := following("orders", "orders"), following("shaped", "orders")
		orders.History, orders.Datasets[0].Chunks = true, 2
		shaped.Columns, shaped.PartitionBy = []schema.Column{{Name: "id", Type: schema.String}}, []schema.Partition{{Column: "status"}}
		plan := newPlan(t, db.source(), orders, shaped)
		runAndVerify(t, plan)

		db.exec("UPDATE orders SET id = 1001 WHERE id = 1", "DELETE FROM orders WHERE id = 2",
			"UPDATE orders SET status = 'paid' WHERE id IN (3, 4)", "UPDATE orders SET status = 'open' WHERE id = 4",
			"DELETE FROM orders WHERE id = 5", "INSERT INTO orders VALUES (5, 'again', 0), (7, 'brief', 0)", "DELETE FROM orders WHERE id = 7",
			"BEGIN", "DELETE FROM orders", "ROLLBACK", "INSERT INTO later VALUES ('DVT1', '2024-05-17 10:00:00')")
		open := db.begin("UPDATE orders SET n = 1 WHERE id = 6")
		if o := catchUp(t, plan).Object("s.orders"); o.Inserted != 1 || o.Updated != 2 || o.Deleted != 2 {
			t.Errorf("got %+v", o)
		}
		loadertest.Expect(t, plan.Lake, "s.orders", "id,status", "1001,open", "3,paid", "4,open", "5,again", "6,open")
		closed := slices.DeleteFunc(stored(t, plan, "s.orders_history", "id", "valid_to"), func(row []string) bool { return row[1] == "NULL" })
		expectIDs(t, closed, "1", "2", "3", "5")

		must(t, open.Commit())
		plan.Schemas[0].Tables = append(plan.Schemas[0].Tables, following("later", "later"))
		catchUp(t, plan)
		db.exec("UPDATE later SET at = '2024-05-18 10:00:00'", "INSERT INTO orders VALUES (8, 'lost', 0)")
		catchUp(t, plan)
		loadertest.Expect(t, plan.Lake, "s.later", "code,at", "DVT1,2024-05-18 04:30:00Z")
		for _, o := range loadertest.Run(t, plan).Objects {
			if o.Status != loader.UpToDate || o.Read > 0 {
				t.Errorf("with nothing new, %+v", o)
			}
		}

		db.exec("UPDATE orders SET n = 2", "TRUNCATE TABLE orders", "INSERT INTO orders VALUES (3, 'new', 0)", "TRUNCATE TABLE later")
		runAndVerify(t, plan)
		db.exec("ALTER TABLE orders ADD COLUMN stars INT DEFAULT 3", "INSERT INTO orders VALUES (4, 'new', 0, 5)")
		if notes := runAndVerify(t, plan).Object("s.orders").Notes; !strings.Contains(fmt.Sprint(notes), "read again") {
			t.Errorf("the notes are %q", notes)
		}
		loadertest.Expect(t, plan.Lake, "s.orders", "id,stars", "3,3", "4,5")
	})
}

func TestAlternatingChangesMakeFewFiles(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE t (id INT PRIMARY KEY, n INT)")
		db.fill("t", 12000, func(i int) string { return fmt.Sprint(i, ", 0") })
		plan := newPlan(t, db.source(), following("t", "t"))
		loadertest.Run(t, plan)
		db.exec("BEGIN", "UPDATE t SET id = -id", "UPDATE t SET id = -id, n = 1 WHERE id % 3 = 0", "DELETE FROM t WHERE id % 5 = 0", "COMMIT")
		if o := catchUp(t, plan).Objects[0]; o.FilesWritten != 1 || o.Rows != 9600 {
			t.Errorf("got %+v", o)
		}
	})
}

func TestJobsAndLakesThatShareALogDoNotDisturbEachOther(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE a (id INT PRIMARY KEY)", "CREATE TABLE b (id INT PRIMARY KEY)")
		source := db.source(sqldb.Options{MaxConnections: 2})
		one, other := newPlan(t, source, following("a", "a"), following("b", "b")), newPlan(t, source, following("a", "a"))
		onlyA, onlyB := one, one
		onlyA.Only, onlyB.Only = []string{"s.a"}, []string{"s.b"}
		for round := range 3 {
			var jobs sync.WaitGroup
			for _, plan := range []loader.LoadPlan{onlyA, onlyB, one, other} {
				jobs.Go(func() {
					if _, err := loader.Run(t.Context(), plan); err != nil {
						t.Error(err)
					}
				})
			}
			db.exec(fmt.Sprintf("INSERT INTO a VALUES (%d)", round), fmt.Sprintf("INSERT INTO b VALUES (%d)", round))
			jobs.Wait()
		}
		catchUp(t, one)
		catchUp(t, other)
	})
}

func TestWhatCannotGoWithCDCIsRefusedByName(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE t (id INT PRIMARY KEY, n INT)")
		for want, change := range map[string]func(*schema.Table){
			"cdc cannot apply where":      func(t *schema.Table) { t.Datasets[0].Where = "n > 0" },
			"move pre_sql":                func(t *schema.Table) { t.Datasets[0].PreSQL = []string{"SELECT 1"} },
			"takes the place of a cursor": func(t *schema.Table) { t.Datasets[0].Cursor = "n" },
			"only dataset":                func(t *schema.Table) { t.Datasets = append(t.Datasets, t.Datasets[0]) },
			"cannot append":               func(t *schema.Table) { t.Append = true },
			"primary key (id)":            func(t *schema.Table) { t.Key = []string{"n"} },
		} {
			wrong := following("t", "t")
			change(&wrong)
			_, err := loader.Run(t.Context(), newPlan(t, db.source(), wrong))
			expectError(t, err, want)
		}
		_, err := loader.Run(t.Context(), newPlan(t, db.source(sqldb.Options{SharedSnapshot: true}), following("t", "t")))
		expectError(t, err, "shared_snapshot")

		plan := newPlan(t, db.source(), table("t", schema.Dataset{Table: "t", Incremental: true}))
		loadertest.Run(t, plan)
		plan.Schemas[0].Tables[0].Datasets[0].CDC = true
		_, err = loader.Run(t.Context(), plan)
		expectError(t, err, "cdc changed", "run a full load")
	})
}
