// Package laketype knows which Arrow types a lake holds, what they are called,
// and which of them holds the values of another.
//
// The lake types are bool, the signed integers, float32, float64, decimal128,
// utf8, binary, date32, [Timestamp], [TimestampNTZ], and structs, lists and
// maps of those. Every field is nullable, except for the keys of a map.
package laketype

import (
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/schema"
)

var (
	// Timestamp is an instant, in microseconds.
	Timestamp arrow.DataType = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}

	// TimestampNTZ is a date and a time of day with no zone, in microseconds.
	TimestampNTZ arrow.DataType = &arrow.TimestampType{Unit: arrow.Microsecond}
)

// plain pairs the names and types of the scalars, decimals aside.
var plain = []struct {
	name schema.Type
	dt   arrow.DataType
}{
	{schema.Boolean, arrow.FixedWidthTypes.Boolean},
	{schema.Byte, arrow.PrimitiveTypes.Int8},
	{schema.Short, arrow.PrimitiveTypes.Int16},
	{schema.Int, arrow.PrimitiveTypes.Int32},
	{schema.Long, arrow.PrimitiveTypes.Int64},
	{schema.Float, arrow.PrimitiveTypes.Float32},
	{schema.Double, arrow.PrimitiveTypes.Float64},
	{schema.String, arrow.BinaryTypes.String},
	{schema.Binary, arrow.BinaryTypes.Binary},
	{schema.Date, arrow.FixedWidthTypes.Date32},
	{schema.Timestamp, Timestamp},
	{schema.TimestampNTZ, TimestampNTZ},
}

// Of returns the lake type that t names, by its own spelling or an alias.
func Of(t schema.Type) (arrow.DataType, error) {
	name, err := t.Canonical()
	if err != nil {
		return nil, err
	}
	for _, p := range plain {
		if p.name == name {
			return p.dt, nil
		}
	}
	precision, scale, _ := name.Digits()
	return &arrow.Decimal128Type{Precision: int32(precision), Scale: int32(scale)}, nil
}

// Name spells a type for messages. The name of a scalar lake type is its
// [schema.Type], and a type that the lake lacks keeps Arrow's name.
func Name(dt arrow.DataType) string {
	switch t := dt.(type) {
	case *arrow.Decimal128Type:
		return string(schema.Decimal(int(t.Precision), int(t.Scale)))
	case *arrow.StructType:
		fields := make([]string, t.NumFields())
		for i, f := range t.Fields() {
			fields[i] = f.Name + ":" + Name(f.Type)
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	case *arrow.MapType:
		return "map<" + Name(t.KeyType()) + "," + Name(t.ItemType()) + ">"
	case *arrow.ListType:
		return "array<" + Name(t.Elem()) + ">"
	}
	for _, p := range plain {
		if arrow.TypeEqual(p.dt, dt) {
			return string(p.name)
		}
	}
	return dt.String()
}

// Field returns a nullable field, as all of the lake's are.
func Field(name string, dt arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: dt, Nullable: true}
}

// ListOf returns the lake's list of a lake type.
func ListOf(element arrow.DataType) arrow.DataType {
	return arrow.ListOfField(Field("element", element))
}

// Nested reports whether dt is a struct, a list or a map.
func Nested(dt arrow.DataType) bool {
	switch dt.(type) {
	case *arrow.StructType, arrow.ListLikeType:
		return true
	}
	return false
}

// Numeric reports whether dt is an integer, a float or a decimal.
func Numeric(dt arrow.DataType) bool {
	return arrow.IsInteger(dt.ID()) || arrow.IsFloating(dt.ID()) || arrow.IsDecimal(dt.ID())
}
