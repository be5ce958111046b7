// Package formulafile writes the Parquet files that hold a table's formula
// columns, row for row with its own files.
package formulafile

import (
	"context"
	"io"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/parquetio"
	"github.com/lakelift/lakelift/storage"
)

// Writer writes values for the live rows of a table's file, and NULLs for
// the dead ones. So an engine can lay the two files side by side.
type Writer struct {
	parquet *parquetio.Writer
	dead    roaring.IntPeekable
	written int64
}

// Write has fill write a formula file for one of a snapshot's.
func Write(ctx context.Context, out io.Writer, s *storage.Snapshot, of storage.File, columns *arrow.Schema, fill func(*Writer) error) error {
	whole, err := s.Physical(ctx, storage.FileRows{File: of, Omitted: roaring.New()})
	if err != nil {
		return err
	}
	w := &Writer{dead: whole.Omitted.Iterator()}
	if w.parquet, err = parquetio.NewWriter(out, columns); err != nil {
		return err
	}
	if err := fill(w); err != nil {
		return err
	}
	_, err = w.parquet.Close()
	return err
}

// Write takes the values of the next live rows.
func (w *Writer) Write(rec arrow.Record) error {
	if !w.dead.HasNext() {
		return w.parquet.Write(rec)
	}
	rows := w.passDead(make([]int, 0, rec.NumRows()))
	for row := range int(rec.NumRows()) {
		rows = w.passDead(append(rows, row))
	}
	w.written += int64(len(rows))
	return w.parquet.Write(batch.Take(rec, rows))
}

// passDead adds the dead rows that come next.
func (w *Writer) passDead(rows []int) []int {
	for w.dead.HasNext() && int64(w.dead.PeekNext()) == w.written+int64(len(rows)) {
		w.dead.Next()
		rows = append(rows, -1) // which is taken as NULL
	}
	return rows
}
