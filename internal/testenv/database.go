package testenv

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// cleanupTimeout bounds the removal of a database or a bucket.
const cleanupTimeout = time.Minute

// MySQL returns an administrator's URL of an empty MySQL database, which is
// dropped when the test ends.
func MySQL(t testing.TB) string {
	t.Helper()
	return freshDatabase(t, "LAKELIFT_TEST_MYSQL", "DROP DATABASE %s")
}

// MariaDB is [MySQL] on a MariaDB server. Its URL starts with mysql:// too.
func MariaDB(t testing.TB) string {
	t.Helper()
	return freshDatabase(t, "LAKELIFT_TEST_MARIADB", "DROP DATABASE %s")
}

// Postgres is [MySQL] on a PostgreSQL server.
func Postgres(t testing.TB) string {
	t.Helper()
	return freshDatabase(t, "LAKELIFT_TEST_POSTGRES", "DROP DATABASE %s WITH (FORCE)")
}

// Oracle returns the URL in LAKELIFT_TEST_ORACLE. Without one the test is
// always skipped, since no script can install that server.
func Oracle(t testing.TB) string {
	t.Helper()
	server := os.Getenv("LAKELIFT_TEST_ORACLE")
	if server == "" {
		t.Skip("LAKELIFT_TEST_ORACLE is not set")
	}
	return server
}

// CertificateAuthority returns the path of the PEM file that signed the
// database servers' certificate, which is for localhost and 127.0.0.1.
func CertificateAuthority(t testing.TB) string {
	t.Helper()
	return variable(t, "LAKELIFT_TEST_TLS_CA")
}

func freshDatabase(t testing.TB, serverVariable, drop string) string {
	t.Helper()
	server, name := variable(t, serverVariable), freshName()
	Exec(t, server, "CREATE DATABASE "+name)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
		defer cancel()
		execute(ctx, t, server, fmt.Sprintf(drop, name))
	})
	u := parseURL(t, server)
	u.Path = "/" + name
	return u.String()
}

// DB opens a mysql://, mariadb:// or postgres:// URL until the test ends.
// Sessions are in the server's own time zone, which is not UTC.
func DB(t testing.TB, url string) *sql.DB {
	t.Helper()
	db := open(t, url)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Exec runs statements in order on one new connection. Each may be a script
// of several.
func Exec(t testing.TB, url string, statements ...string) {
	t.Helper()
	// The test's context has ended by the time that its cleanups run.
	execute(context.WithoutCancel(t.Context()), t, url, statements...)
}

func execute(ctx context.Context, t testing.TB, url string, statements ...string) {
	t.Helper()
	db := open(t, url)
	defer db.Close()
	conn, err := db.Conn(ctx)
	check(t, err)
	defer conn.Close()
	for _, statement := range statements {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			t.Fatalf("%.300s: %v", statement, err)
		}
	}
}

func open(t testing.TB, rawURL string) *sql.DB {
	t.Helper()
	if isPostgres(rawURL) {
		config, err := pgx.ParseConfig(rawURL)
		check(t, err)
		return stdlib.OpenDB(*config)
	}
	u := parseURL(t, rawURL)
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName = "tcp", u.Host, strings.TrimPrefix(u.Path, "/")
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	config.MultiStatements = true
	connector, err := mysql.NewConnector(config)
	check(t, err)
	return sql.OpenDB(connector)
}

func isPostgres(url string) bool { return strings.HasPrefix(url, "postgres") }

func parseURL(t testing.TB, rawURL string) *url.URL {
	t.Helper()
	u, err := url.Parse(rawURL)
	check(t, err)
	return u
}
