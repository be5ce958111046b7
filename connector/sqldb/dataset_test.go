package sqldb_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/connectortest"
	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/schema"
)

func TestVariablesStayValues(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE shops (id INT PRIMARY KEY, name VARCHAR(50))",
			"INSERT INTO shops VALUES (1, 'O''Hara'), (2, ':name'), (3, 'other')")
		source, variables := db.source(), map[string]string{"name": "O'Hara", "sly": "x' OR '1'='1", "id": "4"}
		for _, dataset := range []schema.Dataset{
			{Table: "shops", Where: "shops.name = :name OR name = :sly OR name = ':name' -- :comment"},
			{Query: "SELECT id FROM shops WHERE name IN (:NAME, :sly, ':name'); /* :comment */"},
			{Query: "SELECT * FROM shops", Where: "id <> 3", Chunks: 2, ChunkBy: []string{"ID"}},
		} {
			expectIDs(t, connectortest.Read(t, source, connector.Request{Dataset: dataset, Variables: variables}).Rows, "1", "2")
		}
		dataset := schema.Dataset{Table: "shops", Where: "id >= :id", PreSQL: []string{"INSERT INTO shops VALUES (:id, :sly)"}}
		if got := connectortest.Read(t, source, connector.Request{Dataset: dataset, Variables: variables}).Lines(); !slices.Equal(got, []string{"4,x' OR '1'='1"}) {
			t.Errorf("got %q", got)
		}
	})
}

func TestOddNamesAreQuoted(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec(db.either("CREATE TABLE `Order.Li``nes` (`select` INT PRIMARY KEY, `a\"b?` INT); INSERT INTO `Order.Li``nes` VALUES (1, 1), (2, 2)",
			"CREATE TABLE \"Order.Li`nes\" (\"select\" INT PRIMARY KEY, \"a\"\"b?\" INT); INSERT INTO \"Order.Li`nes\" VALUES (1, 1), (2, 2)"))
		expectIDs(t, read(t, db.source(), schema.Dataset{Table: "\"Order.Li`nes\"", Chunks: 2, Cursor: `a"b?`}).Rows, "1", "2")
	})
}

func TestBadDatasetsSayWhatIsWrong(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE orders (id INT PRIMARY KEY)")
		source := db.source()
		for want, dataset := range map[string]schema.Dataset{
			"either a table or a query":     {},
			"table ordres: ":                {Table: "ordres"},
			`cursor column "changed"`:       {Table: "orders", Cursor: "changed"},
			`chunk_by column "region"`:      {Table: "orders", ChunkBy: []string{"region"}},
			"where uses :region":            {Table: "orders", Where: "id = :region"},
			"only a dataset with a cursor":  {Table: "orders", UpdateQuery: "SELECT :watermark"},
			"pre_sql statement 2: ":         {Table: "orders", PreSQL: []string{"SELECT 1", "DELETE FROM nowhere"}},
			"session_sql statement 1: ":     {Table: "orders", SessionSQL: []string{"nonsense"}},
			"move it to session_sql":        {Table: "orders", Chunks: 2, PreSQL: []string{"CREATE TEMPORARY TABLE t (id INT)"}},
			"neither name nor schema.name":  {Table: "a.b.c"},
			db.either("uplicate", "two co"): {Query: "SELECT id, id FROM orders"},
		} {
			expectFailure(t, source, connector.Request{Dataset: dataset}, want)
		}
	})
}

func TestPreSQLRunsOnceOnTheConnectionThatReads(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE runs (id $serial PRIMARY KEY, note INT)", db.either(
			"CREATE PROCEDURE close_day() BEGIN INSERT INTO runs (note) VALUES (0); SELECT 1; SELECT 2; END",
			"CREATE PROCEDURE close_day() LANGUAGE sql AS 'INSERT INTO runs (note) VALUES (0)'"))
		dataset := schema.Dataset{Table: "today", Cursor: "id", PreSQL: []string{
			"CALL close_day()", "CREATE TEMPORARY TABLE today AS SELECT * FROM runs", "BEGIN", "UPDATE runs SET note = 1",
		}}
		expectIDs(t, read(t, db.source(), dataset).Rows, "1")

		dataset.Table = "runs"
		session, err := db.source().Open(t.Context(), func() connector.Request { r := request(dataset); r.DryRun = true; return r }())
		must(t, err)
		_, err = session.Describe(t.Context())
		must(t, err)
		must(t, session.Close())
		if n := db.number("SELECT SUM(note) + COUNT(*) FROM runs"); n != 2 {
			t.Errorf("Pre-SQL did not run and commit exactly once: %d", n)
		}
	})
}

func TestWhatAProcedureLeavesInItsConnectionIsRead(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		const create, fill = "CREATE TEMPORARY TABLE stage (id INT PRIMARY KEY)", "INSERT INTO stage SELECT * FROM orders"
		db.exec("CREATE TABLE orders (id INT PRIMARY KEY)", "CREATE TABLE stage (id INT PRIMARY KEY)", "INSERT INTO orders VALUES (1), (2), (3), (4)",
			db.either("CREATE PROCEDURE fill() BEGIN "+create+"; "+fill+"; END",
				"CREATE PROCEDURE fill() LANGUAGE plpgsql AS 'BEGIN "+create+"; "+fill+"; END'"))
		source, call := db.source(), []string{"CALL fill()"}
		datasets := []schema.Dataset{
			{Table: "stage", SessionSQL: []string{create}, PreSQL: []string{fill}},
			{Table: "stage", PreSQL: call},
			{Query: "SELECT * FROM stage", PreSQL: call},
			{Table: "orders", Where: "id IN (SELECT id FROM stage)", PreSQL: call},
		}
		for _, dataset := range datasets {
			dataset.Chunks, dataset.ChunkBy = 4, []string{"id"}
			got := read(t, source, dataset)
			if expectIDs(t, got.Rows, upTo(4)...); !strings.Contains(fmt.Sprint(got.Notes), "on one connection") {
				t.Errorf("%+v has the notes %q", dataset, got.Notes)
			}
		}

		verifying := func(i int) connector.Request { return connector.Request{Dataset: datasets[i], ReadOnly: true} }
		expectIDs(t, connectortest.Read(t, source, verifying(0)).Rows, upTo(4)...)
		expectFailure(t, source, verifying(2), "no rows", "verify runs no pre_sql")
		watermarked := schema.Dataset{Query: "SELECT * FROM orders WHERE id > :watermark", Cursor: "id", PreSQL: call}
		expectIDs(t, connectortest.Read(t, source, connector.Request{Dataset: watermarked, ReadOnly: true}).Rows, upTo(4)...)
		db.exec("DROP TABLE stage")
		expectFailure(t, source, verifying(1), "stage", "verify runs no pre_sql")

		if got := read(t, source, schema.Dataset{Table: "orders", Where: "id > 0", PreSQL: call, Chunks: 2}); got.Description.Parallelism != 2 {
			t.Errorf("a permanent table was read on one connection: %q", got.Notes)
		}
		if db.isPostgres() {
			dataset := schema.Dataset{Query: "TABLE stage", PreSQL: []string{create + " ON COMMIT DELETE ROWS", fill}}
			expectFailure(t, source, connector.Request{Dataset: dataset}, "ON COMMIT PRESERVE ROWS")
		}
	})
}

// Of two rows with one key the later wins, so a query's order decides.
func TestAQueryKeepsItsOrder(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE t (id INT PRIMARY KEY, at $instant)", "INSERT INTO t (id) VALUES (1), (2), (3)")
		source := db.source()
		for _, dataset := range []schema.Dataset{
			{Query: "SELECT * FROM t ORDER BY id DESC; -- newest first"},
			{Query: "SELECT id FROM t ORDER BY (0 - id)", Where: "id > 0"},
			{Query: "SELECT * FROM t ORDER BY id DESC LIMIT 3"},
		} {
			if got := read(t, source, dataset).Rows; len(got) != 3 || got[0][0] != "3" || got[2][0] != "1" {
				t.Errorf("%s: got %v", dataset.Query, got)
			}
		}
	})
}

func TestSourcePreSQLRunsOncePerJob(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE runs (id $serial PRIMARY KEY, note INT)")
		source := db.source(sqldb.Options{PreSQL: []string{"INSERT INTO runs (note) VALUES (0)"}, MaxConnections: 1})
		for jobs := 1; jobs <= 2; jobs++ {
			job, end := source.ForJob()
			for range 2 {
				expectIDs(t, read(t, job, schema.Dataset{Table: "runs"}).Rows, upTo(jobs)...)
			}
			must(t, end())
		}
	})
}

func TestSessionSQLRunsOnEveryConnection(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE orders (id INT PRIMARY KEY)")
		db.fill("orders", 40, func(i int) string { return fmt.Sprint(i) })
		source := db.source(sqldb.Options{SessionSQL: []string{db.either("SET @a = 20", "SET my.a = 20")}})
		expectIDs(t, read(t, source, schema.Dataset{
			Table: "orders", Chunks: 4,
			SessionSQL: []string{db.either("SET @b = 10", "SET my.b = 10")},
			Where:      db.either("id <= @a + @b", "id <= current_setting('my.a')::int + current_setting('my.b')::int"),
		}).Rows, upTo(30)...)
	})
}

func TestSourceTypesChangeEveryColumnOfAType(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE orders (id INT PRIMARY KEY, amount BIGINT, placed $local)",
			"INSERT INTO orders VALUES (1, 5, '2024-05-17 23:30:00')")
		source := db.source(sqldb.Options{Types: map[schema.Type]schema.Type{"BIGINT": "int", "timestamp": "date"}})
		req := connector.Request{Dataset: schema.Dataset{Table: "orders"}}
		if got := connectortest.Read(t, source, req); fmt.Sprint(got.Types, got.Lines()) != "[int int date] [1,5,2024-05-17]" {
			t.Errorf("got %v %v", got.Types, got.Lines())
		}
		db.exec("INSERT INTO orders VALUES (2, 5000000000, NULL)")
		expectFailure(t, source, req, "row id=2", `column "amount"`, "5000000000")
		req.Table.Columns = []schema.Column{{Name: "AMOUNT", Type: schema.Long}}
		expectIDs(t, connectortest.Read(t, source, req).Rows, "1", "2")
	})
}

func TestAKeyThatBecomesADateMergesNoRows(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE readings (at $local PRIMARY KEY)", "INSERT INTO readings VALUES ('1960-05-17')")
		dates, req := db.source(sqldb.Options{Types: map[schema.Type]schema.Type{"timestamp": "date"}}), connector.Request{Dataset: schema.Dataset{Table: "readings"}}
		expectIDs(t, connectortest.Read(t, dates, req).Rows, "1960-05-17")
		db.exec("INSERT INTO readings VALUES ('1960-05-17 10:00:00')")
		expectFailure(t, dates, req, "10:00:00", "{at: timestamp_ntz}")
		req.Table.Columns = []schema.Column{{Name: "at", Type: schema.Date}}
		expectFailure(t, db.source(), req, "in the primary key")
	})
}

func TestDiscoveryGivesTablesReadyForAPlan(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		odd := db.either("`2024 sales.eu`", `"2024 sales.eu"`)
		db.exec("CREATE TABLE orders (region INT, id INT, created_at $local, updated_at $local, PRIMARY KEY (id, region))",
			"CREATE TABLE "+odd+" (id INT PRIMARY KEY, o INT, r INT, FOREIGN KEY (o, r) REFERENCES orders (id, region))",
			"CREATE VIEW recent AS SELECT id FROM orders")
		source := db.asReader().source()
		found, err := source.Discover(t.Context())
		must(t, err)
		var got []string
		for _, table := range found.Tables {
			got = append(got, fmt.Sprint(table.Table.Name, table.Table.Key, table.View, table.Cursors, table.ForeignKeys, len(table.Columns)))
			read(t, source, table.Table.Datasets[0])
		}
		want := []string{
			"t_2024_sales_eu[id] false [id] [{[o r] orders [id region]}] 3",
			"orders[id region] false [updated_at created_at] [] 4",
			"recent[] true [] [] 1",
		}
		if !slices.Equal(got, want) || !strings.HasSuffix(db.url, found.Name) {
			t.Errorf("got %s with\n%s", found.Name, strings.Join(got, "\n"))
		}
	})
}
