package parquetfile

import (
	"errors"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/internal/cast"
	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/internal/literal"
)

// writer converts a file's records to the table's types.
type writer struct {
	want  *arrow.Schema
	out   fileformat.Output
	lines []int64
}

// write hands on rows, of which the first has this index in its file. It
// finds the ones that do not convert by halving.
func (w *writer) write(rows arrow.Record, first int64) error {
	n := rows.NumRows()
	converted, column, err := w.convert(rows)
	var misfit *cast.Error
	switch {
	case err == nil:
		w.lines = w.lines[:0]
		for row := range n {
			w.lines = append(w.lines, first+row+1)
		}
		return w.out.Write(converted, w.lines)
	case !errors.As(err, &misfit):
		return fileformat.OptionError("column \"" + column + "\": " + err.Error())
	case n == 1:
		return w.reject(rows, first, column, misfit.Err)
	}
	if err := w.write(rows.NewSlice(0, n/2), first); err != nil {
		return err
	}
	return w.write(rows.NewSlice(n/2, n), first+n/2)
}

func (w *writer) convert(rows arrow.Record) (_ arrow.Record, failed string, err error) {
	columns := make([]arrow.Array, rows.NumCols())
	for i := range columns {
		if columns[i], err = cast.Array(rows.Column(i), w.want.Field(i).Type); err == nil {
			err = cast.Check(columns[i])
		}
		if err != nil {
			return nil, rows.ColumnName(i), err
		}
	}
	return array.NewRecord(w.want, columns, rows.NumRows()), "", nil
}

// reject reports the one row of a record, spelt as JSON.
func (w *writer) reject(row arrow.Record, index int64, column string, cause error) error {
	text := literal.Append(nil, array.RecordToStructArray(row), 0)
	return w.out.Reject(fileformat.Malformed{Line: index + 1, Text: text, Column: column, Misfit: true, Err: cause})
}
