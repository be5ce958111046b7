// Package postgres loads datasets from PostgreSQL.
package postgres

import (
	"cmp"
	"database/sql"
	"fmt"
	"net/url"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/internal/secret"
)

// Open returns the database at a URL such as postgres://app:secret@db:5432/shop.
// It does not connect yet. The URL takes libpq's parameters, such as sslmode
// and sslrootcert, and what it leaves out comes from the PG* variables and the
// password file.
func Open(url string, options ...sqldb.Options) (*sqldb.Source, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return sqldb.New(stdlib.OpenDB(*config), dialect{}, options...)
}

// Wrap returns the database behind a host's pool of pgx connections. The source
// never closes the pool, and closes each connection that it took instead of
// handing it back.
func Wrap(db *sql.DB, options ...sqldb.Options) (*sqldb.Source, error) {
	return sqldb.Wrap(db, dialect{}, options...)
}

func parseURL(text string) (*pgx.ConnConfig, error) {
	u, err := sqldb.ParseURL(text, "postgres", "postgresql")
	if err != nil {
		return nil, err
	}
	// pgx repeats the URL in its errors, so it never sees the password.
	query := u.Query()
	password, _ := u.User.Password()
	password = cmp.Or(password, query.Get("password"))
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	if query.Has("password") {
		query.Del("password")
		u.RawQuery = query.Encode()
	}
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		return nil, secret.Error(err, query.Get("sslpassword"))
	}
	config.Password = cmp.Or(password, config.Password)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 30*time.Second)
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // nothing runs often enough to cache
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "lakelift")
	return config, nil
}
