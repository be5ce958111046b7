package spark

import (
	"context"
	"fmt"
	"strings"
)

// Exec runs statements of any kind in turn, such as those of package metastore.
// Unlike a script, they reach the cluster's catalog and its files.
func (e *Engine) Exec(ctx context.Context, statements ...string) error {
	session, err := e.open(ctx, map[string]string{"spark.sql.runSQLOnFiles": "true"})
	if err != nil {
		return err
	}
	defer session.Close()
	for _, statement := range statements {
		if err := session.Exec(ctx, statement); err != nil {
			head, _, _ := strings.Cut(statement, "\n")
			return fmt.Errorf("%.120s: %w", head, err)
		}
	}
	return nil
}
