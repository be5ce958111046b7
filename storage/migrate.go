package storage

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/pressly/goose/v3"
)

// Each migration must be safe to run again, since MySQL cannot roll one back.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrate brings the catalog's tables up to date. Processes that start at once
// can trip over each other here, so it tries a few times.
func (c *Catalog) migrate(ctx context.Context) error {
	migrations, err := c.migrations()
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(c.dialect.Goose, c.db, nil,
		goose.WithGoMigrations(migrations...),
		goose.WithTableName("lakelift_migrations"),
		goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	known := int64(len(migrations))
	version, err := backoff.Retry(ctx, func() (int64, error) {
		version, err := provider.GetDBVersion(ctx)
		if err != nil || version >= known {
			return version, err
		}
		_, err = provider.Up(ctx)
		return known, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(200*time.Millisecond)), backoff.WithMaxTries(10))
	if err == nil && version > known {
		return fmt.Errorf("%w: the catalog is at migration %d, and this release knows %d; upgrade Lakelift", ErrForeign, version, known)
	}
	return err
}

func (c *Catalog) migrations() ([]*goose.Migration, error) {
	entries, err := migrationFiles.ReadDir("migrations")
	if err != nil {
		return nil, err
	}
	var migrations []*goose.Migration
	for i, entry := range entries {
		script, err := migrationFiles.ReadFile("migrations/" + entry.Name())
		if err != nil {
			return nil, err
		}
		up := &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			for statement := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(string(script)), ";"), ";") {
				if _, err := tx.ExecContext(ctx, c.dialect.Render(statement)); err != nil {
					return err
				}
			}
			return nil
		}}
		migrations = append(migrations, goose.NewGoMigration(int64(i+1), up, nil))
	}
	return migrations, nil
}
