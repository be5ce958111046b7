package main

import (
	"database/sql"
	"encoding/hex"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/internal/testenv"
)

// discoverProject saves the plan that discover prints for a database, and sets
// the variable that it asks for. It returns the plan's one schema too.
func discoverProject(t *testing.T, database string) (p *project, plan, schemaName string) {
	t.Helper()
	u, err := url.Parse(database)
	check(t, err)
	password, _ := u.User.Password()
	schemaName = strings.TrimPrefix(u.Path, "/")

	p = newProject(t, "")
	plan, stderr := p.expect(0, "discover", database)
	variable := strings.ToUpper(schemaName) + "_PASSWORD"
	if strings.Contains(plan+stderr, password) || !strings.Contains(stderr, variable) {
		t.Errorf("want no password, and word of %s:\n%s%s", variable, stderr, plan)
	}
	p.write("plan.yaml", plan)
	p.env = append(p.env, variable+"="+password)
	return p, plan, schemaName
}

func TestDiscoverRunVerify(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		server           func(testing.TB) string
		sample           func(testing.TB, string)
		change, deletion string
	}{
		"Sakila on MySQL": {
			testenv.MySQL, testenv.Sakila,
			"UPDATE payment SET amount = amount + 0.01, last_update = last_update WHERE payment_id = 1234",
			"DELETE FROM payment WHERE payment_id = 2001",
		},
		"Chinook on MySQL": {
			testenv.MySQL, testenv.Chinook,
			"UPDATE Track SET Name = upper(Name) WHERE TrackId = 1234",
			"DELETE FROM InvoiceLine WHERE InvoiceLineId = 2001",
		},
		"Chinook on PostgreSQL": {
			testenv.Postgres, testenv.Chinook,
			"UPDATE track SET name = upper(name) WHERE track_id = 1234",
			"DELETE FROM invoice_line WHERE invoice_line_id = 2001",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database := c.server(t)
			c.sample(t, database)
			p, _, _ := discoverProject(t, database)
			p.run()
			p.expect(0, "verify", "plan.yaml")

			testenv.Exec(t, database, c.change, c.deletion)
			report, _ := p.expect(1, "verify", "plan.yaml")
			if !regexp.MustCompile(`different .*\b1234\b`).MatchString(report) || !regexp.MustCompile(`extra .*\b2001\b`).MatchString(report) {
				t.Errorf("verify printed\n%s", report)
			}
		})
	}
}

func TestSakilaFollowsItsSource(t *testing.T) {
	t.Parallel()
	database := testenv.MySQL(t)
	testenv.Sakila(t, database)
	p, plan, schemaName := discoverProject(t, database)
	p.write("plan.yaml", strings.ReplaceAll(plan, "# cursor: last_update", "cursor: last_update"))
	tables := strings.Fields(`actor address category city country customer film film_actor film_category film_text
		inventory language payment rental staff store`)
	compare := func() {
		t.Helper()
		reads := make([]testenv.Read, len(tables))
		for i, table := range tables {
			reads[i].Table = p.table(schemaName + "." + table)
		}
		for i, got := range testenv.DeltaReads(t, reads...) {
			sameLines(t, tables[i], lines(got), mysqlLines(t, database, tables[i]))
		}
	}
	p.run()
	compare()

	testenv.Exec(t, database,
		"INSERT INTO actor (first_name, last_name) VALUES ('ZOË', 'NEW')",
		"UPDATE film SET title = 'RENAMED', special_features = NULL WHERE film_id = 7",
		"UPDATE payment SET amount = amount + 1 WHERE customer_id = 3",
		"INSERT INTO rental (rental_date, inventory_id, customer_id, staff_id) VALUES (now(), 1, 1, 1)")
	p.run()
	compare()

	incremental := slices.DeleteFunc(slices.Clone(tables), func(table string) bool { return table == "film_text" })
	files := func() (names []string) {
		for _, table := range incremental {
			for _, name := range p.files(schemaName + "." + table) {
				names = append(names, table+"/"+name)
			}
		}
		return names
	}
	before := files()
	p.run()
	sameLines(t, "files after a run with no change", files(), before)
}

// mysqlLines returns a table's rows as the server prints them, spelled like [lines].
func mysqlLines(t *testing.T, database, table string) []string {
	t.Helper()
	db := testenv.DB(t, database)
	db.SetMaxOpenConns(1)
	_, err := db.Exec("SET time_zone = '+00:00'")
	check(t, err)
	rows, err := db.Query("SELECT * FROM " + table)
	check(t, err)
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	check(t, err)

	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	all := [][]string{nil}
	for rows.Next() {
		check(t, rows.Scan(targets...))
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = spellMySQL(value, columns[i].DatabaseTypeName())
		}
		all = append(all, row)
	}
	check(t, rows.Err())
	return lines(all)
}

func spellMySQL(value sql.NullString, typeName string) string {
	switch {
	case !value.Valid:
		return "NULL"
	case typeName == "TIMESTAMP":
		return value.String + "Z"
	case strings.HasSuffix(typeName, "BLOB"), typeName == "GEOMETRY":
		return hex.EncodeToString([]byte(value.String))
	default:
		return value.String
	}
}

func TestDatabaseFaultsLeaveTheLastVersion(t *testing.T) {
	t.Parallel()
	database := testenv.MySQL(t)
	testenv.Exec(t, database, "CREATE TABLE orders (id INT PRIMARY KEY, status TEXT)", "INSERT INTO orders VALUES (1, 'open')")
	plan := func(database, keys string) string {
		return "lake: lake\nsources:\n  shop: " + database + "\nschemas: {sales: {tables: {orders: {source: shop, " + keys + "}}}}"
	}
	p := newProject(t, plan(database, "table: orders"))
	p.run()
	testenv.Exec(t, database, "UPDATE orders SET status = 'paid'")

	wrong, err := url.Parse(database)
	check(t, err)
	wrong.User = url.UserPassword(wrong.User.Username(), "hunter2")
	for cause, text := range map[string]string{
		"Access denied": plan(wrong.String(), "table: orders"),
		"ordres":        plan(database, "table: ordres"),
		"order_id":      plan(database, "table: orders, key: order_id"),
		"close_day":     plan(database, "table: orders, pre_sql: 'CALL close_day()'"),
	} {
		p.write("plan.yaml", text)
		stdout, stderr := p.expect(1, "run", "plan.yaml")
		if !regexp.MustCompile(`sales\.orders: .*`+cause).MatchString(stderr) || strings.Contains(stdout+stderr, "hunter2") {
			t.Errorf("want the table, %s and no password:\n%s%s", cause, stdout, stderr)
		}
	}
	sameLines(t, "orders", lines(testenv.DeltaRows(t, p.table("sales.orders"), "")), []string{"1,open"})
}
