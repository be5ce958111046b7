package testenv

import (
	"bytes"
	_ "embed"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/lakelift/lakelift/internal/literal"
)

//go:embed read_delta.py
var readDelta string

// DeltaRows reads a Delta table with the deltalake package. The table is a
// local path, or a URL as [S3] returns it with the table's path added. A where
// that is not empty is a SQL condition on the rows.
//
// It returns the header and then the rows, sorted as text, each value as
// [literal.Format] spells it.
func DeltaRows(t testing.TB, table, where string) [][]string {
	t.Helper()
	return DeltaReads(t, Read{table, where})[0]
}

// Read holds the arguments of [DeltaRows].
type Read struct{ Table, Where string }

// DeltaReads is [DeltaRows] several times over, starting Python only once.
func DeltaReads(t testing.TB, reads ...Read) [][][]string {
	t.Helper()
	var args []string
	for _, read := range reads {
		args = append(args, read.Table, read.Where)
	}
	streams := bytes.NewReader(Python(t, readDelta, args...))
	tables := make([][][]string, len(reads))
	for i := range tables {
		stream, err := ipc.NewReader(streams)
		check(t, err)
		tables[i] = spell(stream)
		check(t, stream.Err())
		stream.Release()
	}
	return tables
}

func spell(stream *ipc.Reader) [][]string {
	rows := [][]string{nil}
	for _, field := range stream.Schema().Fields() {
		rows[0] = append(rows[0], field.Name)
	}
	for stream.Next() {
		rec := stream.Record()
		for i := range int(rec.NumRows()) {
			row := make([]string, rec.NumCols())
			for j, column := range rec.Columns() {
				row[j] = literal.Format(column, i)
			}
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows[1:], slices.Compare)
	return rows
}
