package cast_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/decimal128"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/cast"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/schema"
)

var (
	text   = arrow.BinaryTypes.String
	long   = arrow.PrimitiveTypes.Int64
	tiny   = arrow.PrimitiveTypes.Int8
	field  = laketype.Field
	listOf = laketype.ListOf
)

func scalars(t *testing.T, name schema.Type, values ...string) arrow.Array {
	dt, err := laketype.Of(name)
	if err != nil {
		t.Fatal(err)
	}
	c := batch.NewColumn(dt)
	for _, v := range values {
		if err := c.AppendText([]byte(v)); err != nil {
			t.Fatal(err)
		}
	}
	return c.Array()
}

// fromJSON returns a sliced array of the listed values.
func fromJSON(t *testing.T, dt arrow.DataType, values string) arrow.Array {
	a, _, err := array.FromJSON(memory.DefaultAllocator, dt, strings.NewReader("[null,"+values+"]"))
	if err != nil {
		t.Fatal(err)
	}
	return array.NewSlice(a, 1, int64(a.Len()))
}

// outcome spells an array's values, or the error with its row.
func outcome(a arrow.Array, err error) string {
	if e, ok := errors.AsType[*cast.Error](err); ok {
		return fmt.Sprintf("row %d: %v", e.Row, e)
	}
	values := make([]string, a.Len())
	for row := range values {
		values[row] = literal.Format(a, row)
	}
	return strings.Join(values, "|")
}

func TestScalarsArriveExactOrFail(t *testing.T) {
	for _, c := range []struct {
		from, to    schema.Type
		value, want string
	}{
		{"long", "int", "-2147483648", "-2147483648"},
		{"long", "int", "2147483648", "row 0: 2147483648 does not fit int"},
		{"long", "double", "9007199254740993", "row 0: 9007199254740993 does not fit double"},
		{"long", "double", "9223372036854775807", "row 0: 9223372036854775807 does not fit double"},
		{"long", "double", "1234567890123456800", "row 0: 1234567890123456800 does not fit double"},
		{"int", "float", "16777217", "row 0: 16777217 does not fit float"},
		{"int", "decimal(5,2)", "-999", "-999.00"},
		{"int", "decimal(5,2)", "1000", "row 0: 1000 does not fit decimal(5,2)"},
		{"byte", "boolean", "1", "true"},
		{"byte", "boolean", "4", "row 0: 4 does not fit boolean"},
		{"boolean", "int", "true", "1"},
		{"double", "long", "3", "3"},
		{"double", "long", "3.5", "row 0: 3.5 does not fit long"},
		{"double", "long", "NaN", "row 0: NaN does not fit long"},
		{"double", "long", "9223372036854775808", "row 0: 9223372036854776000 does not fit long"},
		{"double", "float", "0.1", "0.1"},
		{"double", "float", "NaN", "NaN"},
		{"double", "float", "0.123456789012", "row 0: 0.123456789012 does not fit float"},
		{"float", "double", "0.1", "0.10000000149011612"},
		{"double", "decimal(5,2)", "0.1", "0.10"},
		{"double", "decimal(5,2)", "0.125", "row 0: 0.125 does not fit decimal(5,2)"},
		{"decimal(5,2)", "double", "0.10", "0.1"},
		{"decimal(20,2)", "double", "99999999999999.99", "row 0: 99999999999999.99 does not fit double"},
		{"decimal(5,2)", "byte", "12.00", "12"},
		{"decimal(5,2)", "decimal(38,30)", "-1.5", "-1.5" + strings.Repeat("0", 29)},
		{"decimal(5,2)", "decimal(3,1)", "1.50", "1.5"},
		{"decimal(5,2)", "decimal(3,1)", "1.55", "row 0: 1.55 does not fit decimal(3,1)"},
		{"decimal(5,2)", "string", "1.5", "1.50"},
		{"string", "int", "12.0", "12"},
		{"string", "int", "12,5O", `row 0: "12,5O" is not a number`},
		{"string", "date", "2024-05-17 23:00:00", "2024-05-17"},
		{"string", "binary", "ab", "6162"},
		{"binary", "string", "\xff", `row 0: "\xff" is not valid UTF-8`},
		{"timestamp_ntz", "date", "1969-12-31 23:59:59", "1969-12-31"},
		{"timestamp_ntz", "timestamp", "2024-05-17 10:00:00", "2024-05-17 10:00:00Z"},
		{"date", "timestamp_ntz", "0001-01-01", "0001-01-01 00:00:00"},
		{"date", "long", "2024-05-17", "row 0: date cannot be converted to long"},
	} {
		from, to := scalars(t, c.from, c.value), scalars(t, c.to).DataType()
		if got := outcome(cast.Array(from, to)); got != c.want {
			t.Errorf("%s %s as %s: got %s, want %s", c.from, c.value, c.to, got, c.want)
		}
		if cast.Possible(from.DataType(), to) == strings.Contains(c.want, "cannot be converted") {
			t.Errorf("Possible is wrong about %s to %s", c.from, c.to)
		}
	}
}

func TestWidenedTypesHoldEveryExtreme(t *testing.T) {
	arrays := []arrow.Array{
		scalars(t, "byte", "-128", "127"), scalars(t, "short", "-32768", "32767"),
		scalars(t, "int", "-2147483648", "2147483647"), scalars(t, "long", "-9223372036854775808", "9223372036854775807"),
		scalars(t, "float", "1e-45", "3.4028235e38"), scalars(t, "double", "5e-324", "Infinity"),
		scalars(t, "decimal(2,2)", "-0.99"), scalars(t, "decimal(25,19)", "999999.9999999999999999999"),
		scalars(t, "date", "0001-01-01", "9999-12-31"), scalars(t, "timestamp_ntz", "9999-12-31 23:59:59.999999"),
	}
	for _, a := range arrays {
		for _, b := range arrays {
			dt, ok := laketype.Widen(a.DataType(), b.DataType())
			if !ok {
				continue
			}
			wide, err := cast.Array(a, dt)
			if err != nil {
				t.Fatalf("%s to %s: %v", a.DataType(), dt, err)
			}
			if got, want := outcome(cast.Array(wide, a.DataType())), outcome(a, nil); got != want {
				t.Errorf("%s comes back from %s as %s", want, dt, got)
			}
		}
	}
}

func TestForeignTypesBecomeLakeTypes(t *testing.T) {
	unsigned := array.NewUint64Builder(memory.DefaultAllocator)
	unsigned.Append(math.MaxUint64)
	runs := array.NewRunEndEncodedArray(fromJSON(t, arrow.PrimitiveTypes.Int32, "2,3"), fromJSON(t, tiny, "7,null"), 3, 0)
	nanos := &arrow.TimestampType{Unit: arrow.Nanosecond}
	for want, a := range map[string]arrow.Array{
		"18446744073709551615":       unsigned.NewArray(),
		"7|7|NULL":                   runs,
		"NULL|NULL":                  array.NewNull(2),
		"255|NULL":                   fromJSON(t, arrow.PrimitiveTypes.Uint8, "255,null"),
		"1.5":                        fromJSON(t, arrow.FixedWidthTypes.Float16, "1.5"),
		"-2.5":                       fromJSON(t, &arrow.Decimal256Type{Precision: 9, Scale: 1}, `"-2.5"`),
		"a|NULL|b|a":                 fromJSON(t, &arrow.DictionaryType{IndexType: tiny, ValueType: text}, `"a",null,"b","a"`),
		"large":                      fromJSON(t, arrow.BinaryTypes.LargeString, `"large"`),
		"00ff":                       fromJSON(t, &arrow.FixedSizeBinaryType{ByteWidth: 2}, `"AP8="`),
		"1970-01-02":                 fromJSON(t, arrow.FixedWidthTypes.Date64, `86400000`),
		"25:00:00":                   fromJSON(t, arrow.FixedWidthTypes.Duration_s, `90000`),
		"[1,2]|NULL":                 fromJSON(t, arrow.LargeListOf(arrow.PrimitiveTypes.Uint8), `[1,2],null`),
		"1969-12-31 23:59:59.999999": fromJSON(t, nanos, `-1000`),
		"row 1: 1970-01-01 00:00:00.000000001 is finer than": fromJSON(t, nanos, `0,1`),
		"row 0: 318857-05-20 17:46:40 does not fit":          fromJSON(t, &arrow.TimestampType{}, `10000000000000`),
	} {
		dt, err := laketype.Canonical(a.DataType())
		if err != nil {
			t.Fatal(err)
		}
		if got := outcome(cast.Array(a, dt)); !strings.HasPrefix(got, want) || !cast.Possible(a.DataType(), dt) {
			t.Errorf("%s: got %s, want %s", a.DataType(), got, want)
		}
	}
}

func TestNested(t *testing.T) {
	wide, narrow := arrow.StructOf(field("n", long)), arrow.StructOf(field("N", tiny), field("more", arrow.MapOf(text, listOf(text))))
	for _, c := range []struct {
		from, to     arrow.DataType
		values, want string
	}{
		{wide, narrow, `{"n": 1}, null`, `{"N":1,"more":null}|NULL`},
		{narrow, wide, `{"N": 1}`, `{"n":1}`},
		{narrow, wide, `{"N": 1}, {"more": []}`, `row 1: struct<n:long> has no place for the field "more"`},
		{listOf(wide), listOf(narrow), `[{"n": 1}, null], [], null, [{"n": 300}]`, `row 3: field "n": 300 does not fit byte`},
		{arrow.MapOf(tiny, tiny), arrow.MapOf(text, long), `[{"key": 1, "value": 2}], null`, `{"1":2}|NULL`},
		{listOf(wide), text, `[{"n": 1}]`, `[{"n":1}]`},
		{text, narrow, `null, null`, `NULL|NULL`},
		{text, listOf(long), `null, "a"`, `row 1: string cannot be converted to array<long>`},
	} {
		if got := outcome(cast.Array(fromJSON(t, c.from, c.values), c.to)); got != c.want {
			t.Errorf("%s as %s: got %s, want %s", c.values, laketype.Name(c.to), got, c.want)
		}
	}
}

func TestWhatLiesUnderANullIsNotJudged(t *testing.T) {
	a := batch.Struct(arrow.StructOf(field("n", text)), []int{-1, 0}, []arrow.Array{unchecked("\xff", "1")})
	if got := outcome(cast.Array(a, arrow.StructOf(field("n", long)))); got != `NULL|{"n":1}` {
		t.Errorf("got %s", got)
	}
	if err := cast.Check(a); err != nil {
		t.Error(err)
	}
}

func unchecked(values ...string) arrow.Array {
	c := batch.NewColumn(text)
	for _, v := range values {
		c.AppendString(v)
	}
	return c.Array()
}

func TestCheck(t *testing.T) {
	decimals := batch.NewColumn(&arrow.Decimal128Type{Precision: 3, Scale: 1})
	decimals.AppendDecimal(decimal128.FromI64(-999))
	decimals.AppendDecimal(decimal128.FromI64(-1000))
	for want, a := range map[string]arrow.Array{
		"|é":                                      array.NewSlice(unchecked("\xff", "", "é", "\xff"), 1, 3),
		`row 1: "\xc3" is not valid UTF-8`:        unchecked("a", "\xc3", "\xa9"), // valid as a whole
		`row 2: "\xff" is not valid UTF-8`:        batch.List(listOf(text), []int{0, 0, 0}, []int32{0, 3, 3, 4}, unchecked("a", "b", "c", "\xff")),
		"row 1: -100.0 does not fit decimal(3,1)": decimals.Array(),
	} {
		if got := outcome(a, cast.Check(a)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
