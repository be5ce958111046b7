package parquetio_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/decimal128"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/internal/parquetio"
	"github.com/lakelift/lakelift/internal/parquetio/sample"
	"github.com/lakelift/lakelift/internal/sortkey"
)

var (
	long = arrow.PrimitiveTypes.Int64
	text = arrow.BinaryTypes.String
)

func TestEveryTypeComesBackWithTrueStatistics(t *testing.T) {
	for seed := range 100 {
		r := seeded(seed)
		var records []arrow.Record
		for range 1 + r.IntN(3) {
			rec := sample.Record(r, sample.Schema(), 0, r.IntN(60))
			from := r.Int64N(rec.NumRows() + 1)
			records = append(records, rec.NewSlice(from, from+r.Int64N(rec.NumRows()-from+1)), rec)
		}
		file, summary := write(t, records...)
		f := ok(open(file))
		if !f.Schema().Equal(sample.Schema()) {
			t.Fatalf("the schema came back as %v", f.Schema())
		}
		if !reflect.DeepEqual(summary, f.Summary()) || summary.Bytes != int64(len(file)) {
			t.Fatalf("seed %d: the writer reports %v, and the file %v", seed, summary, f.Summary())
		}
		expectRows(t, ok(read(f, f.Schema())), spell(records...)...)
		expectTrueStats(t, f)
	}
}

func TestOtherReadersSeeTheSameRows(t *testing.T) {
	t.Parallel()
	var paths []string
	saveFile := func(file []byte, records ...arrow.Record) {
		path := filepath.Join(t.TempDir(), "part.parquet")
		if err := os.WriteFile(path, file, 0o600); err != nil {
			t.Fatal(err)
		}
		sample.Save(t, path+".arrow", sample.Schema(), records...)
		paths = append(paths, path)
	}
	save := func(records ...arrow.Record) {
		file, _ := write(t, records...)
		saveFile(file, records...)
	}
	for seed, rows := range []int{0, 1, 9, 300, 300, 300, 300, 300} {
		save(sample.Record(seeded(seed), sample.Schema(), 0, rows))
	}
	r := seeded(1)
	save(sample.Record(r, sample.Schema(), 0, 9000), sample.Record(r, sample.Schema(), 0, 9000))

	// A dictionary that fills up is followed by pages without one.
	texts := batch.NewColumn(text)
	rec := sample.Record(r, sample.Schema(), 0, 7000)
	for i := range 7000 {
		texts.AppendString(fmt.Sprintf("%0500d", max(i-2100, 0)))
	}
	save(ok(rec.SetColumn(laketype.Index(rec.Schema(), "text"), texts.Array())))

	// A rewrite leaves dictionaries with one entry, or none where the row has NULL.
	for seed := range 3 {
		last, drop := sample.Record(seeded(seed), sample.Schema(), 0, 1), roaring.New()
		file, _ := write(t, append(slices.Repeat([]arrow.Record{sample.Record(r, sample.Schema(), 0, 5)}, 20), last)...)
		drop.AddRange(0, 100)
		var rewritten bytes.Buffer
		ok(parquetio.Rewrite(&rewritten, ok(open(file)), drop))
		saveFile(rewritten.Bytes(), last)
	}
	python(t, "readers.py", paths...)
}

func TestBounds(t *testing.T) {
	z := strings.Repeat("z", 63)
	for _, c := range []struct {
		dt           arrow.DataType
		values, want string
	}{
		{long, `[3, null, -7]`, "1 NULL, -7 to 3"},
		{long, `[null, null]`, "2 NULL"},
		{arrow.PrimitiveTypes.Float64, `[1, "NaN", 2]`, "0 NULL"},
		{arrow.PrimitiveTypes.Float64, `["-Inf", -0.0]`, "0 NULL, -Infinity to 0"},
		{&arrow.Decimal128Type{Precision: 30, Scale: 2}, `["1.5", "-2.25", "-0.5"]`, "0 NULL, -2.25 to 1.50"},
		{text, `["", "b"]`, "0 NULL,  to b"},
		{text, `[""]`, "0 NULL,  to "},
		{text, `["` + z + `ab"]`, "0 NULL, " + z + "a to " + z + "b"},
		{text, `["` + z + `é"]`, "0 NULL, " + z + " to " + z[1:] + "{"},
		{text, `["` + strings.Repeat("\U0010ffff", 17) + `"]`, "0 NULL"},
		{laketype.ListOf(long), `[null, [], [null], [1]]`, "1 NULL"},
	} {
		file, _ := write(t, column(t, c.dt, c.values))
		b := ok(open(file)).Summary().Stats["c"]
		got := fmt.Sprint(b.Nulls, " NULL")
		if b.Min != nil {
			values := ok(sortkey.Decode(append(b.Min, b.Max...), []arrow.DataType{c.dt, c.dt}))
			got += ", " + literal.Format(values[0], 0) + " to " + literal.Format(values[1], 0)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.values, got, c.want)
		}
	}
}

func TestSizeForetellsTheFile(t *testing.T) {
	records := orders()
	w := ok(parquetio.NewWriter(io.Discard, records[0].Schema()))
	for _, rec := range records {
		ok(0, w.Write(rec))
	}
	rows, size := w.Rows(), w.Size()
	summary := ok(w.Close())
	if rows != orderRows || size < summary.Bytes*9/10 || size > summary.Bytes*12/10 {
		t.Errorf("%d rows and %d bytes became %d and %d", rows, size, summary.Rows, summary.Bytes)
	}
	if perRow := summary.Bytes / rows; perRow > 25 { // pyarrow takes 36
		t.Errorf("a row takes %d bytes", perRow)
	}
}

// A disk takes so many bytes.
type disk struct{ free int }

func (d *disk) Write(p []byte) (int, error) {
	n := min(len(p), d.free)
	if d.free -= n; n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func TestFullDiskIsAlwaysReported(t *testing.T) {
	rec := sample.Record(seeded(3), sample.Schema(), 0, 2000)
	file, _ := write(t, rec)
	for free := len(file) - 1; free >= 0; free -= len(file) / 20 {
		w := ok(parquetio.NewWriter(&disk{free}, rec.Schema()))
		first := w.Write(rec)
		if _, err := w.Close(); !errors.Is(err, syscall.ENOSPC) || !errors.Is(w.Write(rec), err) {
			t.Fatalf("with %d bytes free, Write gave %v and Close %v", free, first, err)
		}
		if _, err := parquetio.Rewrite(&disk{free / 2}, ok(open(file)), roaring.BitmapOf(uint32(free%2))); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("with %d bytes free, Rewrite gave %v", free/2, err)
		}
	}
}

func TestWhatParquetCannotHoldIsRefused(t *testing.T) {
	for _, dt := range []arrow.DataType{arrow.StructOf(), arrow.PrimitiveTypes.Uint64, arrow.FixedWidthTypes.Timestamp_ns} {
		if _, err := parquetio.NewWriter(io.Discard, schemaOf("c", dt)); err == nil || !strings.Contains(err.Error(), `column "c"`) {
			t.Errorf("%v: got %v", dt, err)
		}
	}
	price := &arrow.Decimal128Type{Precision: 5}
	huge := batch.NewColumn(price)
	huge.AppendDecimal(decimal128.FromI64(1 << 40))
	for _, rec := range []arrow.Record{array.NewRecord(schemaOf("c", price), []arrow.Array{huge.Array()}, 1), column(t, long, `[1]`)} {
		if err := ok(parquetio.NewWriter(io.Discard, schemaOf("c", price))).Write(rec); err == nil || !strings.Contains(err.Error(), `column "c"`) {
			t.Errorf("%v: got %v", rec, err)
		}
	}
}

func TestBytesUnderANullAreLeftOut(t *testing.T) {
	full := column(t, text, `["a", "secret", "c"]`).Column(0).Data().Buffers()
	masked := array.NewData(text, 3, []*memory.Buffer{memory.NewBufferBytes([]byte{0b101}), full[1], full[2]}, nil, 1, 0)
	file, _ := write(t, array.NewRecord(schemaOf("c", text), []arrow.Array{array.MakeFromData(masked)}, 3))
	expectRows(t, ok(read(ok(open(file)), schemaOf("c", text))), "a", "NULL", "c")
	if strings.Contains(string(file), "secret") {
		t.Error("the file holds the bytes")
	}
}

func TestWideTableStaysWithinItsMemory(t *testing.T) {
	fields := make([]arrow.Field, 300)
	for i := range fields {
		fields[i] = laketype.Field(fmt.Sprint("c", i), []arrow.DataType{long, text}[i%2])
	}
	s, r := arrow.NewSchema(fields, nil), seeded(1)
	b := batch.NewBuilder(s)
	for range 1000 {
		for i := 0; i < len(fields); i += 2 {
			b.Column(i).AppendInt64(r.Int64())
			b.Column(i + 1).AppendString(fmt.Sprintf("%016x", r.Uint64N(uint64(10*i+1))*0x9e3779b97f4a7c15))
		}
	}
	rec, before := b.Record(), liveBytes()
	w := ok(parquetio.NewWriter(io.Discard, s))
	for i := range 20 {
		if err := w.Write(rec); err != nil {
			t.Fatal(err)
		}
		if held := liveBytes() - before; held > 32<<20 {
			t.Fatalf("after %d records the writer holds %d MiB", i+1, held>>20)
		}
	}
}

func liveBytes() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestDictionaryTellsSimilarValuesApart(t *testing.T) {
	var values []string
	for length := range 20 {
		for _, last := range []string{"", `\u0000`, "a", "b"} {
			values = append(values, `"`+strings.Repeat("a", length)+last+`"`)
		}
	}
	rec := column(t, text, "["+strings.Join(slices.Repeat(values, 20), ",")+"]")
	file, _ := write(t, rec)
	expectRows(t, ok(read(ok(open(file)), rec.Schema())), spell(rec)...)
	if len(file) > 3000 {
		t.Errorf("the file takes %d bytes, so it has no dictionary", len(file))
	}
}
