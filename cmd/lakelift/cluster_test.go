//go:build cgo

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/storage"
)

// twins are two projects with the same plan, which each can run here or on Spark.
type twins struct {
	t    *testing.T
	a, b *project
}

const onSpark, embedded = "spark.yaml", "plan.yaml"

func newTwins(t *testing.T, plan string) twins {
	t.Helper()
	cluster := testenv.Spark(t)
	w := twins{t, newProject(t, plan), newProject(t, plan)}
	for _, p := range []*project{w.a, w.b} {
		p.write(onSpark, "engine: "+cluster.URL+"\n"+plan)
	}
	return w
}

// load runs a plan, and returns the objects' reports by name.
func (p *project) load(plan string, flags ...string) map[string]loader.ObjectReport {
	p.t.Helper()
	out, _ := p.expect(0, append([]string{"run", plan, "--json"}, flags...)...)
	var report loader.Report
	check(p.t, json.Unmarshal([]byte(out), &report))
	objects := map[string]loader.ObjectReport{}
	for _, o := range report.Objects {
		objects[o.Object] = o
	}
	return objects
}

// load runs one project on Spark and the other here, and wants the same tables of both.
// All must have been done on Spark, but for the objects that have an excuse.
func (w twins) load(spark, here *project, excuses map[string]string, flags ...string) map[string]loader.ObjectReport {
	t := w.t
	t.Helper()
	want, got := here.load(embedded, flags...), spark.load(onSpark, flags...)
	var lakes [2]*storage.Lake
	for i, p := range []*project{spark, here} {
		lake, err := storage.Open(t.Context(), p.path("lake"))
		check(t, err)
		defer lake.Close()
		lakes[i] = lake
	}
	for name, report := range got {
		var columns [2]string
		for i, lake := range lakes {
			version, err := lake.Latest(t.Context(), name)
			check(t, err)
			columns[i] = version.Shape.Schema.String()
		}
		if columns[0] != columns[1] {
			t.Errorf("%s on Spark has %s\nwant %s", name, columns[0], columns[1])
		}
		sameLines(t, name, loadertest.Rows(t, lakes[0], name), loadertest.Rows(t, lakes[1], name))
		counts := func(r loader.ObjectReport) string {
			return fmt.Sprint(r.Status, r.Mode, r.Inserted, r.Updated, r.Deleted, r.Counts)
		}
		if counts(report) != counts(want[name]) {
			t.Errorf("%s on Spark counts %s, want %s", name, counts(report), counts(want[name]))
		}
		notes := strings.Join(report.Notes, "\n")
		if excuse := excuses[name]; !strings.Contains(notes, excuse) || excuse == "" && strings.Contains(notes, "the loader ") {
			t.Errorf("%s: want the excuse %q, and the notes are\n%s", name, excuse, notes)
		} else if excuse == "" && report.Status == loader.Loaded {
			spark.expectSparksFiles(name, report.Version)
		}
	}
	return got
}

// expectSparksFiles checks who wrote the files that a version added.
func (p *project) expectSparksFiles(table string, version int64) {
	p.t.Helper()
	entry, err := os.ReadFile(fmt.Sprintf("%s/_delta_log/%020d.json", p.table(table), version))
	check(p.t, err)
	for line := range bytes.Lines(entry) {
		var action struct {
			Add *struct {
				Path           string
				DeletionVector json.RawMessage
			}
		}
		if check(p.t, json.Unmarshal(line, &action)); action.Add == nil || action.Add.DeletionVector != nil {
			continue
		}
		content, err := os.ReadFile(p.table(table) + "/" + action.Add.Path)
		if check(p.t, err); !bytes.Contains(content, []byte("org.apache.spark.version")) {
			p.t.Errorf("%s: %s was not written by Spark", table, action.Add.Path)
		}
	}
}

func TestSakilaIsTheSameOnSpark(t *testing.T) {
	database := testenv.MySQL(t)
	testenv.Sakila(t, database)
	plan := fmt.Sprintf("lake: lake\nsources: {db: %q}\nschemas:\n  shop:\n    tables:\n      film_text: {source: db, table: film_text}\n", database)
	var listed strings.Builder
	for table := range strings.FieldsSeq("actor address category city country customer film film_actor film_category inventory language payment rental staff store") {
		fmt.Fprintf(&listed, "      %[1]s: {source: db, table: %[1]s, cursor: last_update%[2]s}\n", table,
			map[string]string{"rental": ", chunks: 2", "film": ", deletion_vectors: true"}[table])
	}
	w := newTwins(t, plan+listed.String()+`    mvs:
      spending: SELECT customer_id, CAST(sum(amount) AS DECIMAL(12,2)) AS total, max(payment_date) AS latest FROM payment GROUP BY customer_id
      stores: SELECT store_id, count(*) AS customers, max(total) AS most FROM spending JOIN customer USING (customer_id) GROUP BY store_id
`)
	w.load(w.a, w.b, nil)

	// Each lake carries on the other way.
	testenv.Exec(t, database,
		"UPDATE film SET title = 'ZOË', special_features = NULL WHERE film_id = 7",
		"UPDATE payment SET amount = amount + 1 WHERE customer_id = 3",
		"INSERT INTO payment (customer_id, staff_id, amount, payment_date) VALUES (7, 1, 0.01, '2024-05-17 10:00:00')")
	reports := w.load(w.b, w.a, nil, "--object", "shop.film", "--object", "shop.payment", "--object", "shop.spending")
	if r := reports["shop.payment"]; r.Mode != loader.Incremental || r.Inserted != 1 || r.Updated != 26 {
		t.Errorf("payment: %+v", r)
	}
	if r := reports["shop.film"]; r.Updated != 1 || r.FilesRewritten > 1 { // the rows that were read again
		t.Errorf("film: %+v", r)
	}
	var reads []testenv.Read
	tables := []string{"film", "payment", "rental", "staff"}
	for _, table := range tables {
		reads = append(reads, testenv.Read{Table: w.a.table("shop." + table)}, testenv.Read{Table: w.b.table("shop." + table)})
	}
	for i, got := range testenv.DeltaReads(t, reads...) {
		sameLines(t, reads[i].Table, lines(got), mysqlLines(t, database, tables[i/2]))
	}
}

func TestDatabaseValuesAreExactOnSpark(t *testing.T) {
	mysql, maria, postgres := testenv.MySQL(t), testenv.MariaDB(t), testenv.Postgres(t)
	for _, database := range []string{mysql, maria} {
		testenv.Exec(t, database, `SET sql_mode = ''`, `CREATE TABLE t (id INT PRIMARY KEY, tiny TINYINT(1), huge BIGINT UNSIGNED, padded INT(5) ZEROFILL,
			f FLOAT, d DOUBLE, money DECIMAL(38,10), wide DECIMAL(50,2), flag BIT(1), bits BIT(64), day DATE, at DATETIME(6), stamp TIMESTAMP(3) NULL,
			span TIME(2), y YEAR, code CHAR(6), latin VARCHAR(9) CHARSET latin1, body TEXT, e ENUM('a', 'b'), s SET('x', 'y'), j JSON, raw BLOB, spot POINT)`,
			`INSERT INTO t VALUES (1, 4, 18446744073709551615, 7, 1.2345678, -1.2345678901234567e-300, -9999999999999999999999999999.9999999999,
				123456789012345678901234567890123456789012345678.9, 1, 18446744073709551615, '1582-10-10', '0001-01-01 00:00:00.000001', '2024-10-27 01:30:00.5',
				'-507:48:27.25', 2155, 'ab  ', 'é€ ', 'it''s ? 😀\0', 'b', 'x,y', '{"a": [1, "é"]}', x'00ff', POINT(1, 2)),
				(2, -1, 0, 0, 16777216, 0.1, 0, 0, 0, 0, 0, 0, 0, 0, 0, '', '', '', 'a', '', 'null', '', NULL)`,
			`INSERT INTO t (id, body) VALUES (3, NULL), (4, 'x\\'' OR ''1')`)
	}
	testenv.Exec(t, postgres, `CREATE TYPE pair AS (a int, b text)`, `CREATE TABLE t (id int PRIMARY KEY, b bool, f real, d float8, n numeric, fixed numeric(12,6),
			m money, day date, at timestamp, stamp timestamptz, span interval, code char(6), body text, u uuid, j jsonb, net inet, p pair, during tstzrange, raw bytea)`,
		`INSERT INTO t VALUES (1, true, 1.2345678, 'NaN', 12345678901234567890.123, 0.01233, 12.5, '1582-10-10', '9999-12-31 23:59:59.999999', '2024-03-31 01:30:00.5+05:30',
				'25 hours', 'ab  ', 'it''s ? 😀', gen_random_uuid(), '{"a": 1}', '10.0.0.1', '(,)', '[2024-01-01,2024-07-01)', '\x00ff'),
			(2, false, '-Infinity', '-0', 0, -0.5, 0, '0001-01-01', '2024-01-01', '2024-01-01', '0', '', '', NULL, 'null', NULL, '(1,x)', 'empty', '')`,
		`INSERT INTO t (id, body) VALUES (3, NULL), (4, 'x\'' OR ''1')`,
		`CREATE TABLE far (id int PRIMARY KEY, day date)`, `INSERT INTO far VALUES (1, '0044-03-15 BC')`)
	// Spark's connections must have what the URLs say, too.
	u, err := url.Parse(maria)
	check(t, err)
	own := u.Path[1:]
	u.Path += " é"
	testenv.Exec(t, maria, "CREATE DATABASE `"+u.Path[1:]+"`")
	defer testenv.Exec(t, maria, "DROP DATABASE `"+u.Path[1:]+"`")
	w := newTwins(t, fmt.Sprintf(`
lake: lake
variables: {unwanted: "x\\' OR '1"}
sources: {mysql: %q, maria: %q, postgres: %q}
schemas:
  s:
    tables:
      mysql: {source: mysql, table: t, where: "body IS NULL OR body <> :unwanted", trust_key: true, chunks: 2}
      maria: {source: maria, table: %s.t, where: "body IS NULL OR body <> :unwanted", trust_key: true, session_sql: ["SET time_zone = '+05:30'"]}
      postgres:
        source: postgres
        table: t
        where: "body IS DISTINCT FROM :unwanted AND (j ? 'b') IS NOT TRUE AND current_setting('app.tenant', true) = 'a' AND current_user <> session_user"
        trust_key: true
        chunks: 2
        session_sql: ["SET TimeZone = 'Asia/Kolkata'"]
      far: {source: postgres, table: far, trust_key: true}
`, mysql, u, postgres+"?app.tenant=a&role=pg_read_all_data", own))
	reports := w.load(w.a, w.b, map[string]string{"s.far": `column "day" has a value that is not plainly of its type`})
	for _, table := range []string{"s.mysql", "s.maria", "s.postgres"} {
		if r := reports[table]; r.Rows != 3 || table != "s.postgres" && r.Counts["zero dates"] != 3 {
			t.Errorf("%+v", r)
		}
	}
	if notes := fmt.Sprint(reports["s.mysql"].Notes); !strings.Contains(notes, "read in one piece") {
		t.Errorf("a table that cannot be brought level was read in chunks: %s", notes)
	}

	password, _ := u.User.Password()
	searched := 0
	for _, pattern := range testenv.Spark(t).Logs {
		logs, err := filepath.Glob(pattern)
		check(t, err)
		for _, log := range logs {
			text, _ := os.ReadFile(log) // a worker may have removed it
			if searched += len(text); bytes.Contains(text, []byte(password)) {
				t.Errorf("%s holds the password", log)
			}
		}
	}
	if searched == 0 {
		t.Error("Spark has no logs to search")
	}
}

func TestFilesAreReadAlikeOnSpark(t *testing.T) {
	inbox := t.TempDir()
	write := func(name, text string) {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(inbox, name)), 0o755), os.WriteFile(filepath.Join(inbox, name), []byte(text), 0o600))
	}
	const header = "id,name,price,day,at,_metadata\r\n" // Spark has a column of that name itself.
	write("plain/year=2023/a [1].csv", "\ufeff"+header+"1,\"Smith, \"\"J\"\"\",12.50,2024-05-17,2024-05-17T10:00:00.25+02:00,true\r\n\r\n"+
		"2,\"\",-0.0,NULL,,FALSE\r\n3, é 5\" ,1e-3,1582-10-10,2024-05-17 10:00:00Z,\r\n"+header+"4,NULL,,,,\r\n")
	write("plain/year=2024/b.csv", header+"4,later,0.30000000000000004,,,true\n1,first,1,,,false\n1,second,2,,,false")
	write("odd/a.csv", "id,note,amount\n1,\"two\nlines\",\"1,234.5\"\n2,x,3\n")
	// The digits that no double holds come after the sample.
	write("late/a.csv", "id,amount\n"+strings.Repeat("1,0.5\n", 40_000)+"2,0.1234567890123456789\n")
	write("json/a.jsonl", `{"id": 1}`)
	w := newTwins(t, fmt.Sprintf(`
lake: lake
sources: {inbox: %q}
schemas:
  s:
    tables:
      plain: {source: inbox, files: "plain/**/*.csv", incremental: true, key: id}
      odd: {source: inbox, files: "odd/*.csv"}
      late: {source: inbox, files: "late/*"}
      json: {source: inbox, files: "json/*"}
      parquet: {source: inbox, files: "parquet/*", incremental: true}
`, inbox))
	excuses := map[string]string{"s.odd": "a line is no plain record", "s.late": "not plainly of its type", "s.json": "neither delimited text nor Parquet"}
	w.load(w.a, w.b, excuses, "--object", "s.plain", "--object", "s.odd", "--object", "s.late", "--object", "s.json")

	files := w.b.files("s.plain")
	content, err := os.ReadFile(w.b.table("s.plain") + "/" + files[0])
	check(t, err)
	write("parquet/a.parquet", string(content))
	write("plain/year=2024/c.csv", header+"5,new,5,,,true\n")
	if r := w.load(w.a, w.b, nil, "--object", "s.plain", "--object", "s.parquet")["s.plain"]; r.Read != 1 {
		t.Errorf("read %d rows, want only those of the new file", r.Read)
	}

	write("plain/year=2024/d.csv", header+"6,fine,6,,,true\n7,short\n")
	if _, out := w.a.expect(1, "run", onSpark, "--object", "s.plain"); !strings.Contains(out, "d.csv line 3") {
		t.Errorf("the error does not name the line:\n%s", out)
	}
}
