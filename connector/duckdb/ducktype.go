//go:build cgo

package duckdb

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/sqltoken"
	"github.com/lakelift/lakelift/schema"
)

// scalarTypes pairs DuckDB's types with the lake types that hold their values.
// The first of those that share a lake type stands for it in DuckDB.
var scalarTypes = []struct {
	name string
	dt   arrow.DataType
}{
	{"BOOLEAN", arrow.FixedWidthTypes.Boolean},
	{"TINYINT", arrow.PrimitiveTypes.Int8},
	{"SMALLINT", arrow.PrimitiveTypes.Int16},
	{"INTEGER", arrow.PrimitiveTypes.Int32},
	{"BIGINT", arrow.PrimitiveTypes.Int64},
	{"FLOAT", arrow.PrimitiveTypes.Float32},
	{"DOUBLE", arrow.PrimitiveTypes.Float64},
	{"VARCHAR", arrow.BinaryTypes.String},
	{"BLOB", arrow.BinaryTypes.Binary},
	{"DATE", arrow.FixedWidthTypes.Date32},
	{"TIMESTAMP", laketype.TimestampNTZ},
	{"TIMESTAMP WITH TIME ZONE", laketype.Timestamp},

	{"UTINYINT", arrow.PrimitiveTypes.Int16},
	{"USMALLINT", arrow.PrimitiveTypes.Int32},
	{"UINTEGER", arrow.PrimitiveTypes.Int64},
	{"UBIGINT", &arrow.Decimal128Type{Precision: 20}},
	{"HUGEINT", &arrow.Decimal128Type{Precision: schema.MaxPrecision}},
	{"UHUGEINT", &arrow.Decimal128Type{Precision: schema.MaxPrecision}},
	{"TIMESTAMP_S", laketype.TimestampNTZ},
	{"TIMESTAMP_MS", laketype.TimestampNTZ},
	{"TIMESTAMP_NS", laketype.TimestampNTZ},
	{"TIMESTAMPTZ_NS", laketype.Timestamp},
}

// sqlType spells a lake type for DuckDB.
func sqlType(dt arrow.DataType) (string, error) {
	switch t := dt.(type) {
	case *arrow.Decimal128Type:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale), nil
	case *arrow.MapType:
		key, err := sqlType(t.KeyType())
		if err != nil {
			return "", err
		}
		item, err := sqlType(t.ItemType())
		return "MAP(" + key + ", " + item + ")", err
	case *arrow.ListType:
		element, err := sqlType(t.Elem())
		return element + "[]", err
	case *arrow.StructType:
		fields := make([]string, t.NumFields())
		for i, f := range t.Fields() {
			name, err := sqlType(f.Type)
			if err != nil {
				return "", err
			}
			fields[i] = sqltoken.QuoteName(f.Name) + " " + name
		}
		return "STRUCT(" + strings.Join(fields, ", ") + ")", nil
	}
	for _, s := range scalarTypes {
		if arrow.TypeEqual(s.dt, dt) {
			return s.name, nil
		}
	}
	return "", fmt.Errorf("%s is not a type of the lake", laketype.Name(dt))
}

// duckType is a type as DESCRIBE prints it. The driver's own description will
// not do, since it fails on the types that it has no Go value for.
type duckType struct {
	name  string     // LIST for arrays too, and the digits of a decimal's arguments
	field string     // its name within a STRUCT
	parts []duckType // what stands in its brackets
}

func parseType(text string) duckType {
	p := typeParser{sqltoken.Split(text)}
	return p.parse()
}

type typeParser struct{ rest []sqltoken.Token }

func (p *typeParser) next() (t sqltoken.Token) {
	if len(p.rest) > 0 {
		t, p.rest = p.rest[0], p.rest[1:]
	}
	return t
}

func (p *typeParser) accept(sign string) bool {
	return len(p.rest) > 0 && p.rest[0].Is(sign) && p.next().Is(sign)
}

func (p *typeParser) parse() duckType {
	var words []string
	for len(p.rest) > 0 && p.rest[0].Kind != sqltoken.Sign {
		words = append(words, p.next().Text)
	}
	t := duckType{name: strings.Join(words, " ")}
	for more := p.accept("("); more; more = p.next().Is(",") {
		var field string
		switch t.name {
		case "STRUCT":
			field = p.next().Value()
		case "TUPLE":
			field = "_" + strconv.Itoa(len(t.parts)+1)
		}
		part := p.parse()
		part.field = field
		t.parts = append(t.parts, part)
	}
	for p.accept("[") {
		if !p.accept("]") {
			p.next() // an array's length
			p.next()
		}
		t = duckType{name: "LIST", parts: []duckType{t}}
	}
	return t
}

func (t duckType) isStruct() bool {
	return (t.name == "STRUCT" || t.name == "TUPLE") && len(t.parts) > 0 && t.parts[0].name != ""
}

func (t duckType) lakeType() arrow.DataType {
	switch {
	case t.name == "LIST" && len(t.parts) == 1:
		return laketype.ListOf(t.parts[0].lakeType())
	case t.name == "MAP" && len(t.parts) == 2:
		return arrow.MapOf(t.parts[0].lakeType(), t.parts[1].lakeType())
	case t.name == "DECIMAL" && len(t.parts) == 2:
		precision, _ := strconv.Atoi(t.parts[0].name)
		scale, _ := strconv.Atoi(t.parts[1].name)
		return &arrow.Decimal128Type{Precision: int32(precision), Scale: int32(scale)}
	case t.isStruct():
		fields := make([]arrow.Field, len(t.parts))
		for i, part := range t.parts {
			fields[i] = laketype.Field(part.field, part.lakeType())
		}
		return arrow.StructOf(fields...)
	}
	for _, s := range scalarTypes {
		if s.name == t.name {
			return s.dt
		}
	}
	return arrow.BinaryTypes.String
}

// unfit returns the condition under which a value of the type would be bent on
// its way into the lake, or "" if there is none. Depth counts enclosing lists.
func (t duckType) unfit(value string, depth int) string {
	var conditions []string
	switch {
	case t.name == "TIMESTAMP_NS" || t.name == "TIMESTAMPTZ_NS":
		return fmt.Sprintf("coalesce(epoch_ns(%s) %% 1000 <> 0, %[1]s IS NOT NULL)", value)
	case t.name == "DATE" || strings.HasPrefix(t.name, "TIMESTAMP"):
		return "isinf(" + value + ")"
	case t.name == "LIST" && len(t.parts) == 1:
		element := "element" + strconv.Itoa(depth)
		if unfit := t.parts[0].unfit(element, depth+1); unfit != "" {
			return fmt.Sprintf("len(list_filter(%s, lambda %s: %s)) > 0", value, element, unfit)
		}
	case t.name == "MAP" && len(t.parts) == 2:
		for i, function := range []string{"map_keys", "map_values"} {
			list := duckType{name: "LIST", parts: t.parts[i : i+1]}
			conditions = append(conditions, list.unfit(function+"("+value+")", depth))
		}
	case t.isStruct():
		for i, part := range t.parts {
			conditions = append(conditions, part.unfit(fmt.Sprintf("struct_extract_at(%s, %d)", value, i+1), depth))
		}
	}
	return strings.Join(slices.DeleteFunc(conditions, func(c string) bool { return c == "" }), " OR ")
}
