package spark

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector/spark/internal/connect"
	"github.com/lakelift/lakelift/internal/laketype"
)

// scalarTypes are the lake's types that take no parameters, by Spark's names.
var scalarTypes = map[string]arrow.DataType{
	"boolean": arrow.FixedWidthTypes.Boolean, "tinyint": arrow.PrimitiveTypes.Int8, "smallint": arrow.PrimitiveTypes.Int16,
	"int": arrow.PrimitiveTypes.Int32, "bigint": arrow.PrimitiveTypes.Int64, "float": arrow.PrimitiveTypes.Float32,
	"double": arrow.PrimitiveTypes.Float64, "string": arrow.BinaryTypes.String, "binary": arrow.BinaryTypes.Binary,
	"date": arrow.FixedWidthTypes.Date32, "timestamp": laketype.Timestamp, "timestamp_ntz": laketype.TimestampNTZ,
}

// sqlType spells a lake type for Spark.
func sqlType(dt arrow.DataType) string {
	switch t := dt.(type) {
	case *arrow.Decimal128Type:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case *arrow.MapType:
		return "map<" + sqlType(t.KeyType()) + ", " + sqlType(t.ItemType()) + ">"
	case *arrow.ListType:
		return "array<" + sqlType(t.Elem()) + ">"
	case *arrow.StructType:
		return "struct<" + sqlColumns(t.Fields()) + ">"
	}
	for name, scalar := range scalarTypes {
		if arrow.TypeEqual(scalar, dt) {
			return name
		}
	}
	return dt.String() // which Spark refuses by name
}

// sqlColumns spells columns as a table's definition does.
func sqlColumns(fields []arrow.Field) string {
	columns := make([]string, len(fields))
	for i, f := range fields {
		columns[i] = connect.Name(f.Name) + " " + sqlType(f.Type)
	}
	return strings.Join(columns, ", ")
}

// lakeFields returns Spark's columns in lake types. What the lake has no type for is text.
func lakeFields(columns []connect.Column) ([]arrow.Field, error) {
	fields, seen := make([]arrow.Field, len(columns)), map[string]string{}
	for i, c := range columns {
		if other, twice := seen[strings.ToLower(c.Name)]; twice {
			return nil, fmt.Errorf("two columns are named %q and %q; give one another name with AS", other, c.Name)
		}
		seen[strings.ToLower(c.Name)] = c.Name
		parts, err := lakeFields(c.Children)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
		fields[i] = laketype.Field(c.Name, lakeTypeOf(c, parts))
	}
	return fields, nil
}

func lakeTypeOf(c connect.Column, parts []arrow.Field) arrow.DataType {
	switch c.Kind {
	case "decimal":
		return &arrow.Decimal128Type{Precision: c.Precision, Scale: c.Scale}
	case "array":
		return laketype.ListOf(parts[0].Type)
	case "map":
		return arrow.MapOf(parts[0].Type, parts[1].Type)
	case "struct":
		return arrow.StructOf(parts...)
	}
	if dt, ok := scalarTypes[c.Kind]; ok {
		return dt
	}
	return arrow.BinaryTypes.String
}
