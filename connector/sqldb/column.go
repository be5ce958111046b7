package sqldb

import (
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"github.com/lakelift/lakelift/schema"
)

// Column is a column of a result, and how to read it exactly. Only Name and
// Type are required. The functions are given the column as SQL.
type Column struct {
	Name string

	// Type is the column's type in the lake, unless the plan overrides it.
	Type schema.Type

	// Element, if set, makes the column a list of that type, which only a
	// [Scanner] can read. Type is then String, and is what the column stays as a
	// part of the key, or when the plan gives it a type.
	Element schema.Type

	// Native is the server's name or number for the type.
	Native string

	// NotNull says that the column is known to hold no NULL.
	NotNull bool

	// Loose says that the server allows values that Type cannot hold, such as
	// a date with no month or a number of any length. When the plan makes such
	// a column a string, or such a decimal another kind of number, it is read
	// straight into that type.
	Loose bool

	// Unordered says that the column cannot be compared with a bound value,
	// so that it is neither a cursor nor a chunk's bound.
	Unordered bool

	// Select returns the expression that is read in the column's place.
	Select func(column string) string

	// Append takes the place of [Field.AppendValue] for values but NULL.
	Append func(field *Field, value driver.Value) error

	// Compare returns the condition "column op value", where op is one of <,
	// <=, =, >= and >. Each call of value binds the value once more, as a
	// [Dialect.Parameter] of that type; call it in the order of the text.
	Compare func(column, op string, value func(schema.Type) string) string

	// IsNull returns a condition that is true where the lake gets NULL, and
	// false elsewhere.
	IsNull func(column string) string
}

// UnsizedDecimal is the type of a number that declares no digits. Its column
// is Loose.
const UnsizedDecimal schema.Type = "decimal(38,18)"

// DecimalType returns the type that holds a SQL number of the given digits: a
// decimal, or a string if it is too wide. The scale may be negative, or
// greater than the precision.
func DecimalType(precision, scale int) schema.Type {
	if scale < 0 {
		precision, scale = precision-scale, 0
	}
	if precision = max(precision, scale, 1); precision > schema.MaxPrecision {
		return schema.String
	}
	return schema.Decimal(precision, scale)
}

// findColumn prefers the exact name, and then takes any letter case.
func findColumn(columns []Column, name string) (Column, bool) {
	i := slices.IndexFunc(columns, func(c Column) bool { return c.Name == name })
	if i < 0 {
		i = slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
	}
	if i < 0 {
		return Column{}, false
	}
	return columns[i], true
}

// findColumns returns the named columns. role says what the plan wants them for.
func findColumns(columns []Column, names []string, role string) ([]Column, error) {
	found := make([]Column, len(names))
	for i, name := range names {
		var ok bool
		if found[i], ok = findColumn(columns, name); !ok {
			return nil, fmt.Errorf("%s column %q is not among the dataset's columns (%s)", role, name, strings.Join(columnNames(columns), ", "))
		}
	}
	return found, nil
}

func columnNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

func isInteger(t schema.Type) bool {
	return t == schema.Byte || t == schema.Short || t == schema.Int || t == schema.Long
}

func isDecimal(t schema.Type) bool {
	_, _, ok := t.Digits()
	return ok
}

func isFloat(t schema.Type) bool { return t == schema.Float || t == schema.Double }

func isNumber(t schema.Type) bool { return isInteger(t) || isFloat(t) || isDecimal(t) }

func isTemporal(t schema.Type) bool {
	return t == schema.Date || t == schema.Timestamp || t == schema.TimestampNTZ
}
