package oracle

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"strings"

	"github.com/sijms/go-ora/v2/configurations"

	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/schema"
)

type dialect struct {
	sqldb.Standard

	// emptyLOB is sent in place of an empty LOB, which go-ora takes for NULL.
	// It is random, so that no stored value equals it.
	emptyLOB string
}

var _ interface {
	sqldb.Dialect
	sqldb.Preparer
	sqldb.Cataloger
	sqldb.Snapshotter
	sqldb.Clock
	sqldb.TransactionWatcher
	sqldb.Classifier
	sqldb.Scanner
	sqldb.TemporaryFinder
	sqldb.Lister
} = dialect{}

func newDialect() dialect { return dialect{emptyLOB: rand.Text()} }

// Parameter has the server parse times and decimals, in formats that no setting
// of the session changes. go-ora would bind any time as a zoned one.
func (dialect) Parameter(n int, t schema.Type) string {
	switch precision, scale, decimal := t.Digits(); {
	case t == schema.Date:
		return fmt.Sprintf("TO_DATE(:%d, 'YYYY-MM-DD')", n)
	case t == schema.TimestampNTZ:
		return fmt.Sprintf("TO_TIMESTAMP(:%d, '%s')", n, timestampFormat)
	case t == schema.Timestamp:
		return fmt.Sprintf("FROM_TZ(TO_TIMESTAMP(:%d, '%s'), '+00:00')", n, timestampFormat)
	case decimal: // with room for a zero at either end
		return fmt.Sprintf("TO_NUMBER(:%d, '%s.%s')", n, strings.Repeat("9", precision-scale+1), strings.Repeat("9", scale+1))
	}
	return fmt.Sprintf(":%d", n)
}

func (dialect) Syntax() sqldb.Syntax {
	return sqldb.Syntax{BracketQuotes: true, Trim: tidy}
}

// Prepare replaces the session's zone, which go-ora takes from the host, and
// makes ORDER BY agree with comparisons and indexes.
func (dialect) Prepare(ctx context.Context, conn *sql.Conn) error {
	err := conn.Raw(func(driverConn any) error {
		if config := driverConfig(driverConn); config != nil {
			config.Lob = configurations.INLINE // a locator costs a round trip for each value
		}
		return nil
	})
	if err != nil {
		return err
	}
	return exec(ctx, conn, "ALTER SESSION SET TIME_ZONE = '+00:00' NLS_CALENDAR = 'GREGORIAN' NLS_SORT = BINARY NLS_COMP = BINARY NLS_NUMERIC_CHARACTERS = '.,'")
}

func exec(ctx context.Context, conn *sql.Conn, statement string) error {
	_, err := conn.ExecContext(ctx, statement)
	return err
}
