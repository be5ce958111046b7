package parquetio_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/internal/parquetio"
	"github.com/lakelift/lakelift/internal/sortkey"
	"github.com/lakelift/lakelift/internal/testenv"
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// ok panics on an error, which fails the test with the line that caused it.
func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func schemaOf(name string, dt arrow.DataType) *arrow.Schema {
	return arrow.NewSchema([]arrow.Field{laketype.Field(name, dt)}, nil)
}

// column returns a record of one column named c, from its values in JSON.
func column(t testing.TB, dt arrow.DataType, values string) arrow.Record {
	t.Helper()
	a, _, err := array.FromJSON(memory.DefaultAllocator, dt, strings.NewReader(values))
	if err != nil {
		t.Fatal(err)
	}
	return array.NewRecord(schemaOf("c", dt), []arrow.Array{a}, -1)
}

func write(t testing.TB, records ...arrow.Record) ([]byte, parquetio.Summary) {
	t.Helper()
	var out bytes.Buffer
	w := ok(parquetio.NewWriter(&out, records[0].Schema()))
	for _, rec := range records {
		if err := w.Write(rec); err != nil {
			t.Fatal(err)
		}
	}
	summary := ok(w.Close())
	return out.Bytes(), summary
}

func open(file []byte) (*parquetio.File, error) {
	return parquetio.Open(bytes.NewReader(file), int64(len(file)))
}

func openPath(path string) *parquetio.File { return ok(open(ok(os.ReadFile(path)))) }

// each calls visit with every record of f.
func each(f *parquetio.File, want *arrow.Schema, visit func(arrow.Record)) error {
	for _, g := range f.RowGroups() {
		for rec, err := range f.Read(g.Index, want) {
			if err != nil {
				return err
			}
			visit(rec)
		}
	}
	return nil
}

// spell returns each row as text that differs wherever the values do.
func spell(records ...arrow.Record) (rows []string) {
	var line []byte
	for _, rec := range records {
		for row := range int(rec.NumRows()) {
			line = line[:0]
			for _, a := range rec.Columns() {
				line = append(literal.Append(line, a, row), '|')
			}
			rows = append(rows, strings.TrimSuffix(string(line), "|"))
		}
	}
	return rows
}

func read(f *parquetio.File, want *arrow.Schema) (rows []string, err error) {
	err = each(f, want, func(rec arrow.Record) { rows = append(rows, spell(rec)...) })
	return rows, err
}

func expectRows(t testing.TB, got []string, want ...string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
	for i := range got {
		if got[i] != want[i] {
			t.Fatalf("row %d:\n got %s\nwant %s", i, got[i], want[i])
		}
	}
}

// expectTrueStats checks the statistics of f and of its row groups against its rows.
func expectTrueStats(t testing.TB, f *parquetio.File) {
	t.Helper()
	whole, total := f.Summary().Stats, map[string]int64{}
	for _, g := range f.RowGroups() {
		nulls := map[string]int64{}
		for rec, err := range f.Read(g.Index, f.Schema()) {
			for i, a := range ok(rec, err).Columns() {
				name := rec.ColumnName(i)
				nulls[name] += int64(a.NullN())
				total[name] += int64(a.NullN())
				expectWithin(t, name, a, g.Stats[name])
				expectWithin(t, name, a, whole[name])
			}
		}
		expectNulls(t, g.Stats, nulls)
	}
	expectNulls(t, whole, total)
}

func expectWithin(t testing.TB, name string, a arrow.Array, b parquetio.Bounds) {
	t.Helper()
	if b.Min == nil {
		return
	}
	var key []byte
	keys := sortkey.NewEncoder([]arrow.Array{a})
	for row := range a.Len() {
		if key = keys.Append(key[:0], row); a.IsValid(row) && (bytes.Compare(key, b.Min) < 0 || bytes.Compare(key, b.Max) > 0) {
			t.Fatalf("column %s: %s is outside [%x, %x]", name, literal.Format(a, row), b.Min, b.Max)
		}
	}
}

func expectNulls(t testing.TB, stats parquetio.Stats, nulls map[string]int64) {
	t.Helper()
	for name, b := range stats {
		if b.Nulls != parquetio.UnknownNulls && b.Nulls != nulls[name] {
			t.Fatalf("column %s has %d NULLs, and its statistics say %d", name, nulls[name], b.Nulls)
		}
	}
}

// python runs a script in testdata, which prints only what is wrong.
func python(t *testing.T, name string, args ...string) {
	t.Helper()
	script := string(ok(os.ReadFile("testdata/compare.py"))) + string(ok(os.ReadFile("testdata/"+name)))
	if faults := testenv.Python(t, script, args...); len(faults) > 0 {
		t.Errorf("%s", faults)
	}
}
