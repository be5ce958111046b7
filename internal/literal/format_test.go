package literal_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
)

func TestFormat(t *testing.T) {
	text, double := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Float64
	order := arrow.StructOf(
		laketype.Field("day", arrow.FixedWidthTypes.Date32),
		laketype.Field("prices", laketype.ListOf(double)),
		laketype.Field("tags", arrow.MapOf(text, arrow.FixedWidthTypes.Boolean)))
	for _, c := range []struct {
		dt         arrow.DataType
		json, want string
	}{
		{arrow.Null, `null`, "NULL"},
		{text, `null`, "NULL"},
		{arrow.BinaryTypes.Binary, `"AP8="`, "00ff"},
		{arrow.PrimitiveTypes.Float32, `0.1`, "0.1"},
		{double, `1500000`, "1500000"},
		{&arrow.Decimal128Type{Precision: 12, Scale: 6}, `"0.01233"`, "0.012330"},
		{&arrow.Decimal256Type{Precision: 50, Scale: 1}, `"-2.5"`, "-2.5"},
		{&arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "UTC"}, `-1`, "1969-12-31 23:59:59.999999999Z"},
		{arrow.FixedWidthTypes.Time32ms, `36000500`, "10:00:00.5"},
		{arrow.FixedWidthTypes.Duration_s, `-1828107`, "-507:48:27"},
		{&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: text}, `"open"`, "open"},
		{
			order, `{"day": 1, "prices": [1.5, null, "NaN"], "tags": [{"key": "<\"a\"\n\u0001", "value": true}]}`,
			`{"day":"1970-01-02","prices":[1.5,null,"NaN"],"tags":{"<\"a\"\n\u0001":true}}`,
		},
	} {
		a, _, err := array.FromJSON(memory.DefaultAllocator, c.dt, strings.NewReader("[null,"+c.json+"]"))
		if err != nil {
			t.Fatal(err)
		}
		if got := literal.Format(array.NewSlice(a, 1, 2), 0); got != c.want {
			t.Errorf("%s of %s is spelt %s, want %s", c.json, c.dt, got, c.want)
		}
	}
}

func TestFloat16(t *testing.T) {
	for bits, want := range map[uint16]string{0x3c00: "1", 0xfbff: "-65504", 1: "5.9604645e-08", 0x7c00: "Infinity", 0x7e00: "NaN"} {
		if got := string(literal.AppendFloat(nil, float64(literal.Float16(bits)), 32)); got != want {
			t.Errorf("%#x is %s, want %s", bits, got, want)
		}
	}
}
