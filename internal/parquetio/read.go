package parquetio

import (
	"errors"
	"fmt"
	"iter"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/internal/cast"
	"github.com/lakelift/lakelift/internal/laketype"
)

// Read yields the rows of one row group as records of the schema want. Its
// columns are found by name in any letter case; one that the file lacks is all
// NULL, and one of another type is cast. A value that cannot be cast gives a
// *cast.Error whose Row counts from 0 at the start of the file.
//
// A record is valid until the next step, even if it is retained. An error ends
// the sequence.
func (f *File) Read(group int, want *arrow.Schema) iter.Seq2[arrow.Record, error] {
	return func(yield func(arrow.Record, error) bool) {
		r, err := f.newGroupReader(group, want)
		if err != nil {
			yield(nil, err)
			return
		}
		for r.left > 0 {
			rec, err := r.next()
			if !yield(rec, err) || err != nil {
				return
			}
		}
	}
}

type groupReader struct {
	want      *arrow.Schema
	columns   []*assembler // for each wanted column; nil if the file lacks it
	cursors   []*cursor
	row, left int64
}

func (f *File) newGroupReader(group int, want *arrow.Schema) (*groupReader, error) {
	if group < 0 || group >= len(f.footer.RowGroups) {
		return nil, fmt.Errorf("the file has no row group %d", group)
	}
	r := &groupReader{want: want, columns: make([]*assembler, want.NumFields()), left: f.footer.RowGroups[group].NumRows}
	for i := range group {
		r.row += f.footer.RowGroups[i].NumRows
	}
	shared := &decoder{}
	for i := range r.columns {
		found := laketype.Index(f.schema, want.Field(i).Name)
		if found < 0 {
			continue
		}
		n := f.layout.fields[found]
		if len(f.schema.FieldIndices(n.name)) > 1 {
			return nil, fmt.Errorf("the file has more than one column named %q", n.name)
		}
		r.columns[i] = f.newAssembler(group, n, shared)
		r.cursors = r.columns[i].cursors(r.cursors)
	}
	return r, nil
}

func (r *groupReader) next() (_ arrow.Record, err error) {
	defer recoverDamage(&err)
	rows, err := r.batch()
	if err != nil {
		return nil, err
	}
	arrays := make([]arrow.Array, len(r.columns))
	for i := range arrays {
		if arrays[i], err = r.column(i, rows); err != nil {
			return nil, fmt.Errorf("column %q: %w", r.want.Field(i).Name, err)
		}
	}
	if r.row, r.left = r.row+int64(rows), r.left-int64(rows); r.left == 0 {
		for _, c := range r.cursors {
			if err := c.finish(); err != nil {
				return nil, fmt.Errorf("column %q: %w", c.leaf, err)
			}
		}
	}
	return array.NewRecord(r.want, arrays, int64(rows)), nil
}

// batch returns the number of rows in the next record.
func (r *groupReader) batch() (int, error) {
	const valuesPerRecord = 256 << 10
	rows := min(max(valuesPerRecord/max(1, len(r.cursors)), 256), int(min(r.left, batchRows)))
	for _, c := range r.cursors {
		n, err := c.batch()
		if err != nil {
			return 0, fmt.Errorf("column %q: %w", c.leaf, err)
		}
		rows = min(rows, n)
	}
	return rows, nil
}

func (r *groupReader) column(i, rows int) (arrow.Array, error) {
	typ := r.want.Field(i).Type
	if r.columns[i] == nil {
		return array.MakeArrayOfNull(memory.DefaultAllocator, typ, rows), nil
	}
	data, err := r.columns[i].next(rows)
	if err != nil {
		return nil, err
	}
	a := array.MakeFromData(data)
	if arrow.TypeEqual(a.DataType(), typ) {
		return a, nil
	}
	a, err = cast.Array(a, typ)
	if bad, ok := errors.AsType[*cast.Error](err); ok {
		return nil, &cast.Error{Row: int(r.row) + bad.Row, Err: bad.Err}
	}
	return a, err
}
