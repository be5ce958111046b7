package parquetio

import (
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/parquet-go/parquet-go/format"
)

const (
	groupRows  = 128 << 10 // a row group ends at this many rows,
	groupBytes = 10 << 20  // or when its pages and dictionaries take this much memory

	pendingBytes  = 4 << 20 // shared among the columns, for the pages not yet encoded
	minPageTarget = 4 << 10
	maxPageTarget = 128 << 10

	maxDictionaryBytes = 1 << 20

	stepRows  = 2048 // sizes are checked after this many rows,
	stepBytes = 1 << 20
)

var errClosed = errors.New("the Parquet writer is closed")

// A Writer writes one Parquet file. It is not safe for concurrent use. After an
// error, every later call returns that error.
type Writer struct {
	schema   *arrow.Schema
	layout   *layout
	out      *output
	shredder shredder
	rows     int // in the open row group
	err      error
}

// NewWriter starts a file whose columns have lake types. It never closes w.
func NewWriter(w io.Writer, s *arrow.Schema) (*Writer, error) {
	flat, err := parquetSchema(s)
	if err != nil {
		return nil, err
	}
	l, err := newLayout(flat)
	if err != nil {
		return nil, err
	}
	out, err := newOutput(w, flat, len(l.leaves))
	if err != nil {
		return nil, err
	}
	columns, shared := make([]column, len(l.leaves)), newEncoder(len(l.leaves))
	for i, leaf := range l.leaves {
		columns[i].start(leaf, shared)
	}
	return &Writer{schema: s, layout: l, out: out, shredder: shredder{columns: columns}}, nil
}

// Write adds the rows of rec, whose columns must have the schema's types in the
// schema's order. It keeps no reference to rec.
func (w *Writer) Write(rec arrow.Record) error {
	if w.err == nil {
		w.err = w.write(rec)
	}
	return w.err
}

func (w *Writer) write(rec arrow.Record) error {
	if int(rec.NumCols()) != w.schema.NumFields() {
		return fmt.Errorf("a record has %d columns, and the file %d", rec.NumCols(), w.schema.NumFields())
	}
	total := 1
	for i, a := range rec.Columns() {
		if f := w.schema.Field(i); !arrow.TypeEqual(a.DataType(), f.Type) {
			return fmt.Errorf("column %q: a record holds %v, and the file %v", f.Name, a.DataType(), f.Type)
		}
		total += weight(a)
	}
	rows := int(rec.NumRows())
	step := min(max(1, rows/(1+total/stepBytes)), stepRows)
	for from := 0; from < rows; {
		to := min(rows, from+min(step, groupRows-w.rows))
		if err := w.step(rec, from, to); err != nil {
			return err
		}
		from = to
	}
	return nil
}

// step adds rows [from, to), then ends the pages and the row group that are full.
func (w *Writer) step(rec arrow.Record, from, to int) error {
	for i, n := range w.layout.fields {
		if err := w.shredder.shred(n, rec.Column(i), from, to, 0); err != nil {
			return fmt.Errorf("column %q: %w", n.name, err)
		}
	}
	w.rows += to - from
	memory := 0
	for i := range w.shredder.columns {
		c := &w.shredder.columns[i]
		if err := c.flushFullPage(); err != nil {
			return fmt.Errorf("column %q: %w", c.leaf, err)
		}
		memory += c.memory()
	}
	if w.rows == groupRows || memory >= groupBytes {
		return w.flushGroup()
	}
	return nil
}

func (w *Writer) flushGroup() error {
	if w.rows == 0 {
		return nil
	}
	chunks := make([]format.ColumnChunk, len(w.shredder.columns))
	for i := range chunks {
		var err error
		if chunks[i], err = w.shredder.columns[i].flushChunk(w.out); err != nil {
			return err
		}
	}
	w.out.addGroup(int64(w.rows), chunks)
	w.rows = 0
	return nil
}

// Rows returns the number of rows written so far.
func (w *Writer) Rows() int64 { return w.out.footer.NumRows + int64(w.rows) }

// Size estimates the size of the file if it were closed now.
func (w *Writer) Size() int64 {
	size := w.out.offset
	for i := range w.shredder.columns {
		size += int64(w.shredder.columns[i].size())
	}
	return size
}

// Close completes the file. The file is whole only if Close returns no error.
func (w *Writer) Close() (Summary, error) {
	if w.err == nil {
		w.err = w.flushGroup()
	}
	if w.err == nil {
		w.err = w.out.finish()
	}
	if w.err != nil {
		return Summary{}, w.err
	}
	w.err, w.shredder = errClosed, shredder{}
	return (&File{size: w.out.offset, footer: &w.out.footer, layout: w.layout}).Summary(), nil
}
