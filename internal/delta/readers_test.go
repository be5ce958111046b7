package delta_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/internal/delta"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/internal/parquetio/sample"
	"github.com/lakelift/lakelift/internal/testenv"
)

var seed = flag.Uint64("seed", 1, "seeds the table whose filtered reads are checked")

// rowsOf is what testenv.DeltaRows gives for a table of these records.
func rowsOf(records ...arrow.Record) [][]string {
	var header []string
	for _, f := range records[0].Schema().Fields() {
		header = append(header, f.Name)
	}
	var rows [][]string
	for _, rec := range records {
		for row := range int(rec.NumRows()) {
			var line []string
			for _, a := range rec.Columns() {
				line = append(line, literal.Format(a, row))
			}
			rows = append(rows, line)
		}
	}
	slices.SortFunc(rows, slices.Compare)
	return append([][]string{header}, rows...)
}

// expectReaders checks that deltalake reads the records from the table, and
// that no filter of deltalake, polars or pyarrow misses a row of them.
func expectReaders(t *testing.T, tbl *table, records ...arrow.Record) {
	t.Helper()
	got, want := testenv.DeltaRows(t, tbl.dir, ""), rowsOf(records...)
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("deltalake reads\n%q\nand not\n%q", got[min(i, len(got)-1)], want[min(i, len(want)-1)])
		}
	}
	stream := filepath.Join(t.TempDir(), "rows.arrow")
	sample.Save(t, stream, tbl.Schema, records...)
	if faults := testenv.Python(t, string(ok(os.ReadFile("testdata/filters.py"))), tbl.dir, stream); len(faults) > 0 {
		t.Errorf("%s", faults)
	}
}

func TestNoFilterMissesARow(t *testing.T) {
	t.Parallel()
	r, tbl := rand.New(rand.NewPCG(*seed, 0)), newTable(t, sample.Schema())
	var records []arrow.Record
	for i := range 8 {
		if i == 4 { // half of the statistics come from a checkpoint
			tbl.checkpoint()
			tbl.forget()
		}
		rec := sample.Record(r, tbl.Schema, 10*i, 1+r.IntN(4))
		for i%4 != 0 && !hasBounds(tbl, rec) { // one odd value costs a file all of them
			rec = sample.Record(r, tbl.Schema, 10*i, 1+r.IntN(4))
		}
		records = append(records, rec)
		tbl.commit(delta.Entry{Add: []delta.File{tbl.write(rec)}})
	}
	expectReaders(t, tbl, records...)
}

func hasBounds(tbl *table, rec arrow.Record) bool {
	entry := ok(delta.Entry{Table: tbl.Table, Add: []delta.File{tbl.write(rec)}}.Marshal())
	return strings.Contains(string(entry), "minValues")
}

func TestAddedColumnsAreNullInOldFiles(t *testing.T) {
	t.Parallel()
	old, gone := record(values(long, "1", "2")), record(values(long, "3"))
	tbl := newTable(t, old.Schema())
	tbl.commit(delta.Entry{Add: []delta.File{tbl.write(old), tbl.write(gone)}})

	columns := []arrow.Array{old.Column(0)}
	for _, dt := range []arrow.DataType{text, laketype.TimestampNTZ, arrow.StructOf(laketype.Field("x", long)), laketype.ListOf(long)} {
		columns = append(columns, array.MakeArrayOfNull(memory.DefaultAllocator, dt, 2))
	}
	widened := record(columns...)
	added := sample.Record(rand.New(rand.NewPCG(1, 0)), widened.Schema(), 4, 3)
	tbl.Schema = widened.Schema()
	tbl.commit(delta.Entry{TableChanged: true, Restate: tbl.files[:1], Remove: slices.Clone(tbl.files[1:]), Add: []delta.File{tbl.write(added)}})
	expectReaders(t, tbl, widened, added)
}

func TestPartitionValuesComeBackFromACheckpointAlone(t *testing.T) {
	t.Parallel()
	all := record(
		values(long, "1", "2", "3", "4", "5", "6"),
		values(text, "A/A", "B B+R&D=%20?#", "2023-06-07 13:00:00", "..", strings.Repeat("é", 40), "NULL"),
		values(laketype.Timestamp, "2023-06-07 13:00:00.000001", "1969-12-31 23:59:59.5", "0001-01-01", "9999-12-31", "NULL", "NULL"),
		values(laketype.TimestampNTZ, "2023-06-07 13:00:00.000001", "1969-12-31 23:59:59.5", "0001-01-01", "9999-12-31", "NULL", "NULL"),
		values(arrow.FixedWidthTypes.Date32, "2023-06-07", "1969-12-31", "0001-01-01", "9999-12-31", "NULL", "NULL"),
		values(&arrow.Decimal128Type{Precision: 30, Scale: 2}, "-3", "0.5", "0", "1234567890123456789012345.67", "NULL", "NULL"),
		values(arrow.PrimitiveTypes.Float64, "0.1", "-1e300", "1e-7", "3", "NULL", "NULL"),
		values(arrow.FixedWidthTypes.Boolean, "true", "false", "true", "false", "NULL", "NULL"),
	)
	fields := all.Schema().Fields()
	fields[7].Name = "_paid in full"
	all = array.NewRecord(arrow.NewSchema(fields, nil), all.Columns(), -1)
	tbl := newTable(t, all.Schema(), "c1", "c2", "c3", "c4", "c5", "c6", "_paid in full")
	var records []arrow.Record
	for row := range all.NumRows() {
		records = append(records, all.NewSlice(row, row+1))
		tbl.commit(delta.Entry{Add: []delta.File{tbl.write(records[row])}})
	}
	tbl.checkpoint()
	tbl.forget()
	expectReaders(t, tbl, records...)
	expectReplay(t, tbl)
}

func TestDeltalakeWritesOnTopOfOurCheckpoint(t *testing.T) {
	t.Parallel()
	rec := record(values(long, "1"))
	tbl := newTable(t, rec.Schema())
	tbl.commit(delta.Entry{})
	tbl.commit(delta.Entry{Add: []delta.File{tbl.write(rec)}})
	tbl.checkpoint()
	tbl.forget()
	testenv.Python(t, `
import sys, deltalake, pyarrow
deltalake.write_deltalake(sys.argv[1], pyarrow.table({"id": [2]}), mode="append")
deltalake.DeltaTable(sys.argv[1]).create_checkpoint()`, tbl.dir)
	if snap := ok(delta.Replay(os.DirFS(tbl.dir), -1)); snap.Version != 2 || len(snap.Files) != 2 {
		t.Errorf("got %+v", snap)
	}
	for version, want := range map[int64]string{1: "commit-1", 2: ""} {
		if got := delta.CommitID(ok(os.ReadFile(filepath.Join(tbl.dir, delta.EntryName(version))))); got != want {
			t.Errorf("version %d has the commit id %q", version, got)
		}
	}
}
