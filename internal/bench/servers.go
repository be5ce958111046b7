package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// script runs .ci/servers, on servers of the benchmark's own whose caches hold
// the whole table.
func (b *bench) script(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(b.root, ".ci", "servers"), args...)
	cmd.Env = append(os.Environ(),
		"LAKELIFT_SERVERS="+filepath.Join(b.dir, "servers"), "LAKELIFT_SERVERS_PORT=23380", "LAKELIFT_SERVERS_CACHE=2048")
	out, _, err := execute(cmd)
	return strings.TrimSpace(string(out)), err
}

// tool installs a conda-forge tool if need be, and returns its programs' folder.
func (b *bench) tool(ctx context.Context, name string) (string, error) {
	if _, err := b.script(ctx, "install", name); err != nil {
		return "", err
	}
	return b.script(ctx, "bin", name)
}

// server is a database that tables are loaded from.
type server struct {
	name, title string

	// fill creates a table from a CSV file.
	fill func(ctx context.Context, u *url.URL, t table, file string) error

	open func(u *url.URL) (*sql.DB, error)

	// orUpdate ends an INSERT that is to replace the rows of its keys.
	orUpdate func(t table) string

	// plaintext is the URL parameter that turns TLS off for Lakelift, and
	// peerPlaintext for ConnectorX. Neither side pays for encryption.
	plaintext, peerPlaintext string
}

var (
	mysqlServer    = server{"mysql", "MySQL", fillMySQL, openMySQL, onDuplicateKey, "tls=false", ""}
	postgresServer = server{"postgres", "PostgreSQL", fillPostgres, openPostgres, onConflict, "sslmode=disable", "sslmode=disable"}
)

// serve starts a server that holds a table, and returns its database's URL.
// The server is stopped when the work is done.
func (b *bench) serve(ctx context.Context, s server, t table, file string) (*url.URL, error) {
	log.Printf("loading %s into %s", t.name, s.title)
	address, err := b.start(ctx, s.name)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	return u, s.fill(ctx, u, t, file)
}

func createTable(t table) string {
	definitions := make([]string, len(t.columns))
	for i, c := range t.columns {
		definitions[i] = c.Name + " " + c.Type
	}
	return fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", t.name, strings.Join(definitions, ", "), t.columns[0].Name)
}

func onDuplicateKey(t table) string { return " AS excluded ON DUPLICATE KEY UPDATE " + takeExcluded(t) }

func onConflict(t table) string { return " ON CONFLICT (id) DO UPDATE SET " + takeExcluded(t) }

func takeExcluded(t table) string {
	var assignments []string
	for _, c := range t.columns[1:] {
		assignments = append(assignments, c.Name+" = excluded."+c.Name)
	}
	return strings.Join(assignments, ", ")
}

func openPostgres(u *url.URL) (*sql.DB, error) {
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		return nil, err
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	return stdlib.OpenDB(*config), nil
}

func openMySQL(u *url.URL) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.DBName = "tcp", u.Host, u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	config.MultiStatements, config.AllowAllFiles = true, true
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// fillMySQL puts the table into a new database, and sets u's path to that.
func fillMySQL(ctx context.Context, u *url.URL, t table, file string) error {
	db, err := openMySQL(u)
	if err != nil {
		return err
	}
	defer db.Close()

	var fields, assignments []string
	for _, c := range t.columns {
		fields = append(fields, "@"+c.Name)
		assignments = append(assignments, fmt.Sprintf("%s = NULLIF(@%[1]s, '')", c.Name))
	}
	u.Path = "/bench"
	_, err = db.ExecContext(ctx, fmt.Sprintf(`
		SET GLOBAL local_infile = ON; SET sql_log_bin = OFF; CREATE DATABASE bench; USE bench; %s;
		LOAD DATA LOCAL INFILE '%s' INTO TABLE %s FIELDS TERMINATED BY ',' IGNORE 1 LINES (%s) SET %s;
		ANALYZE TABLE %[3]s; FLUSH TABLES %[3]s FOR EXPORT; UNLOCK TABLES`,
		strings.ReplaceAll(createTable(t), timestamp, "DATETIME(6)"),
		strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(file), t.name, strings.Join(fields, ", "), strings.Join(assignments, ", ")))
	return err
}

func fillPostgres(ctx context.Context, u *url.URL, t table, file string) error {
	conn, err := pgx.Connect(ctx, u.String())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	rows, err := os.Open(file)
	if err != nil {
		return err
	}
	defer rows.Close()
	if _, err := conn.Exec(ctx, createTable(t)); err != nil {
		return err
	}
	if _, err := conn.PgConn().CopyFrom(ctx, rows, "COPY "+t.name+" FROM STDIN (FORMAT csv, HEADER)"); err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "VACUUM (FREEZE, ANALYZE) "+t.name)
	return err
}
