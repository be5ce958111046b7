package parquetio_test

import (
	"bytes"
	"io"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lakelift/lakelift/internal/parquetio"
	"github.com/lakelift/lakelift/internal/parquetio/sample"
	"github.com/lakelift/lakelift/internal/testenv"
)

// expectRewrite drops some of the rows of f, checks the result and returns it.
func expectRewrite(t *testing.T, f *parquetio.File, rows []string, drop *roaring.Bitmap) []byte {
	t.Helper()
	var kept []string
	for i, row := range rows {
		if !drop.ContainsInt(i) {
			kept = append(kept, row)
		}
	}
	var out bytes.Buffer
	summary := ok(parquetio.Rewrite(&out, f, drop))
	rewritten := ok(open(out.Bytes()))
	expectRows(t, ok(read(rewritten, f.Schema())), kept...)
	expectTrueStats(t, rewritten)
	if !reflect.DeepEqual(summary, rewritten.Summary()) {
		t.Fatalf("Rewrite reports %v, and the file %v", summary, rewritten.Summary())
	}
	return out.Bytes()
}

func TestRewriteKeepsAllButTheDroppedRows(t *testing.T) {
	for seed := range 30 {
		r := seeded(seed)
		rec := sample.Record(r, sample.Schema(), 0, 1+r.IntN(200))
		file, _ := write(t, rec)
		drop, share := roaring.New(), []float64{0, 0.01, 0.5, 0.95, 1}[seed%5]
		for row := range int(rec.NumRows()) {
			if r.Float64() < share {
				drop.AddInt(row)
			}
		}
		expectRewrite(t, ok(open(file)), spell(rec), drop)
	}
}

func TestRewriteCopiesUntouchedRowGroups(t *testing.T) {
	rec := numbers(140_000, func(i int) int64 { return int64(i * i) })
	file, _ := write(t, rec)
	f := ok(open(file))
	last := f.RowGroups()[1]
	shorter := expectRewrite(t, f, spell(rec), roaring.BitmapOf(uint32(last.First), 139_999))
	if !bytes.HasPrefix(shorter, file[:len(file)*9/10]) {
		t.Error("the first row group changed")
	}
	first := roaring.New()
	first.AddRange(0, uint64(last.First))
	if groups := ok(open(expectRewrite(t, f, spell(rec), first))).RowGroups(); len(groups) != 1 {
		t.Errorf("%d row groups are left", len(groups))
	}
	if _, err := parquetio.Rewrite(io.Discard, f, roaring.BitmapOf(140_000)); err == nil {
		t.Error("a row past the end was dropped")
	}
}

func TestRewriteLeavesNoTraceOfADroppedValue(t *testing.T) {
	const common = `"a common value", "a common value", "a common value", "a common value", `
	rec := column(t, text, `[`+common+common+common+`"zelda@example.com"]`)
	file, _ := write(t, rec)
	rewritten := expectRewrite(t, ok(open(file)), spell(rec), roaring.BitmapOf(12))
	if !bytes.Contains(file, []byte("zelda")) || bytes.Contains(rewritten, []byte("zelda")) {
		t.Error("the value is not in the old file alone")
	}
}

func TestRewriteCanEmptyADictionary(t *testing.T) {
	rec := column(t, text, `["again", "again", "again", "again", "again", "again", null]`)
	file, _ := write(t, rec)
	expectRewrite(t, ok(open(file)), spell(rec), roaring.BitmapOf(0, 1, 2, 3, 4, 5))
}

func TestRewriteKeepsADictionaryOfTheOlderEncoding(t *testing.T) {
	path := filepath.Join(t.TempDir(), "old.parquet")
	testenv.Python(t, `import random, sys, pyarrow, pyarrow.parquet
random.seed(1)
pyarrow.parquet.write_table(pyarrow.table({"v": [f"value {random.randrange(50)}" for _ in range(20000)]}), sys.argv[1], version="1.0")`, path)
	f := openPath(path)
	if rewritten := expectRewrite(t, f, ok(read(f, f.Schema())), roaring.BitmapOf(7)); len(rewritten) > int(f.Summary().Bytes)*6/5 {
		t.Errorf("the file grew from %d to %d bytes", f.Summary().Bytes, len(rewritten))
	}
}
