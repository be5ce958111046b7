package laketype_test

import (
	"testing"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/schema"
)

func of(t *testing.T, name schema.Type) arrow.DataType {
	t.Helper()
	dt, err := laketype.Of(name)
	if err != nil {
		t.Fatal(err)
	}
	return dt
}

func nameOf(dt arrow.DataType, ok bool) schema.Type {
	if !ok {
		return ""
	}
	return schema.Type(laketype.Name(dt))
}

func TestNamesAndAliases(t *testing.T) {
	for given, want := range map[schema.Type]schema.Type{
		"bool": "boolean", "byte": "byte", "smallint": "short", "int": "int", "BIGINT": "long",
		"float": "float", "double": "double", "NUMERIC(12, 2)": "decimal(12,2)", "text": "string",
		"binary": "binary", "date": "date", "timestamp": "timestamp", "datetime": "timestamp_ntz",
	} {
		if got := nameOf(of(t, given), true); got != want {
			t.Errorf("%s is named %s, want %s", given, got, want)
		}
	}
	if _, err := laketype.Of("decimal(39,0)"); err == nil {
		t.Error("a decimal of 39 digits was accepted")
	}
}

func TestCanonical(t *testing.T) {
	uint8s := arrow.PrimitiveTypes.Uint8
	for _, c := range []struct {
		from arrow.DataType
		want schema.Type
	}{
		{uint8s, "short"},
		{arrow.PrimitiveTypes.Uint32, "long"},
		{arrow.PrimitiveTypes.Uint64, "decimal(20,0)"},
		{arrow.FixedWidthTypes.Float16, "float"},
		{&arrow.Decimal128Type{Precision: 5, Scale: -2}, "decimal(7,0)"},
		{&arrow.Decimal128Type{Precision: 2, Scale: 5}, "decimal(5,5)"},
		{&arrow.Decimal256Type{Precision: 38, Scale: 2}, "decimal(38,2)"},
		{&arrow.Decimal256Type{Precision: 50}, "string"},
		{&arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "Asia/Tokyo"}, "timestamp"},
		{&arrow.TimestampType{Unit: arrow.Second}, "timestamp_ntz"},
		{arrow.FixedWidthTypes.Time64us, "string"},
		{arrow.Null, "string"},
		{arrow.StructOf(), "string"},
		{&arrow.FixedSizeBinaryType{ByteWidth: 16}, "binary"},
		{&arrow.DictionaryType{IndexType: uint8s, ValueType: arrow.BinaryTypes.LargeString}, "string"},
		{arrow.FixedSizeListOf(2, uint8s), "array<short>"},
		{arrow.MapOf(uint8s, arrow.StructOf(arrow.Field{Name: "a", Type: uint8s})), "map<short,struct<a:short>>"},
		{arrow.StructOf(laketype.Field("a", uint8s), laketype.Field("A", uint8s)), ""},
		{arrow.SparseUnionOf([]arrow.Field{laketype.Field("a", uint8s)}, []arrow.UnionTypeCode{0}), ""},
	} {
		dt, err := laketype.Canonical(c.from)
		if got := nameOf(dt, err == nil); got != c.want {
			t.Errorf("%s becomes %q, %v; want %q", c.from, got, err, c.want)
		}
	}
}

func TestWiden(t *testing.T) {
	for _, c := range []struct{ a, b, exact, inferred schema.Type }{
		{"byte", "long", "long", "long"},
		{"short", "float", "float", "float"},
		{"int", "float", "double", "double"},
		{"float", "double", "double", "double"},
		{"long", "double", "", "double"},
		{"decimal(12,2)", "float", "", "double"},
		{"int", "decimal(5,2)", "decimal(12,2)", "decimal(12,2)"},
		{"decimal(10,1)", "decimal(6,4)", "decimal(13,4)", "decimal(13,4)"},
		{"long", "decimal(38,20)", "", ""},
		{"date", "timestamp_ntz", "timestamp_ntz", "timestamp_ntz"},
		{"date", "timestamp", "", ""},
		{"timestamp", "timestamp_ntz", "", ""},
		{"boolean", "int", "", ""},
		{"date", "string", "", "string"},
	} {
		for _, pair := range [][2]schema.Type{{c.a, c.b}, {c.b, c.a}} {
			a, b := of(t, pair[0]), of(t, pair[1])
			exact, inferred := nameOf(laketype.Widen(a, b)), nameOf(laketype.WidenInferred(a, b))
			if exact != c.exact || inferred != c.inferred {
				t.Errorf("%s widen to %q and, inferred, %q; want %q and %q", pair, exact, inferred, c.exact, c.inferred)
			}
		}
	}
}

func TestStructGainsFields(t *testing.T) {
	old := arrow.StructOf(laketype.Field("Qty", of(t, "int")), laketype.Field("gone", of(t, "date")))
	next := arrow.StructOf(laketype.Field("new", of(t, "string")), laketype.Field("qty", of(t, "long")))
	got := nameOf(laketype.Widen(laketype.ListOf(old), laketype.ListOf(next)))
	if want := schema.Type("array<struct<Qty:long,gone:date,new:string>>"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := nameOf(laketype.WidenInferred(old, of(t, "string"))); got != "" {
		t.Errorf("a struct and a string widen to %s", got)
	}
}

func TestIndexIgnoresCase(t *testing.T) {
	s := arrow.NewSchema([]arrow.Field{laketype.Field("id", arrow.Null), laketype.Field("Größe", arrow.Null)}, nil)
	if found, missing := laketype.Index(s, "grÖße"), laketype.Index(s, "size"); found != 1 || missing != -1 {
		t.Errorf("got %d and %d, want 1 and -1", found, missing)
	}
}
