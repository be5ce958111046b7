// Package pgcatalog keeps a lake's catalog in PostgreSQL, for a lake that
// machines share.
package pgcatalog

import (
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/lakelift/lakelift/internal/dburl/pgurl"
	"github.com/lakelift/lakelift/internal/dialect"
	"github.com/lakelift/lakelift/storage"
)

// Open returns the catalog in the database at a URL such as
// postgres://lake:secret@db:5432/catalog, for [storage.WithCatalog]. The URL
// takes libpq's parameters. The database must exist. Its tables, all named
// lakelift_…, are made when the lake is opened, in the first schema of the
// search path, which serves one lake.
func Open(url string) (*storage.Catalog, error) {
	config, err := pgurl.Parse(url)
	if err != nil {
		return nil, fmt.Errorf("catalog: %w", err)
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	// Writers wait for a lock and must then see what its last holder did.
	config.RuntimeParams["default_transaction_isolation"] = "read committed"
	// A process that freezes in a transaction must not stop the others for long.
	config.RuntimeParams["idle_in_transaction_session_timeout"] = "30s"
	return storage.NewCatalog(stdlib.OpenDB(*config), dialect.PostgreSQL()), nil
}
