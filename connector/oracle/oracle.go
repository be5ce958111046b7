// Package oracle loads datasets from Oracle Database 12.2 and later, through
// the pure Go driver go-ora.
//
// [Open] takes a URL and [Wrap] a host's pool. A dataset names a Table or gives a
// Query. With a Cursor, later loads read only what has changed. [sqldb.Options]
// holds the settings that all databases share.
package oracle

import (
	"database/sql"
	"fmt"

	"github.com/lakelift/lakelift/connector/sqldb"
)

// Open returns the database at a URL such as oracle://app:secret@db:1521/service.
// It does not connect yet. The URL takes go-ora's parameters, with underscores
// for spaces, and ssl_ca, a PEM file of the authorities to trust.
func Open(url string, options ...sqldb.Options) (*sqldb.Source, error) {
	server, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("oracle: %w", err)
	}
	return sqldb.New(sql.OpenDB(server), newDialect(), options...)
}

// Wrap returns the database behind a host's pool of go-ora connections. The
// source never closes the pool, and closes each connection that it took instead
// of handing it back.
//
// Make the pool with sql.OpenDB(go_ora.NewConnector(url)). Pools from sql.Open
// share one character set across the process, whichever servers they reach.
func Wrap(db *sql.DB, options ...sqldb.Options) (*sqldb.Source, error) {
	return sqldb.Wrap(db, newDialect(), options...)
}
