//go:build cgo

package duckdb_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/duckdb"
)

func BenchmarkInspect(b *testing.B) {
	for b.Loop() {
		if _, err := duckdb.New().Inspect(b.Context(), connector.Query{SQL: "FROM s.t"}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkRunOneRow(b *testing.B) { benchmarkRun(b, "FROM s.t", orders(b, "1"), false) }

// BenchmarkRun compares the engine with DuckDB alone, over three million rows.
func BenchmarkRun(b *testing.B) {
	input := orders(b, "3000000")
	for _, script := range []struct{ name, sql string }{
		{"copy", "SELECT *, amount * 2 AS twice FROM s.t"},
		{"group", "SELECT customer, sum(amount) AS total, sum(id) AS ids, max(updated) AS latest FROM s.t GROUP BY 1"},
	} {
		b.Run(script.name+"/alone", func(b *testing.B) { benchmarkAlone(b, script.sql, input) })
		b.Run(script.name+"/engine", func(b *testing.B) { benchmarkRun(b, script.sql, input, false) })
		b.Run(script.name+"/in_order", func(b *testing.B) { benchmarkRun(b, script.sql, input, true) })
		b.Run(script.name+"/with_deletions", func(b *testing.B) {
			thinned := input
			thinned.Files = append([]connector.InputFile(nil), input.Files...)
			for i := range thinned.Files {
				thinned.Files[i].Deleted = roaring.BitmapOf(0)
			}
			benchmarkRun(b, script.sql, thinned, false)
		})
	}
}

func orders(b *testing.B, rows string) connector.Input {
	out := connector.Output{Folder: b.TempDir(), FileBytes: 32 << 20}
	result, err := duckdb.New().Run(b.Context(), connector.Query{SQL: `SELECT range id, (hash(range) % 100000)::INT customer,
		(hash(range) % 99999 / 100)::DECIMAL(12,2) amount, DATE '2020-01-01' + (range % 1500)::INT AS day,
		make_timestamp(range * 999983) updated, md5(range::TEXT) note FROM range(` + rows + `)`}, out)
	if err != nil {
		b.Fatal(err)
	}
	input := connector.Input{Name: connector.ObjectName{Schema: "s", Object: "t"}, Columns: result.Columns}
	for _, f := range result.Files {
		input.Files = append(input.Files, connector.InputFile{Location: filepath.Join(out.Folder, f.Name), Rows: f.Rows})
	}
	return input
}

func benchmarkRun(b *testing.B, script string, input connector.Input, keepOrder bool) {
	out := connector.Output{Folder: b.TempDir(), KeepOrder: keepOrder}
	for b.Loop() {
		_, err := duckdb.New().Run(b.Context(), connector.Query{SQL: script, Inputs: []connector.Input{input}}, out)
		if err != nil {
			b.Fatal(err)
		}
		if err := os.RemoveAll(out.Folder); err != nil {
			b.Fatal(err)
		}
	}
}

func benchmarkAlone(b *testing.B, script string, input connector.Input) {
	files, target := filepath.Join(filepath.Dir(input.Files[0].Location), "*.parquet"), filepath.Join(b.TempDir(), "out.parquet")
	for b.Loop() {
		db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false&autoload_known_extensions=false")
		if err != nil {
			b.Fatal(err)
		}
		if _, err := db.Exec("COPY (" + strings.ReplaceAll(script, "s.t", "'"+files+"'") + ") TO '" + target + "'"); err != nil {
			b.Fatal(err)
		}
		db.Close()
		if err := os.Remove(target); err != nil {
			b.Fatal(err)
		}
	}
}
