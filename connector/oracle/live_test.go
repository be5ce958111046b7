package oracle_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/connectortest"
	"github.com/lakelift/lakelift/connector/oracle"
	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
)

// live is the schema in LAKELIFT_TEST_ORACLE. Tests drop what they create there,
// and nothing else.
type live struct {
	url string
	db  *sql.DB
}

func newLive(t *testing.T) live {
	url := testenv.Oracle(t)
	db, err := oracle.OpenDB(url)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return live{url, db}
}

func (l live) exec(t *testing.T, statement string, args ...any) {
	t.Helper()
	if _, err := l.db.Exec(statement, args...); err != nil {
		t.Fatalf("%.200s: %v", statement, err)
	}
}

func (l live) dropLater(t *testing.T, table string) {
	t.Cleanup(func() { l.exec(t, "DROP TABLE "+table+" CASCADE CONSTRAINTS PURGE") })
}

func (l live) create(t *testing.T, columns string) string {
	t.Helper()
	name := "t" + strings.ToLower(rand.Text())
	l.exec(t, "CREATE TABLE "+name+" ("+columns+")")
	l.dropLater(t, name)
	return name
}

// settle waits until the server gives snapshots of the tables just created.
func settle() { time.Sleep(6 * time.Second) }

func (l live) release(t *testing.T) (major int) {
	must(t, l.db.QueryRow(`SELECT MAX(TO_NUMBER(REGEXP_SUBSTR(VERSION, '\d+'))) FROM PRODUCT_COMPONENT_VERSION`).Scan(&major))
	return major
}

func TestLiveConformance(t *testing.T) { connectortest.Run(t, newLive(t)) }

func (l live) Create(t *testing.T, rows []connectortest.Row) (connector.Source, schema.Dataset) {
	dataset := schema.Dataset{Table: l.create(t, "id NUMBER(18) PRIMARY KEY, name VARCHAR2(4000)"), Cursor: "id", Chunks: 3}
	l.Add(t, dataset, rows)
	settle()
	return open(t, l.url), dataset
}

func (l live) Add(t *testing.T, dataset schema.Dataset, rows []connectortest.Row) {
	ids, names := make([]int64, len(rows)), make([]string, len(rows))
	for i, r := range rows {
		if ids[i] = r.ID; r.Name != nil {
			names[i] = *r.Name
		}
	}
	if len(rows) > 0 {
		l.exec(t, "INSERT INTO "+dataset.Table+" VALUES (:1, :2)", ids, names)
	}
}

func (l live) Traits() connectortest.Traits {
	return connectortest.Traits{
		Incremental: true, Chunks: true, EmptyIsNull: true,
		Missing: func(t *testing.T) (connector.Source, schema.Dataset) {
			return open(t, l.url), schema.Dataset{Table: "no_such_table"}
		},
		Denied: func(t *testing.T) (connector.Source, schema.Dataset) {
			return open(t, "oracle://no_such_user:"+password+l.url[strings.LastIndex(l.url, "@"):]), schema.Dataset{Table: "any"}
		},
		Secrets: []string{password},
	}
}

func TestLiveEveryType(t *testing.T) {
	l := newLive(t)
	release := l.release(t)
	all := slices.DeleteFunc(samples(), func(s sample) bool { return s.since > release })
	tables := make([]string, len(all))
	for i, s := range all {
		tables[i] = l.create(t, "id NUMBER(9) PRIMARY KEY, v "+s.declared)
		var args []any
		if s.literal == ":1" {
			args = append(args, s.stored)
		}
		l.exec(t, "INSERT INTO "+tables[i]+" VALUES (1, "+s.literal+")", args...)
		l.exec(t, "INSERT INTO "+tables[i]+" VALUES (2, NULL)")
	}
	settle()
	for i, s := range all {
		t.Run(s.declared, func(t *testing.T) { s.check(t, open(t, l.url), tables[i]) })
	}
}

func TestLiveChunksSeeOneMoment(t *testing.T) {
	l := newLive(t)
	table := l.create(t, "id NUMBER PRIMARY KEY, balance NUMBER(9)")
	l.exec(t, fmt.Sprintf("INSERT INTO %s SELECT LEVEL, 0 FROM DUAL CONNECT BY LEVEL <= %d", table, accounts))
	settle()
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for ctx.Err() == nil {
			if _, err := l.db.Exec("UPDATE " + table + " SET balance = balance + 1"); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for _, dataset := range []schema.Dataset{
		{Table: table, Chunks: 8},
		{Query: "SELECT * FROM " + table, ChunkBy: []string{"id"}, Chunks: 8},
	} {
		expectOneMoment(t, read(t, open(t, l.url), dataset).Rows)
	}
}

func TestLiveLateCommitIsLoaded(t *testing.T) {
	l := newLive(t)
	table := l.create(t, "id NUMBER PRIMARY KEY, name CHAR(4), day DATE, moment TIMESTAMP, instant TIMESTAMP WITH LOCAL TIME ZONE")
	insert := "INSERT INTO " + table + " VALUES (:1, :2, SYSDATE, SYSTIMESTAMP, SYSTIMESTAMP)"
	cursors := []string{"id", "day", "moment", "instant"}
	var tables []schema.Table
	for _, cursor := range cursors {
		tables = append(tables, schema.Table{Name: "by_" + cursor, Datasets: []schema.Dataset{{Table: table, Cursor: cursor}}})
	}
	plan := newPlan(t, open(t, l.url), tables...)

	l.exec(t, insert, 1, "once")
	late, err := l.db.Begin()
	must(t, err)
	defer late.Rollback()
	_, err = late.Exec(insert, 2, "late")
	must(t, err)
	settle()
	l.exec(t, insert, 3, "next")
	loadertest.Run(t, plan)
	must(t, late.Commit())
	loadertest.Run(t, plan)
	for _, cursor := range cursors {
		loadertest.Expect(t, plan.Lake, "app.by_"+cursor, "NAME", "once", "late", "next")
	}
}

func TestLivePreSQL(t *testing.T) {
	l := newLive(t)
	table := l.create(t, "id NUMBER(9)")
	l.exec(t, "CREATE PROCEDURE add_"+table+" (n NUMBER) AS BEGIN INSERT INTO "+table+" VALUES (n); END;")
	t.Cleanup(func() { l.exec(t, "DROP PROCEDURE add_"+table) })
	settle()
	result := connectortest.Read(t, open(t, l.url), connector.Request{
		Variables: map[string]string{"n": "3"},
		Dataset: schema.Dataset{
			PreSQL: []string{"-- it's first\nINSERT INTO " + table + " VALUES (1);", "BEGIN add_" + table + "(2); END;\n/", "CALL add_" + table + "(:n)"},
			Query:  "-- what's there\nSELECT id FROM " + table + ";",
		},
	})
	expectLines(t, result, "1", "2", "3")
	expectLines(t, read(t, open(t, l.url), schema.Dataset{Table: table}), "1", "2", "3")
}

func TestLiveCancelDuringALaterFetch(t *testing.T) {
	l := newLive(t)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	// The first rows come at once, and the end never.
	const numbers = "(SELECT LEVEL n FROM DUAL CONNECT BY LEVEL <= 10000)"
	query := "SELECT n FROM (SELECT ROWNUM n FROM " + numbers + ", " + numbers + ", " + numbers + ") WHERE n <= 20000"
	_, err := connectortest.TryRead(ctx, t, open(t, l.url), connector.Request{Dataset: schema.Dataset{Query: query}})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
}

var (
	chinookStatement = regexp.MustCompile(`(?ms)^((?:CREATE TABLE|ALTER TABLE|INSERT INTO) .*?);\s*$`)
	chinookTable     = regexp.MustCompile(`^CREATE TABLE (\w+)`)
)

// chinookStatements returns the script's tables and rows. It inserts a row at a
// time, as servers before release 23 must.
func chinookStatements(t *testing.T) (statements []string) {
	script, err := os.ReadFile(testenv.Data(t, "chinook/Chinook_Oracle.sql"))
	must(t, err)
	for _, m := range chinookStatement.FindAllStringSubmatch(string(script), -1) {
		insert, rows, ok := strings.Cut(m[1], " VALUES\n")
		if !ok {
			statements = append(statements, m[1])
		}
		for values := range strings.Lines(rows) {
			statements = append(statements, insert+" VALUES "+strings.Trim(values, " ,\n"))
		}
	}
	return statements
}

const chinookRows = 15_607

func TestChinookScriptSplitsIntoItsRows(t *testing.T) {
	inserts := slices.DeleteFunc(chinookStatements(t), func(s string) bool {
		return !strings.HasPrefix(s, "INSERT") || !strings.HasSuffix(s, ")")
	})
	if len(inserts) != chinookRows {
		t.Errorf("got %d rows, want %d", len(inserts), chinookRows)
	}
}

func TestLiveChinook(t *testing.T) {
	l := newLive(t)
	var names []string
	for _, statement := range chinookStatements(t) {
		l.exec(t, statement)
		if m := chinookTable.FindStringSubmatch(statement); m != nil {
			l.dropLater(t, m[1])
			names = append(names, strings.ToUpper(m[1]))
		}
	}
	settle()
	source := open(t, l.url)
	found, err := source.Discover(t.Context())
	must(t, err)
	var tables []schema.Table
	var foreignKeys int
	for _, d := range found.Tables {
		if slices.Contains(names, d.Table.Datasets[0].Table) && len(d.Table.Key) > 0 {
			tables, foreignKeys = append(tables, d.Table), foreignKeys+len(d.ForeignKeys)
		}
	}
	if len(tables) != 11 || foreignKeys != 11 {
		t.Fatalf("discovered %d keyed tables and %d foreign keys, want 11 of each", len(tables), foreignKeys)
	}
	plan := newPlan(t, source, tables...)
	loadertest.Run(t, plan)

	l.exec(t, "UPDATE Track SET UnitPrice = 0.98 WHERE TrackId = 1")
	l.exec(t, "DELETE FROM InvoiceLine WHERE InvoiceLineId = 1")
	verifications, _ := loader.Verify(t.Context(), plan)
	var rows int64
	for _, v := range verifications {
		rows += v.LakeRows
		if changed := v.Object == "app.TRACK" || v.Object == "app.INVOICELINE"; changed && !errors.Is(v.Err, loader.ErrDiffers) || !changed && v.Err != nil {
			t.Errorf("%s: got %v", v.Object, v.Err)
		}
	}
	if rows != chinookRows {
		t.Errorf("the lake has %d rows, want %d", rows, chinookRows)
	}
}
