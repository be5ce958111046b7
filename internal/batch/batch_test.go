package batch_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/schema"
)

type sample struct {
	name schema.Type
	text string
}

// extremes holds a value of each scalar type, spelt as it is formatted.
var extremes = []sample{
	{"boolean", "true"}, {"byte", "-128"}, {"short", "32767"}, {"int", "-2147483648"}, {"long", "9223372036854775807"},
	{"float", "3.4028235e+38"}, {"double", "0.30000000000000004"}, {"decimal(38,2)", "-" + strings.Repeat("9", 36) + ".99"},
	{"string", "Zoë"}, {"date", "9999-12-31"}, {"timestamp", "0001-01-01 00:00:00Z"}, {"timestamp_ntz", "2024-05-17 14:30:00.25"},
}

func newBuilder(t testing.TB, samples []sample) *batch.Builder {
	var fields []arrow.Field
	for _, s := range samples {
		dt, err := laketype.Of(s.name)
		if err != nil {
			t.Fatal(err)
		}
		fields = append(fields, laketype.Field(string(s.name), dt))
	}
	return batch.NewBuilder(arrow.NewSchema(fields, nil))
}

// appendRows appends the samples for each v in pattern, and NULLs for each dash.
func appendRows(t *testing.T, b *batch.Builder, pattern string) {
	for _, mark := range pattern {
		for i, s := range extremes {
			if mark == '-' {
				b.Column(i).AppendNull()
			} else if err := b.Column(i).AppendText([]byte(s.text)); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func expectRows(t *testing.T, rec arrow.Record, pattern string) {
	t.Helper()
	for i, s := range extremes {
		want := make([]string, len(pattern))
		for row, mark := range pattern {
			want[row] = map[rune]string{'v': s.text, '-': "NULL"}[mark]
		}
		if got := spell(rec.Column(i)); !slices.Equal(got, want) || rec.Column(i).NullN() != strings.Count(pattern, "-") {
			t.Errorf("%s holds %q with %d NULLs, want %q", s.name, got, rec.Column(i).NullN(), want)
		}
	}
}

func spell(a arrow.Array) []string {
	values := make([]string, a.Len())
	for row := range values {
		values[row] = literal.Format(a, row)
	}
	return values
}

func TestNothingOfOneBatchShowsInTheNext(t *testing.T) {
	b := newBuilder(t, extremes)
	for _, pattern := range []string{"", "v-v--vvvv-v", "-v-vv----v-vvvvvv", "vv", "--"} {
		appendRows(t, b, pattern)
		rec := b.Record()
		expectRows(t, rec, pattern)
		rec.Release()
		b.Reset()
	}
}

func TestHalfBuiltRowIsDropped(t *testing.T) {
	b := newBuilder(t, extremes)
	appendRows(t, b, "-v")
	b.Column(0).AppendNull()
	b.Column(8).AppendString("half")
	b.Truncate(2)
	appendRows(t, b, "v-")
	expectRows(t, b.Record(), "-vv-")
}

func TestTextThatDoesNotFitAppendsNothing(t *testing.T) {
	for s, want := range map[sample]string{
		{"byte", "128"}:                             "128 does not fit byte",
		{"int", "2147483648"}:                       "2147483648 does not fit int",
		{"float", "16777217"}:                       `"16777217" has more digits than a float holds`,
		{"string", "caf\xe9"}:                       `"caf\xe9" is not valid UTF-8`,
		{"date", "2024-05-17 10:00"}:                `"2024-05-17 10:00" is not a date such as 2024-05-17`,
		{"timestamp_ntz", "2024-05-17 10:00+02:00"}: `"2024-05-17 10:00+02:00" has a time zone, which timestamp_ntz cannot hold`,
	} {
		b := newBuilder(t, []sample{s})
		if err := b.Column(0).AppendText([]byte(s.text)); err == nil || err.Error() != want || b.Len() != 0 {
			t.Errorf("%v gives %d rows and %v, want none and %s", s, b.Len(), err, want)
		}
	}
}

func TestLargeValuesFillABatchSooner(t *testing.T) {
	for size, want := range map[int]int{1: 8192, 300_000: 4} {
		b := newBuilder(t, []sample{{name: "binary"}})
		for !b.Full() {
			b.Column(0).AppendBytes(make([]byte, size))
		}
		if b.Len() != want {
			t.Errorf("%d values of %d bytes fill a batch, want %d", b.Len(), size, want)
		}
	}
}

func TestWarmBuilderDoesNotAllocate(t *testing.T) {
	b := newBuilder(t, extremes)
	var texts [][]byte
	for _, s := range extremes {
		texts = append(texts, []byte(s.text))
	}
	allocations := testing.AllocsPerRun(10, func() {
		for i, text := range texts {
			b.Column(i).AppendNull()
			if err := b.Column(i).AppendText(text); err != nil {
				t.Fatal(err)
			}
		}
		b.Reset()
	})
	if allocations > 0 {
		t.Errorf("a batch takes %v allocations", allocations)
	}
}

func TestTakeFromASlice(t *testing.T) {
	b := newBuilder(t, extremes)
	appendRows(t, b, "---v-v")
	expectRows(t, batch.Take(b.Record().NewSlice(3, 6), []int{2, 1, -1, 0, 0}), "v--vv")
	b.Reset()
	expectRows(t, batch.Take(b.Record(), []int{-1}), "-")
}

func TestTakeNested(t *testing.T) {
	text := arrow.BinaryTypes.String
	dt := laketype.ListOf(arrow.StructOf(laketype.Field("m", arrow.MapOf(text, laketype.ListOf(text)))))
	a, _, err := array.FromJSON(memory.DefaultAllocator, dt, strings.NewReader(`[
		[{"m": [{"key": "skipped", "value": ["x"]}]}],
		[{"m": [{"key": "a", "value": ["b", null]}, {"key": "c", "value": null}]}, null], null, [], [{"m": null}]]`))
	if err != nil {
		t.Fatal(err)
	}
	got := spell(batch.TakeArray(array.NewSlice(a, 1, 5), []int{3, -1, 2, 1, 0}))
	want := []string{`[{"m":null}]`, "NULL", "[]", "NULL", `[{"m":{"a":["b",null],"c":null}},null]`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkAppendText(b *testing.B) {
	for _, s := range []sample{
		{"long", "2345678"}, {"decimal(12,2)", "1234.50"}, {"double", "0.15"}, {"double", "0.30000000000000004"},
		{"string", "SKU-00012345"}, {"date", "2024-05-17"}, {"timestamp_ntz", "2024-05-17 14:30:00.123456"},
	} {
		b.Run(string(s.name), func(b *testing.B) {
			builder, text := newBuilder(b, []sample{s}), []byte(s.text)
			b.ReportAllocs()
			for b.Loop() {
				if err := builder.Column(0).AppendText(text); err != nil {
					b.Fatal(err)
				}
				if builder.Full() {
					builder.Reset()
				}
			}
		})
	}
}
