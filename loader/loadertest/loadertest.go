// Package loadertest holds what a host's unit tests need: a temporary lake, a
// source made of literal rows, and tables read back as rows.
//
//	lake := loadertest.NewLake(t)
//	orders := schema.Table{Name: "orders", Key: []string{"id"}}
//	loadertest.Load(t, lake, "sales", orders, "id,status", "1,open", "2,open")
//	loadertest.Load(t, lake, "sales", orders, "id,status", "2,paid")
//	loadertest.Expect(t, lake, "sales.orders", "id,status", "1,open", "2,paid")
//
// Rows are written as lines of CSV, a header first, with NULL for NULL. A column
// is a long if all its values are integers, and otherwise a string, unless the
// header gives a type: "id:int,price:decimal(12,2),day:date".
package loadertest

import (
	"context"
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// NewLake returns an empty lake, which is closed and removed when the test ends.
func NewLake(t testing.TB) *storage.Lake {
	t.Helper()
	lake, err := storage.Open(context.Background(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := lake.Close(); err != nil {
			t.Error(err)
		}
	})
	return lake
}

// Run runs a plan, and ends the test if any object fails.
func Run(t testing.TB, plan loader.LoadPlan) *loader.Report {
	t.Helper()
	report, err := loader.Run(context.Background(), plan)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// Load brings rows to a table of the named schema as an incremental load, in
// place of the table's own datasets, and ends the test if that fails.
func Load(t testing.TB, lake *storage.Lake, schemaName string, table schema.Table, lines ...string) loader.ObjectReport {
	t.Helper()
	source := NewSource()
	source.Set(table.Name, lines...)
	table.Datasets = []schema.Dataset{{Source: "literal", Table: table.Name, Incremental: true}}
	return Run(t, loader.LoadPlan{
		Lake:    lake,
		Sources: map[string]connector.Source{"literal": source},
		Schemas: []schema.Schema{{Name: schemaName, Tables: []schema.Table{table}}},
	}).Objects[0]
}

// Rows returns the latest version of the object named schema.object: a header,
// then its rows in the order of their text. With columns, it has only those.
func Rows(t testing.TB, lake *storage.Lake, object string, columns ...string) []string {
	t.Helper()
	ctx := context.Background()
	snapshot, err := lake.Snapshot(ctx, object)
	if err != nil {
		t.Fatal(err)
	}
	defer snapshot.Close()
	if len(columns) == 0 {
		columns = laketype.Names(snapshot.Schema())
	}
	lines, values := []string{line(columns)}, make([]string, len(columns))
	for rec, err := range snapshot.Batches(ctx, columns...) {
		if err != nil {
			t.Fatal(err)
		}
		for row := range int(rec.NumRows()) {
			for i, column := range rec.Columns() {
				values[i] = literal.Format(column, row)
			}
			lines = append(lines, line(values))
		}
	}
	slices.Sort(lines[1:])
	return lines
}

func line(values []string) string {
	var text strings.Builder
	w := csv.NewWriter(&text)
	_ = w.Write(values) // a strings.Builder cannot fail
	w.Flush()
	return strings.TrimSuffix(text.String(), "\n")
}

// Expect fails the test unless the object holds exactly the rows, in any order,
// in the columns that the header names.
func Expect(t testing.TB, lake *storage.Lake, object, header string, rows ...string) {
	t.Helper()
	columns, err := csv.NewReader(strings.NewReader(header)).Read()
	if err != nil {
		t.Fatalf("header %q: %v", header, err)
	}
	got, want := Rows(t, lake, object, columns...)[1:], slices.Sorted(slices.Values(rows))
	if !slices.Equal(got, want) {
		t.Errorf("%s (%s) holds\n\t%s\nwant\n\t%s", object, header, strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}
