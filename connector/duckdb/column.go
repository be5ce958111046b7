//go:build cgo

package duckdb

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/sqltoken"
)

// resultColumn is a column that a statement yields.
type resultColumn struct {
	field arrow.Field

	// sql computes the column, in its lake type, from the statement's rows.
	sql string
}

type resultColumns []resultColumn

func describeColumns(ctx context.Context, db *database, stmt *statement) (resultColumns, error) {
	rows, err := db.conn.QueryContext(ctx, "DESCRIBE ("+stmt.sql+"\n)")
	if err != nil {
		return nil, stmt.script.explain(ctx, err)
	}
	defer rows.Close()
	var columns resultColumns
	seen := make(map[string]string)
	for rows.Next() {
		var (
			name, typeName string
			ignored        any
		)
		if err := rows.Scan(&name, &typeName, &ignored, &ignored, &ignored, &ignored); err != nil {
			return nil, cause(ctx, err)
		}
		column, err := newResultColumn(name, stmt.spelling.Replace(name), parseType(typeName))
		if err != nil {
			return nil, err
		}
		key := strings.ToLower(column.field.Name)
		if other, ok := seen[key]; ok {
			return nil, fmt.Errorf("the columns %q and %q have one name, letter case aside; rename one with AS", other, column.field.Name)
		}
		seen[key] = column.field.Name
		columns = append(columns, column)
	}
	return columns, cause(ctx, rows.Err())
}

// newResultColumn converts the statement's column of the name inner.
func newResultColumn(inner, name string, t duckType) (resultColumn, error) {
	dt, err := laketype.Canonical(t.lakeType())
	if err != nil {
		return resultColumn{}, fmt.Errorf("column %q: %w", name, err)
	}
	target, err := sqlType(dt)
	if err != nil {
		return resultColumn{}, fmt.Errorf("column %q: %w", name, err)
	}
	value := "script." + sqltoken.QuoteName(inner)
	sql := "CAST(" + value + " AS " + target + ")"
	if unfit := t.unfit(value, 0); unfit != "" {
		message := fmt.Sprintf("column %q holds a date or time that is infinite, or finer than a microsecond; "+
			"the lake has no such value, so replace or cast it: ", name)
		sql = fmt.Sprintf("CASE WHEN %s THEN error(%s || %s::VARCHAR) ELSE %s END", unfit, sqltoken.QuoteText(message), value, sql)
	}
	return resultColumn{laketype.Field(name, dt), sql + " AS " + sqltoken.QuoteName(name)}, nil
}

func (c resultColumns) schema() *arrow.Schema {
	fields := make([]arrow.Field, len(c))
	for i, column := range c {
		fields[i] = column.field
	}
	return arrow.NewSchema(fields, nil)
}

// query returns the SQL that yields the statement's rows in lake types. The
// script starts on its first line, so that errors give the script's own lines.
func (c resultColumns) query(stmt *statement) string {
	items := make([]string, len(c))
	for i, column := range c {
		items[i] = column.sql
	}
	return "FROM (" + stmt.sql + "\n) script SELECT " + strings.Join(items, ", ")
}
