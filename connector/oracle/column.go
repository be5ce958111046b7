package oracle

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"

	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/schema"
)

// Columns goes by the types on the wire, which is all that go-ora reports. Where
// several of Oracle's types share one, the server tells them apart: it accepts
// only the expression that fits the column.
func (d dialect) Columns(ctx context.Context, conn *sql.Conn, query sqldb.Statement) ([]sqldb.Column, error) {
	var choices [][]sqldb.Column
	columns, err := sqldb.Describe(ctx, conn, query, func(ct *sql.ColumnType) sqldb.Column {
		choices = append(choices, d.readings(ct))
		return sqldb.Column{}
	})
	if err != nil {
		return nil, err
	}
	for i, described := range columns {
		if columns[i], err = d.choose(ctx, conn, query, described.Name, choices[i]); err != nil {
			return nil, fmt.Errorf("column %q: %w", described.Name, err)
		}
	}
	return columns, nil
}

// choose returns the first reading of a column that the server accepts.
func (d dialect) choose(ctx context.Context, conn *sql.Conn, query sqldb.Statement, name string, readings []sqldb.Column) (sqldb.Column, error) {
	for _, c := range readings {
		if c.Name = name; len(readings) == 1 || c.Select == nil {
			return c, nil
		}
		_, err := sqldb.QueryText(ctx, conn, "SELECT "+c.Select("q."+d.Quote(name))+" FROM ("+query.SQL+") q", query.Args...)
		if !refused(err) {
			return c, err
		}
	}
	return sqldb.Column{}, errUnreadable
}

// readings returns what a column may be, given go-ora's name for its wire type.
func (d dialect) readings(ct *sql.ColumnType) []sqldb.Column {
	one := func(c sqldb.Column) []sqldb.Column { return []sqldb.Column{c} }
	switch ct.DatabaseTypeName() {
	case "NUMBER":
		precision, scale, _ := ct.DecimalSize()
		return one(number(int(precision), int(int8(scale)))) // a signed byte, reported without its sign
	case "IBFloat": // go-ora binds floats as NUMBER, which has neither their range nor NaN
		return one(sqldb.Column{Native: "BINARY_FLOAT", Type: schema.Float, Unordered: true})
	case "IBDouble":
		return one(sqldb.Column{Native: "BINARY_DOUBLE", Type: schema.Double, Unordered: true})
	case "TNSType(252)":
		return one(sqldb.Column{Native: "BOOLEAN", Type: schema.Boolean, Unordered: true})
	case "NCHAR":
		return one(sqldb.Column{Native: "VARCHAR2", Type: schema.String})
	case "CHAR":
		length, _ := ct.Length()
		return one(padded(max(length, 1)))
	case "ROWID":
		return one(sqldb.Column{Native: "ROWID", Type: schema.String})
	case "UROWID":
		return one(sqldb.Column{Native: "UROWID", Type: schema.String, Unordered: true})
	case "RAW":
		return one(sqldb.Column{Native: "RAW", Type: schema.Binary})
	case "DATE":
		return one(date())
	case "TimeStampDTY", "TIMESTAMP":
		return one(timestamp())
	case "TimeStampTZ_DTY", "TimeStampTZ", "TimeStampLTZ_DTY", "TimeStampeLTZ":
		return one(instant())
	case "IntervalYM_DTY", "IntervalYM", "IntervalDS_DTY", "IntervalDS":
		return one(interval())
	}
	return d.largeReadings(ct.DatabaseTypeName())
}

func number(precision, scale int) sqldb.Column {
	// go-ora gives this scale to a bare NUMBER and to FLOAT. NUMBER(p,-1) looks the same.
	const unsized = -1
	const intDigits, longDigits = 9, 18
	c := sqldb.Column{Native: "NUMBER", Type: sqldb.DecimalType(cmp.Or(precision, schema.MaxPrecision), scale), Loose: true}
	switch digits, places, decimal := c.Type.Digits(); {
	case scale == unsized:
		c.Type = sqldb.UnsizedDecimal
	case !decimal:
		c.Unordered = true // the text has another order than the numbers
	case places == 0 && digits <= intDigits:
		c.Type, c.Loose = schema.Int, false
	case places == 0 && digits <= longDigits:
		c.Type, c.Loose = schema.Long, false
	}
	return c
}

// padded is a CHAR or NCHAR, which the lake gets without its padding.
func padded(length int64) sqldb.Column {
	return sqldb.Column{
		Native: "CHAR", Type: schema.String,
		Append: func(f *sqldb.Field, value driver.Value) error {
			if text, ok := value.(string); ok {
				f.AppendString(strings.TrimRight(text, " "))
				return nil
			}
			return f.AppendValue(value)
		},
		// Only another CHAR is compared with its padding. The space keeps a blank
		// value from being NULL.
		Compare: func(c, op string, value func(schema.Type) string) string {
			return fmt.Sprintf("%s %s CAST(%s || ' ' AS CHAR(%d CHAR))", c, op, value(schema.String), length)
		},
	}
}
