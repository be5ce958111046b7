package sqldb_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
)

// runAndVerify loads a plan, and finds its tables equal to their source.
func runAndVerify(t *testing.T, plan loader.LoadPlan) *loader.Report {
	t.Helper()
	report := loadertest.Run(t, plan)
	_, err := loader.Verify(t.Context(), plan)
	must(t, err)
	return report
}

func TestDeletesAreFoundWithoutALog(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE orders (shop VARCHAR(9), id INT, rev INT, PRIMARY KEY (shop, id))",
			"CREATE TABLE bin (shop VARCHAR(9), id BIGINT, at $local)",
			"INSERT INTO orders VALUES ('a', 1, 1), ('a', 2, 2), ('a', 3, 3), ('b', 4, 4)")
		listed := schema.Dataset{Table: "orders", Cursor: "rev", DeleteQuery: "SELECT id, shop FROM bin WHERE at >= :last_load;"}
		queried := table("queried", schema.Dataset{Query: "SELECT * FROM orders", Cursor: "rev", DeleteQuery: "SELECT * FROM bin"})
		queried.Key = []string{"shop", "id"}
		marked := table("marked", schema.Dataset{Table: "orders", Reconcile: true})
		marked.MarkDeleted, marked.History = "gone_at", true
		plan := newPlan(t, db.source(), table("listed", listed), queried, marked,
			table("reconciled", schema.Dataset{Table: "orders", Cursor: "rev", Reconcile: true}))
		runAndVerify(t, plan)

		// 1 goes, 2 and 3 come back as they were, and 4 changes its key in letter case only.
		db.exec("INSERT INTO bin SELECT shop, id, $now FROM orders", "DELETE FROM orders",
			"INSERT INTO orders VALUES ('a', 2, 2), ('a', 3, 3), ('B', 4, 5)")
		runAndVerify(t, plan)
		for _, name := range []string{"s.listed", "s.queried", "s.reconciled"} {
			loadertest.Expect(t, plan.Lake, name, "shop,id", "a,2", "a,3", "B,4")
		}
		live := slices.DeleteFunc(stored(t, plan, "s.marked", "id", "gone_at"), func(row []string) bool { return row[1] != "NULL" })
		expectIDs(t, live, "2", "3", "4")
		expectIDs(t, stored(t, plan, "s.marked", "id"), "1", "2", "3", "4", "4")
		open := slices.DeleteFunc(stored(t, plan, "s.marked_history", "id", "valid_to"), func(row []string) bool { return row[1] != "NULL" })
		expectIDs(t, open, "2", "3", "4")

		for _, o := range loadertest.Run(t, plan).Objects {
			if o.FilesWritten+o.FilesRewritten > 0 || o.Deleted > 0 {
				t.Errorf("with nothing new, %+v", o)
			}
		}
		db.exec("INSERT INTO orders VALUES ('a', 1, 6)")
		runAndVerify(t, plan)
		db.exec("INSERT INTO bin SELECT shop, id, $now FROM orders", "DELETE FROM orders")
		runAndVerify(t, plan)
		loadertest.Expect(t, plan.Lake, "s.reconciled", "id")
	})
}

func TestADeleteSparesWhatAnotherDatasetOrANullKeyHolds(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE hot (id INT, rev INT)", "CREATE TABLE cold (id INT, rev INT)", "CREATE TABLE bin (id INT)",
			"INSERT INTO hot VALUES (1, 1), (NULL, 2), (3, 3)")
		both := table("both", schema.Dataset{Table: "cold", Cursor: "rev"},
			schema.Dataset{Table: "hot", Cursor: "rev", DeleteQuery: "SELECT id FROM bin"})
		both.Key = []string{"id"}
		plan := newPlan(t, db.source(), both)
		runAndVerify(t, plan)
		db.exec("INSERT INTO cold VALUES (1, 1)", "DELETE FROM hot WHERE id = 1", "INSERT INTO bin VALUES (1), (NULL), (3)")
		runAndVerify(t, plan)
		runAndVerify(t, plan)
		loadertest.Expect(t, plan.Lake, "s.both", "id", "1", "3", "NULL")
	})
}

func TestAKeyThatAnotherDatasetStillHasIsNotLost(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE hot (id INT, rev INT)", "CREATE TABLE cold (id INT, rev INT)",
			"INSERT INTO hot VALUES (1, 1), (2, 9), (3, 3)", "INSERT INTO cold VALUES (5, 5)")
		// A real watermark would wait for other tests' open transactions.
		cold := schema.Dataset{Table: "cold", UpdateQuery: "SELECT * FROM cold WHERE rev >= 5", Reconcile: true}
		both := table("both", cold, schema.Dataset{Table: "hot", Cursor: "rev", Reconcile: true})
		both.Key = []string{"id"}
		plan := newPlan(t, db.source(), both)
		loadertest.Run(t, plan)
		db.exec("INSERT INTO cold VALUES (2, 9)", "DELETE FROM hot WHERE id > 1")
		runAndVerify(t, plan)
		db.exec("INSERT INTO cold VALUES (1, 1)", "DELETE FROM hot")
		if _, err := loader.Run(t.Context(), plan); !errors.Is(err, loader.ErrNeedsFullLoad) {
			t.Errorf("a row that moved behind the cursor gave %v", err)
		}
		loadertest.Expect(t, plan.Lake, "s.both", "id", "1", "2", "5")
	})
}

func TestKeysAreReconciledOnlyWhenThatIsDue(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE orders (id INT PRIMARY KEY)", "INSERT INTO orders VALUES (1), (2)")
		plan := newPlan(t, db.source(), table("orders", schema.Dataset{Table: "orders", Cursor: "id", ReconcileEvery: time.Hour}))
		loadertest.Run(t, plan)
		db.exec("DELETE FROM orders WHERE id = 1")
		loadertest.Run(t, plan)
		loadertest.Expect(t, plan.Lake, "s.orders", "id", "1", "2")
		plan.Schemas[0].Tables[0].Datasets[0].ReconcileEvery = time.Nanosecond
		loadertest.Run(t, plan)
		loadertest.Expect(t, plan.Lake, "s.orders", "id", "2")

		_, err := loader.Run(t.Context(), newPlan(t, db.source(), table("orders", schema.Dataset{Table: "orders", DeleteQuery: "SELECT 1 AS n"})))
		expectError(t, err, "delete_query: it must select the key [id], and selects [n]")
	})
}

func TestDeletesFromTheLogAreMarkedToo(t *testing.T) {
	t.Parallel()
	for _, fresh := range []func(testing.TB) string{testenv.MySQL, testenv.MariaDB} {
		db := database{t, fresh(t)}
		db.exec("CREATE TABLE orders (id INT PRIMARY KEY, n INT)", "INSERT INTO orders VALUES (1, 1), (2, 2), (3, 3)")
		orders := table("orders", schema.Dataset{Table: "orders", CDC: true})
		orders.MarkDeleted = "gone_at"
		plan := newPlan(t, db.source(), orders)
		plan.Now = func() time.Time { return time.Date(2024, 5, 17, 0, 0, 0, 0, time.UTC) }
		const gone = "2024-05-17 00:00:00Z"
		runAndVerify(t, plan)
		db.exec("UPDATE orders SET n = 9 WHERE id = 1", "DELETE FROM orders WHERE id < 3", "INSERT INTO orders VALUES (2, 2)")
		runAndVerify(t, plan)
		loadertest.Expect(t, plan.Lake, "s.orders", "id,n,gone_at", "1,9,"+gone, "2,2,NULL", "3,3,NULL")
		db.exec("TRUNCATE orders", "INSERT INTO orders VALUES (1, 9)")
		runAndVerify(t, plan)
		loadertest.Expect(t, plan.Lake, "s.orders", "id,n,gone_at", "1,9,NULL", "2,2,"+gone, "3,3,"+gone)
	}
}
