package oracle

import (
	"context"
	"database/sql/driver"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lakelift/lakelift/connector/sqldb"
)

const (
	// go-ora takes this number of rows for a request to choose. It then asks
	// for a few wide rows at a time, and for thousands of LOBs.
	driverFetchRows = 25

	fetchValues, minFetchRows, maxFetchRows = 64 << 10, 100, 5000
	largeFetchRows                          = 32
)

// fetchRows is how many rows one round trip brings, and go-ora holds at once.
func fetchRows(fields []sqldb.Field) int {
	if slices.ContainsFunc(fields, func(f sqldb.Field) bool { return f.Source.Native == large }) {
		return largeFetchRows
	}
	return min(max(fetchValues/len(fields), minFetchRows), maxFetchRows)
}

// Scan sizes the fetches for the columns, and can be cancelled in any of them.
func (dialect) Scan(ctx context.Context, driverConn any, query sqldb.Statement, rows *sqldb.Rows) error {
	result, err := execute(ctx, driverConn, query, fetchRows(rows.Fields))
	if err != nil {
		return explain(err)
	}
	stop := interruptOnDone(ctx, driverConn)
	err = copyRows(result, rows)
	stop()
	if ctx.Err() != nil {
		return ctx.Err() // an interrupted result may look complete
	}
	if closeErr := result.Close(); err == nil {
		err = closeErr
	}
	return explain(err)
}

func execute(ctx context.Context, driverConn any, query sqldb.Statement, fetch int) (driver.Rows, error) {
	querier, ok := driverConn.(driver.QueryerContext)
	if !ok {
		return nil, fmt.Errorf("the pool's connections are %T; open it with github.com/sijms/go-ora/v2", driverConn)
	}
	if config := driverConfig(driverConn); config != nil && config.PrefetchRows == driverFetchRows {
		config.PrefetchRows = fetch
		defer func() { config.PrefetchRows = driverFetchRows }()
	}
	args := make([]driver.NamedValue, len(query.Args))
	for i, arg := range query.Args {
		args[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return querier.QueryContext(ctx, fetchable(query.SQL), args)
}

func copyRows(result driver.Rows, rows *sqldb.Rows) error {
	values := make([]driver.Value, len(result.Columns()))
	if len(values) != len(rows.Fields) {
		return fmt.Errorf("the result has %d columns where %d were described", len(values), len(rows.Fields))
	}
	locators := make([]bool, len(values))
	if typed, ok := result.(driver.RowsColumnTypeDatabaseTypeName); ok {
		for i := range locators {
			locators[i] = strings.HasSuffix(typed.ColumnTypeDatabaseTypeName(i), "Locator")
		}
	}
	for {
		// Only io.EOF itself ends a result: a cut connection may wrap one.
		if err := result.Next(values); err == io.EOF { //nolint:errorlint // see above
			return nil
		} else if err != nil {
			return err
		}
		for i, value := range values {
			if err := appendValue(&rows.Fields[i], value, locators[i]); err != nil {
				rows.Refuse(i, err)
			}
		}
		if err := rows.End(); err != nil {
			return err
		}
	}
}

func appendValue(f *sqldb.Field, value driver.Value, locator bool) error {
	if locator {
		if err := checkWhole(value); err != nil {
			return err
		}
	}
	if value != nil && f.Source.Append != nil {
		return f.Source.Append(f, value)
	}
	return f.AppendValue(value)
}
