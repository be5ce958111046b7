package sortkey_test

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/decimal128"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/internal/sortkey"
	"github.com/lakelift/lakelift/schema"
)

// column returns a sliced array of values, of which "NULL" is NULL.
func column(t testing.TB, name schema.Type, values ...string) arrow.Array {
	dt, err := laketype.Of(name)
	if err != nil {
		t.Fatal(err)
	}
	c := batch.NewColumn(dt)
	c.AppendNull()
	for _, v := range values {
		if v == "NULL" {
			c.AppendNull()
		} else if err := c.AppendText([]byte(v)); err != nil {
			t.Fatal(err)
		}
	}
	return array.NewSlice(c.Array(), 1, int64(c.Len()))
}

func expectAscending(t *testing.T, a arrow.Array) {
	t.Helper()
	for row := 1; row < a.Len(); row++ {
		before, key := sortkey.Append(nil, a, row-1), sortkey.Append(nil, a, row)
		if bytes.Compare(before, key) >= 0 || bytes.HasPrefix(key, before) {
			t.Errorf("%q has the key %x, and %q %x", literal.Format(a, row-1), before, literal.Format(a, row), key)
		}
	}
}

func TestKeysSortAndDecode(t *testing.T) {
	nines := strings.Repeat("9", 38)
	for name, ascending := range map[schema.Type][]string{
		"boolean":       {"false", "true"},
		"byte":          {"-128", "-1", "0", "127"},
		"short":         {"-32768", "-257", "-256", "255", "256"},
		"int":           {"-2147483648", "0", "2147483647"},
		"long":          {"-9223372036854775808", "-2", "-1", "0", "1", "9223372036854775807"},
		"float":         {"-Infinity", "-0.1", "0", "1e-45", "NaN"},
		"double":        {"-Infinity", "-1", "-5e-324", "0", "5e-324", "Infinity", "NaN"},
		"decimal(38,0)": {"-" + nines, "-18446744073709551617", "-18446744073709551616", "-9223372036854775809", "-9223372036854775808", "9223372036854775807", "9223372036854775808", "18446744073709551616", nines},
		"string":        {"", "\x00", "\x00\x00", "\x00\x01", "\x01", "A", "a", "a\x00", "a ", "é"},
		"binary":        {"", "\x00\xff", "\xff", "\xff\x00"},
		"date":          {"0001-01-01", "1970-01-01", "9999-12-31"},
		"timestamp":     {"1969-12-31 23:59:59.999999", "1970-01-01", "9999-12-31"},
	} {
		a := column(t, name, append([]string{"NULL"}, ascending...)...)
		expectAscending(t, a)
		twice, types := sortkey.NewEncoder([]arrow.Array{a, a}), []arrow.DataType{a.DataType(), a.DataType()}
		for row := range a.Len() {
			key, want := twice.Append(nil, row), literal.Format(a, row)
			values, err := sortkey.Decode(key, types)
			if err != nil || literal.Format(values[0], 0) != want || literal.Format(values[1], 0) != want {
				t.Errorf("%s %q decodes to %v, %v", name, want, values, err)
			}
			if _, err := sortkey.Decode(key[:len(key)-1], types); err == nil {
				t.Errorf("%s %q decodes although its key is cut short", name, want)
			}
			if twice.HasNull(row) != (row == 0) {
				t.Errorf("%s %q: HasNull is %t", name, want, twice.HasNull(row))
			}
		}
	}
}

func TestNestedKeys(t *testing.T) {
	text := arrow.BinaryTypes.String
	for ascending, dt := range map[string]arrow.DataType{
		`[null, [], [null], [""], ["", ""], ["a"], ["a", "b"], ["ab"]]`:           laketype.ListOf(text),
		`[null, {"a": null}, {"a": ""}]`:                                          arrow.StructOf(laketype.Field("a", text)),
		`[null, [], [{"key": "a", "value": null}], [{"key": "a", "value": "b"}]]`: arrow.MapOf(text, text),
	} {
		a, _, err := array.FromJSON(memory.DefaultAllocator, dt, strings.NewReader(ascending))
		if err != nil {
			t.Fatal(err)
		}
		expectAscending(t, a)
		expectAscending(t, array.NewSlice(a, 1, int64(a.Len())))
	}
}

func TestCompositeKeysSortAsTheirValues(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	texts, numbers := batch.NewColumn(arrow.BinaryTypes.Binary), batch.NewColumn(&arrow.Decimal128Type{Precision: 38})
	const rows = 20_000
	for range rows {
		texts.AppendString("\x00\x00\x01\xff\x00"[r.IntN(3) : 2+r.IntN(4)])
		high := int64(r.Uint64()) >> (2 + r.IntN(62))
		if r.IntN(2) == 0 {
			numbers.AppendDecimal(decimal128.FromI64(high))
		} else {
			numbers.AppendDecimal(decimal128.New(high, r.Uint64()))
		}
	}
	a, b := texts.Array().(*array.Binary), numbers.Array().(*array.Decimal128)
	e := sortkey.NewEncoder([]arrow.Array{a, b})
	for i := 1; i < rows; i++ {
		want := cmp.Or(bytes.Compare(a.Value(i-1), a.Value(i)), b.Value(i-1).BigInt().Cmp(b.Value(i).BigInt()))
		if got := bytes.Compare(e.Append(nil, i-1), e.Append(nil, i)); got != want {
			t.Fatalf("the keys %x and %x compare as %d, want %d", e.Append(nil, i-1), e.Append(nil, i), got, want)
		}
	}
}

func TestZerosAndNaNs(t *testing.T) {
	c := batch.NewColumn(arrow.PrimitiveTypes.Float64)
	for _, v := range []float64{0, math.Copysign(0, -1), math.NaN(), math.Float64frombits(math.MaxUint64)} {
		c.AppendFloat64(v)
	}
	same := func(e *sortkey.Encoder, i, j int) bool { return bytes.Equal(e.Append(nil, i), e.Append(nil, j)) }
	byValue, exact := sortkey.NewEncoder([]arrow.Array{c.Array()}), sortkey.NewExactEncoder([]arrow.Array{c.Array()})
	if !same(byValue, 0, 1) || same(exact, 0, 1) {
		t.Error("-0 must equal 0 by value, and differ exactly")
	}
	if !same(byValue, 2, 3) || !same(exact, 2, 3) {
		t.Error("NaNs differ")
	}
}

// Lakes hold keys, so these must never change.
func TestEncodingIsStable(t *testing.T) {
	for _, c := range []struct {
		types       []schema.Type
		value, want string
	}{
		{[]schema.Type{"short", "int", "long", "decimal(20,0)"}, "300", "82012c"},
		{[]schema.Type{"byte", "long"}, "-2", "7efe"},
		{[]schema.Type{"float", "double"}, "1", "01bff0000000000000"},
		{[]schema.Type{"string", "binary"}, "a\x00", "016100ff0001"},
		{[]schema.Type{"string", "date"}, "NULL", "00"},
	} {
		for _, name := range c.types {
			if got := hex.EncodeToString(sortkey.Append(nil, column(t, name, c.value), 0)); got != c.want {
				t.Errorf("%s %q has the key %s, want %s", name, c.value, got, c.want)
			}
		}
	}
}

func order(t testing.TB) (*sortkey.Encoder, []arrow.DataType) {
	columns := []arrow.Array{column(t, "long", "2345678"), column(t, "string", "NULL"), column(t, "string", "a")}
	return sortkey.NewEncoder(columns), []arrow.DataType{columns[0].DataType(), columns[1].DataType(), columns[2].DataType()}
}

func TestFormat(t *testing.T) {
	e, types := order(t)
	if got, want := sortkey.Format(e.Append(nil, 0), types), `(2345678, NULL, "a")`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEncoderDoesNotAllocate(t *testing.T) {
	e, _ := order(t)
	key := make([]byte, 0, 64)
	if n := testing.AllocsPerRun(10, func() { key = e.Append(key[:0], 0) }); n > 0 {
		t.Errorf("a key takes %v allocations", n)
	}
}

func FuzzDecode(f *testing.F) {
	e, types := order(f)
	f.Add(e.Append(nil, 0))
	f.Fuzz(func(t *testing.T, key []byte) {
		values, err := sortkey.Decode(key, types)
		if err != nil {
			return
		}
		if again := sortkey.NewEncoder(values).Append(nil, 0); sortkey.Format(again, types) != sortkey.Format(key, types) {
			t.Fatalf("%x comes back as %x", key, again)
		}
	})
}

func BenchmarkEncoder(b *testing.B) {
	for name, value := range map[schema.Type]string{"long": "2345678", "string": "0b0e7c9e-5a3f-4c57-9d0a-3f6f1f2b8c11"} {
		b.Run(string(name), func(b *testing.B) {
			e := sortkey.NewEncoder([]arrow.Array{column(b, name, value)})
			var key []byte
			for b.Loop() {
				key = e.Append(key[:0], 0)
			}
		})
	}
}
