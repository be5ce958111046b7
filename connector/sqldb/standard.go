package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/lakelift/lakelift/schema"
)

// Standard is the [Dialect] of standard SQL, with ? for parameters.
type Standard struct{}

// Quote puts name in double quotes.
func (Standard) Quote(name string) string {
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// Parameter returns a question mark.
func (Standard) Parameter(int, schema.Type) string { return "?" }

// Nth uses OFFSET and FETCH.
func (Standard) Nth(query string, skip int64) string {
	return fmt.Sprintf("%s OFFSET %d ROWS FETCH NEXT 1 ROWS ONLY", query, skip)
}

// Syntax returns the zero Syntax.
func (Standard) Syntax() Syntax { return Syntax{} }

// Columns goes by the Go types that the driver announces. Any other column is
// a string.
func (Standard) Columns(ctx context.Context, conn *sql.Conn, query Statement) ([]Column, error) {
	return Describe(ctx, conn, query, func(ct *sql.ColumnType) Column {
		return Column{Type: standardType(ct)}
	})
}

func standardType(ct *sql.ColumnType) schema.Type {
	switch ct.ScanType() {
	case reflect.TypeFor[bool](), reflect.TypeFor[sql.NullBool]():
		return schema.Boolean
	case reflect.TypeFor[int](), reflect.TypeFor[int8](), reflect.TypeFor[int16](), reflect.TypeFor[int32](), reflect.TypeFor[int64](),
		reflect.TypeFor[sql.NullInt16](), reflect.TypeFor[sql.NullInt32](), reflect.TypeFor[sql.NullInt64]():
		return schema.Long
	case reflect.TypeFor[time.Time](), reflect.TypeFor[sql.NullTime]():
		return schema.Timestamp
	case reflect.TypeFor[[]byte]():
		return schema.Binary
	}
	if name := strings.ToUpper(ct.DatabaseTypeName()); name == "DECIMAL" || name == "NUMERIC" {
		if precision, scale, ok := ct.DecimalSize(); ok {
			return DecimalType(int(precision), int(scale))
		}
	}
	switch ct.ScanType() {
	case reflect.TypeFor[float32](), reflect.TypeFor[float64](), reflect.TypeFor[sql.NullFloat64]():
		return schema.Double
	}
	return schema.String
}

// Describe implements [Dialect.Columns] for a dialect that can tell each
// column from what database/sql knows of it. It fills in Name and Native.
func Describe(ctx context.Context, conn *sql.Conn, query Statement, column func(*sql.ColumnType) Column) ([]Column, error) {
	rows, err := conn.QueryContext(ctx, query.SQL, query.Args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	columns := make([]Column, len(types))
	for i, ct := range types {
		columns[i] = column(ct)
		columns[i].Name, columns[i].Native = ct.Name(), ct.DatabaseTypeName()
	}
	return columns, rows.Err()
}

// QueryText returns the result of a small query, such as one on the server's
// catalog, as text. NULL is empty.
func QueryText(ctx context.Context, conn *sql.Conn, query string, args ...any) ([][]string, error) {
	rows, err := conn.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells := make([]sql.NullString, len(names))
	dest := make([]any, len(names))
	for i := range cells {
		dest[i] = &cells[i]
	}
	var result [][]string
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = cell.String
		}
		result = append(result, row)
	}
	return result, rows.Err()
}
