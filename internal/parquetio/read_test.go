package parquetio_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/cast"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/parquetio"
	"github.com/lakelift/lakelift/internal/parquetio/sample"
	"github.com/lakelift/lakelift/internal/testenv"
)

func TestReadFitsTheFileToTheWantedSchema(t *testing.T) {
	file, _ := write(t, column(t, arrow.PrimitiveTypes.Int32, `[1, null, 300]`))
	f := ok(open(file))
	want := []arrow.Field{laketype.Field("C", long)}
	nulls := ""
	for _, added := range sample.Schema().Fields() {
		want, nulls = append(want, added), nulls+"|NULL"
	}
	expectRows(t, ok(read(f, arrow.NewSchema(want, nil))), "1"+nulls, "NULL"+nulls, "300"+nulls)
	expectRows(t, ok(read(f, arrow.NewSchema(nil, nil))), "", "", "")
}

func TestAmbiguousColumnIsRefused(t *testing.T) {
	a := column(t, long, `[1]`)
	twice := arrow.NewSchema(slices.Repeat(a.Schema().Fields(), 2), nil)
	file, _ := write(t, array.NewRecord(twice, slices.Repeat(a.Columns(), 2), 1))
	if _, err := read(ok(open(file)), a.Schema()); !strings.Contains(fmt.Sprint(err), `more than one column named "c"`) {
		t.Errorf("got %v", err)
	}
}

func TestValueThatDoesNotFitNamesItsRowInTheFile(t *testing.T) {
	file, _ := write(t, numbers(140_000, func(i int) int64 { return int64(i/135_000) << 40 }))
	_, err := read(ok(open(file)), schemaOf("c", arrow.PrimitiveTypes.Int32))
	if bad, found := errors.AsType[*cast.Error](err); !found || bad.Row != 135_000 {
		t.Fatalf("got %v", err)
	}
}

func numbers(rows int, value func(int) int64) arrow.Record {
	b := batch.NewBuilder(schemaOf("c", long))
	for i := range rows {
		b.Column(0).AppendInt64(value(i))
	}
	return b.Record()
}

func TestLongRepeatedValuesComeInSmallRecords(t *testing.T) {
	b := batch.NewBuilder(schemaOf("c", text))
	for range 50 {
		b.Column(0).AppendString(strings.Repeat("x", 10_000))
	}
	rec := b.Record()
	file, _ := write(t, slices.Repeat([]arrow.Record{rec}, 100)...)
	rows := 0
	err := each(ok(open(file)), rec.Schema(), func(rec arrow.Record) {
		if size := len(rec.Column(0).(*array.String).ValueBytes()); size > 10<<20 {
			t.Errorf("a record holds %d bytes", size)
		}
		rows += int(rec.NumRows())
	})
	if err != nil || rows != 5000 {
		t.Fatalf("read %d rows: %v", rows, err)
	}
}

func TestPublicCorpusMatchesPyarrow(t *testing.T) {
	t.Parallel()
	// pyarrow refuses the first, and wraps a year of the second that Spark wrote.
	expected := map[string][]string{
		"incorrect_map_schema.parquet": {`{"parent":"another","name":"report"}`},
		"int96_from_spark.parquet": {
			"2024-01-01 20:34:56.123456Z", "2024-01-01 01:00:00Z", "9999-12-31 03:00:00Z",
			"2024-12-30 23:00:00Z", "NULL", "290000-12-30 23:00:00Z",
		},
	}
	var pairs []string
	err := filepath.WalkDir(testenv.Data(t, "parquet-testing"), func(path string, d fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".parquet" {
			return err
		}
		f := openPath(path)
		t.Run(d.Name(), func(t *testing.T) { expectTrueStats(t, f) })
		if rows, found := expected[d.Name()]; found {
			expectRows(t, ok(read(f, f.Schema())), rows...)
		} else {
			pairs = append(pairs, path, saveRows(t, f))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	python(t, "corpus.py", pairs...)
}

// saveRows copies f to an Arrow stream, and returns its path.
func saveRows(t *testing.T, f *parquetio.File) string {
	t.Helper()
	var out bytes.Buffer
	w, path := ipc.NewWriter(&out, ipc.WithSchema(f.Schema())), filepath.Join(t.TempDir(), "rows.arrow")
	var failed error
	err := each(f, f.Schema(), func(rec arrow.Record) { failed = errors.Join(failed, w.Write(rec)) })
	if err := errors.Join(err, failed, w.Close()); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, out.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFilesOfOtherWriters(t *testing.T) {
	t.Parallel()
	dir, r := t.TempDir(), seeded(5)
	var records []arrow.Record
	for range 8 {
		records = append(records, sample.Record(r, sample.Schema(), 0, 120))
	}
	sample.Save(t, filepath.Join(dir, "rows.arrow"), sample.Schema(), records...)
	python(t, "writers.py", filepath.Join(dir, "rows.arrow"), dir)
	file := func(name string) *parquetio.File { return openPath(filepath.Join(dir, name+".parquet")) }

	rows := spell(records...)
	for _, path := range ok(filepath.Glob(filepath.Join(dir, "same-*"))) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			f := openPath(path)
			got := ok(read(f, sample.Schema()))
			if strings.Contains(path, "duckdb") { // its dictionaries take -0 for 0
				expectRows(t, unsigned(got), unsigned(rows)...)
			} else {
				expectRows(t, got, rows...)
			}
			expectTrueStats(t, f)
			if id := f.Summary().Stats["id"]; (id.Min == nil || id.Nulls != 0) != strings.Contains(path, "uncounted") {
				t.Errorf("the bounds of id are %v", id)
			}
			expectRewrite(t, f, got, roaring.BitmapOf(0, 5, 6, 699))
		})
	}
	t.Run("types", func(t *testing.T) {
		f := file("types")
		fields := f.Schema().Fields()
		for i := range fields {
			fields[i].Type = text
		}
		expectRows(t, strings.Split(ok(read(f, arrow.NewSchema(fields, nil)))[0], "|"),
			"255", "4294967295", "18446744073709551615", "01234567-89ab-cdef-0123-456789abcdef", `{"a": 1}`, "5.9604645e-08",
			"-"+strings.Repeat("9", 48)+".5", "2024-05-17 10:00:00.123", "2024-05-17 10:00:00.123456789Z", "13:05:01", "NULL")
	})
	t.Run("nanoseconds are kept or refused", func(t *testing.T) {
		f := file("int96")
		expectRows(t, ok(read(f, schemaOf("at", text))), "NULL", "2024-05-17 10:00:00.123456789Z")
		if _, err := read(f, f.Schema()); !strings.Contains(fmt.Sprint(err), ".123456789") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("calendars", func(t *testing.T) {
		rebased := []string{"0001-01-01|0001-01-01 01:00:00Z", "1000-03-01|1000-03-01 01:00:00Z", "1582-10-04|1582-10-04 01:00:00Z", "1582-10-15|1582-10-15 01:00:00Z"}
		asIs := []string{"0000-12-30|0000-12-30 01:00:00Z", "1000-03-07|1000-03-07 01:00:00Z", "1582-10-14|1582-10-14 01:00:00Z", rebased[3]}
		zoned := []string{"0001-01-01|0000-12-31 17:00:00Z", "1000-03-01|1000-02-28 17:00:00Z", "1582-10-04|1582-10-03 17:00:00Z", "1582-10-15|1582-10-14 17:00:00Z"}
		for _, form := range []string{"", "-int96"} {
			for f, want := range map[*parquetio.File][]string{
				file("spark2" + form): rebased,
				file("spark3" + form): asIs,
				file("legacy" + form): zoned,
				file("spark2" + form).WithCalendar(parquetio.GregorianCalendar): asIs,
				file("spark3" + form).WithCalendar(parquetio.HybridCalendar):    rebased,
			} {
				expectRows(t, ok(read(f, f.Schema())), want...)
				expectTrueStats(t, f)
			}
			expectRewrite(t, file("spark2"+form), rebased, roaring.BitmapOf(1))
		}
	})
}

// unsigned replaces each -0 with 0.
func unsigned(rows []string) []string {
	all := regexp.MustCompile(`-0([^.])`).ReplaceAllString(strings.Join(rows, "\x00"), "0$1")
	return strings.Split(all, "\x00")
}
