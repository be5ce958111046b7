package sparksql

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/laketype"
)

// scalarTypes are the lake's types that take no parameters, by Spark's names.
var scalarTypes = map[string]arrow.DataType{
	"boolean": arrow.FixedWidthTypes.Boolean, "tinyint": arrow.PrimitiveTypes.Int8, "smallint": arrow.PrimitiveTypes.Int16,
	"int": arrow.PrimitiveTypes.Int32, "bigint": arrow.PrimitiveTypes.Int64, "float": arrow.PrimitiveTypes.Float32,
	"double": arrow.PrimitiveTypes.Float64, "string": arrow.BinaryTypes.String, "binary": arrow.BinaryTypes.Binary,
	"date": arrow.FixedWidthTypes.Date32, "timestamp": laketype.Timestamp, "timestamp_ntz": laketype.TimestampNTZ,
}

// Type spells a lake type for Spark.
func Type(dt arrow.DataType) string {
	switch t := dt.(type) {
	case *arrow.Decimal128Type:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case *arrow.MapType:
		return "map<" + Type(t.KeyType()) + ", " + Type(t.ItemType()) + ">"
	case *arrow.ListType:
		return "array<" + Type(t.Elem()) + ">"
	case *arrow.StructType:
		return "struct<" + Columns(t.Fields()) + ">"
	}
	for name, scalar := range scalarTypes {
		if arrow.TypeEqual(scalar, dt) {
			return name
		}
	}
	return dt.String() // which Spark refuses by name
}

// Columns spells columns as a table's definition does.
func Columns(fields []arrow.Field) string {
	columns := make([]string, len(fields))
	for i, f := range fields {
		columns[i] = Name(f.Name) + " " + Type(f.Type)
	}
	return strings.Join(columns, ", ")
}

// Scalar returns the lake type that Spark has a name for, if it takes no parameters.
func Scalar(name string) (arrow.DataType, bool) {
	dt, ok := scalarTypes[name]
	return dt, ok
}
