package sqldb

import (
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
)

// list collects the elements of a list column. The column's own field holds
// where each row's elements end.
type list struct {
	column   int
	dt       arrow.DataType
	elements *batch.Builder
}

// EndList appends a list of the values that Elements got since the last.
func (f *Field) EndList() { f.AppendInt32(int32(f.Elements.Len())) }

// listsOf returns the lists among the columns, and the columns as a builder holds them.
func listsOf(columns *arrow.Schema) (lists []list, flat *arrow.Schema) {
	fields := columns.Fields()
	for i, field := range fields {
		if dt, ok := field.Type.(*arrow.ListType); ok {
			elements := arrow.NewSchema([]arrow.Field{laketype.Field(field.Name, dt.Elem())}, nil)
			lists = append(lists, list{column: i, dt: dt, elements: batch.NewBuilder(elements)})
			fields[i].Type = arrow.PrimitiveTypes.Int32
		}
	}
	return lists, arrow.NewSchema(fields, nil)
}

// withLists returns a builder's record as one of the columns.
func withLists(flat arrow.Record, columns *arrow.Schema, lists []list) arrow.Record {
	arrays := slices.Clone(flat.Columns())
	for _, l := range lists {
		if ends, ok := arrays[l.column].(*array.Int32); ok {
			arrays[l.column] = l.array(ends)
		}
	}
	return array.NewRecord(columns, arrays, flat.NumRows())
}

func (l list) array(ends *array.Int32) arrow.Array {
	rows, offsets := make([]int, ends.Len()), make([]int32, ends.Len()+1)
	for row := range rows {
		if offsets[row+1] = ends.Value(row); ends.IsNull(row) {
			rows[row], offsets[row+1] = -1, offsets[row]
		}
	}
	return batch.List(l.dt, rows, offsets, l.elements.Column(0).Array())
}
