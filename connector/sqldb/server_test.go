package sqldb_test

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"slices"
	"strings"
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

// database is an empty database on one of the real servers.
type database struct {
	t   *testing.T
	url string
}

// onEachServer runs a test on MySQL, MariaDB and PostgreSQL.
func onEachServer(t *testing.T, test func(t *testing.T, db database)) {
	t.Parallel()
	for name, fresh := range map[string]func(testing.TB) string{"mysql": testenv.MySQL, "mariadb": testenv.MariaDB, "postgres": testenv.Postgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, database{t, fresh(t)})
		})
	}
}

func (db database) isPostgres() bool { return strings.HasPrefix(db.url, "postgres") }

// either picks the text for MySQL and MariaDB, or for PostgreSQL.
func (db database) either(mysql, postgres string) string {
	if db.isPostgres() {
		return postgres
	}
	return mysql
}

// sql fills in what the servers spell differently.
func (db database) sql(text string) string {
	return strings.NewReplacer(
		"$local", db.either("DATETIME(6)", "timestamp"),
		"$instant", db.either("TIMESTAMP(6) NULL", "timestamptz"),
		"$now", db.either("NOW(6)", "now()"),
		"$serial", db.either("BIGINT AUTO_INCREMENT", "bigserial"),
	).Replace(text)
}

func (db database) exec(statements ...string) {
	db.t.Helper()
	for i, statement := range statements {
		statements[i] = db.sql(statement)
	}
	testenv.Exec(db.t, db.url, statements...)
}

// fill inserts n rows, each of which row spells.
func (db database) fill(table string, n int, row func(i int) string) {
	db.t.Helper()
	rows := make([]string, n)
	for i := range rows {
		rows[i] = "(" + row(i+1) + ")"
	}
	db.exec("INSERT INTO " + table + " VALUES " + strings.Join(rows, ","))
}

// begin runs a statement in a transaction, and leaves that open.
func (db database) begin(statement string) *sql.Tx {
	db.t.Helper()
	tx, err := testenv.DB(db.t, db.url).Begin()
	must(db.t, err)
	db.t.Cleanup(func() { _ = tx.Rollback() })
	_, err = tx.Exec(db.sql(statement))
	must(db.t, err)
	return tx
}

func (db database) number(query string) (n int) {
	db.t.Helper()
	pool := testenv.DB(db.t, db.url)
	defer pool.Close()
	must(db.t, pool.QueryRow(query).Scan(&n))
	return n
}

func (db database) source(options ...sqldb.Options) *sqldb.Source {
	db.t.Helper()
	open := mysql.Open
	if db.isPostgres() {
		open = postgres.Open
	}
	source, err := open(db.url, options...)
	must(db.t, err)
	db.t.Cleanup(func() { must(db.t, source.Close()) })
	return source
}

// asReader returns the database as an account sees it that may only SELECT,
// and whose password is pasted into the URL as it is.
func (db database) asReader() database {
	db.t.Helper()
	const password = "p@ss/w:rd?#% &ü"
	u, err := url.Parse(db.url)
	must(db.t, err)
	user, admin := "reader_"+strings.ToLower(rand.Text()[:12]), db.url
	if db.isPostgres() {
		db.exec(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO %[1]s", user, password))
	} else {
		db.exec(fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'; GRANT SELECT ON %s.* TO %[1]s", user, password, u.Path[1:]))
	}
	db.t.Cleanup(func() { testenv.Exec(db.t, admin, db.either("", "DROP OWNED BY "+user+"; ")+"DROP USER "+user) })
	db.url = fmt.Sprintf("%s://%s:%s@%s%s", u.Scheme, user, password, u.Host, u.Path)
	return db
}

func (db database) throughProxy() (database, *testenv.Cutter) {
	proxy := testenv.Proxy(db.t, db.url)
	return database{db.t, proxy.URL()}, proxy
}

func read(t *testing.T, source connector.Source, dataset schema.Dataset) connectortest.Result {
	t.Helper()
	return connectortest.Read(t, source, connector.Request{Dataset: dataset})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// column returns the ith value of each row, sorted as text.
func column(rows [][]string, i int) []string {
	values := make([]string, len(rows))
	for n, row := range rows {
		values[n] = row[i]
	}
	slices.Sort(values)
	return values
}

// expectIDs compares the rows' first values, in any order.
func expectIDs(t *testing.T, rows [][]string, want ...string) {
	t.Helper()
	slices.Sort(want)
	if got := column(rows, 0); !slices.Equal(got, want) {
		t.Errorf("got %.300s, want %.300s", fmt.Sprint(len(got), got), fmt.Sprint(len(want), want))
	}
}

func upTo(n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprint(i + 1)
	}
	return ids
}

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func expectFailure(t *testing.T, source connector.Source, req connector.Request, parts ...string) {
	t.Helper()
	_, err := connectortest.TryRead(t.Context(), t, source, req)
	expectError(t, err, parts...)
}

// eventually waits for something that the server does in its own time.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// sink calls a function for each batch.
type sink func(connector.Batch) error

func (s sink) Write(batch connector.Batch) error { return s(batch) }
func (sink) Count(string, int64)                 {}
func (sink) SetAside(connector.BadRecord) error  { return nil }

// start opens a session by hand, up to where its chunks can be read.
func start(t *testing.T, source connector.Source, dataset schema.Dataset) (connector.Session, []connector.Chunk) {
	t.Helper()
	session, err := source.Open(t.Context(), request(dataset))
	must(t, err)
	t.Cleanup(func() { must(t, session.Close()) })
	_, err = session.Describe(t.Context())
	must(t, err)
	chunks, err := session.Chunks(t.Context())
	must(t, err)
	return session, chunks
}

func request(dataset schema.Dataset) connector.Request {
	return connector.Request{
		Table: schema.Table{Datasets: []schema.Dataset{dataset}}, Dataset: dataset,
		State: connector.NewState(nil), Workers: 2, Note: func(string) {},
	}
}

func countRows(t *testing.T, session connector.Session, chunk connector.Chunk) (n int, err error) {
	err = session.Read(t.Context(), chunk, sink(func(b connector.Batch) error {
		n += int(b.Rows.NumRows())
		return nil
	}))
	return n, err
}
