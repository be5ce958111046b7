package spark

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector/spark/internal/connect"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/sparksql"
)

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
	if dt, ok := sparksql.Scalar(c.Kind); ok {
		return dt
	}
	return arrow.BinaryTypes.String
}
