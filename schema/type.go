package schema

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Type names a scalar column type of the lake.
type Type string

// The scalar types. [Decimal] makes the others.
const (
	Boolean Type = "boolean"
	Byte    Type = "byte"  // 8-bit integer
	Short   Type = "short" // 16-bit integer
	Int     Type = "int"   // 32-bit integer
	Long    Type = "long"  // 64-bit integer
	Float   Type = "float"
	Double  Type = "double"
	String  Type = "string"
	Binary  Type = "binary"
	Date    Type = "date"
	// Timestamp is an instant, in microseconds.
	Timestamp Type = "timestamp"
	// TimestampNTZ is a date and a time of day with no zone, in microseconds.
	TimestampNTZ Type = "timestamp_ntz"
)

// MaxPrecision is the most digits that a decimal holds.
const MaxPrecision = 38

// Decimal is the type of exact numbers with precision digits, scale of them
// after the point.
func Decimal(precision, scale int) Type {
	return Type(fmt.Sprintf("decimal(%d,%d)", precision, scale))
}

var decimalPattern = regexp.MustCompile(`^(?:decimal|numeric)\((\d{1,3})(?:,(\d{1,3}))?\)$`)

// Digits returns the precision and scale of a decimal type.
func (t Type) Digits() (precision, scale int, ok bool) {
	m := decimalPattern.FindStringSubmatch(string(t))
	if m == nil {
		return 0, 0, false
	}
	precision, _ = strconv.Atoi(m[1])
	scale, _ = strconv.Atoi(m[2]) // zero when left out
	return precision, scale, true
}

// Canonical returns the type's own spelling, given that or a usual SQL name
// such as BIGINT, in any letter case.
func (t Type) Canonical() (Type, error) {
	name := Type(strings.ToLower(strings.ReplaceAll(string(t), " ", "")))
	switch name {
	case Boolean, Byte, Short, Int, Long, Float, Double, String, Binary, Date, Timestamp, TimestampNTZ:
		return name, nil
	case "bool":
		return Boolean, nil
	case "tinyint":
		return Byte, nil
	case "smallint", "int16":
		return Short, nil
	case "integer", "int32":
		return Int, nil
	case "bigint", "int64":
		return Long, nil
	case "text", "varchar":
		return String, nil
	case "datetime":
		return TimestampNTZ, nil
	}
	precision, scale, ok := name.Digits()
	if !ok {
		return "", fmt.Errorf("unknown type %q; use boolean, byte, short, int, long, float, double, "+
			"decimal(precision,scale), string, binary, date, timestamp or timestamp_ntz", string(t))
	}
	if precision < 1 || precision > MaxPrecision || scale > precision {
		return "", fmt.Errorf("type %q: a decimal has 1 to %d digits, and no greater scale; use string for more", string(t), MaxPrecision)
	}
	return Decimal(precision, scale), nil
}
