package batch

import (
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/bitutil"
	"github.com/apache/arrow/go/v15/arrow/decimal128"
	"github.com/apache/arrow/go/v15/arrow/memory"
)

// Take copies the given rows of a record of lake types, in the given order.
// A row of -1 gives NULLs.
func Take(rec arrow.Record, rows []int) arrow.Record {
	arrays := make([]arrow.Array, rec.NumCols())
	for i, a := range rec.Columns() {
		arrays[i] = TakeArray(a, rows)
	}
	return array.NewRecord(rec.Schema(), arrays, int64(len(rows)))
}

// TakeArray is [Take] for one array.
func TakeArray(a arrow.Array, rows []int) arrow.Array {
	rows = Present(a, rows)
	switch a := a.(type) {
	case *array.Null:
		return array.NewNull(len(rows))
	case *array.Boolean:
		return assemble(a.DataType(), rows, nil, takeBooleans(a, rows))
	case *array.String, *array.Binary:
		offsets, values := takeVariable(a.Data(), rows)
		return assemble(a.DataType(), rows, nil, offsets, values)
	case *array.Struct:
		fields := make([]arrow.Array, a.NumField())
		for i := range fields {
			fields[i] = TakeArray(a.Field(i), rows)
		}
		return Struct(a.DataType(), rows, fields)
	case array.ListLike:
		offsets, elements := Elements(a, rows)
		return List(a.DataType(), rows, offsets, TakeArray(a.ListValues(), elements))
	}
	return assemble(a.DataType(), rows, nil, takeFixed(a, rows))
}

// Present returns rows with -1 in place of those where a is NULL. It does not
// change rows, but may return it.
func Present(a arrow.Array, rows []int) []int {
	validity, offset := a.NullBitmapBytes(), a.Data().Offset()
	if len(validity) == 0 {
		return rows
	}
	present := make([]int, len(rows))
	for i, row := range rows {
		if row >= 0 && bitutil.BitIsNotSet(validity, offset+row) {
			row = -1
		}
		present[i] = row
	}
	return present
}

// Elements returns where the elements of the given rows are in a.ListValues(),
// and the offsets that divide them into those rows. A row of -1 has none.
func Elements(a array.ListLike, rows []int) (offsets []int32, elements []int) {
	offsets = make([]int32, len(rows)+1)
	for i, row := range rows {
		if row >= 0 {
			for at, end := a.ValueOffsets(row); at < end; at++ {
				elements = append(elements, int(at))
			}
		}
		offsets[i+1] = int32(len(elements))
	}
	return offsets, elements
}

// Struct makes a struct array of its fields. It is NULL where rows holds -1.
func Struct(dt arrow.DataType, rows []int, fields []arrow.Array) arrow.Array {
	return assemble(dt, rows, fields)
}

// List makes a list array of its elements, or a map array of its entries. It
// is NULL where rows holds -1.
func List(dt arrow.DataType, rows []int, offsets []int32, elements arrow.Array) arrow.Array {
	return assemble(dt, rows, []arrow.Array{elements}, bufferOf(offsets))
}

func assemble(dt arrow.DataType, rows []int, children []arrow.Array, buffers ...*memory.Buffer) arrow.Array {
	childData := make([]arrow.ArrayData, len(children))
	for i, child := range children {
		childData[i] = child.Data()
	}
	validity, nulls := validityOf(rows)
	buffers = append([]*memory.Buffer{validity}, buffers...)
	return array.MakeFromData(array.NewData(dt, len(rows), buffers, childData, nulls, 0))
}

func validityOf(rows []int) (validity *memory.Buffer, nulls int) {
	for _, row := range rows {
		if row < 0 {
			nulls++
		}
	}
	if nulls == 0 {
		return nil, 0
	}
	bits := emptyBitmap(nil, len(rows))
	for i, row := range rows {
		if row >= 0 {
			bitutil.SetBit(bits, i)
		}
	}
	return memory.NewBufferBytes(bits), nulls
}

func takeBooleans(a *array.Boolean, rows []int) *memory.Buffer {
	bits := emptyBitmap(nil, len(rows))
	for i, row := range rows {
		if row >= 0 && a.Value(row) {
			bitutil.SetBit(bits, i)
		}
	}
	return memory.NewBufferBytes(bits)
}

func takeFixed(a arrow.Array, rows []int) *memory.Buffer {
	switch a.DataType().(arrow.FixedWidthDataType).BitWidth() {
	case 8:
		return gather[int8](a.Data(), rows)
	case 16:
		return gather[int16](a.Data(), rows)
	case 32:
		return gather[int32](a.Data(), rows)
	case 64:
		return gather[int64](a.Data(), rows)
	default:
		return gather[decimal128.Num](a.Data(), rows)
	}
}

func gather[T any](data arrow.ArrayData, rows []int) *memory.Buffer {
	from, offset := valuesOf[T](data.Buffers()[1]), data.Offset()
	to := make([]T, len(rows))
	for i, row := range rows {
		if row >= 0 {
			to[i] = from[offset+row]
		}
	}
	return bufferOf(to)
}

func takeVariable(data arrow.ArrayData, rows []int) (offsets, values *memory.Buffer) {
	starts, from, offset := valuesOf[int32](data.Buffers()[1]), valuesOf[byte](data.Buffers()[2]), data.Offset()
	ends := make([]int32, len(rows)+1)
	for i, row := range rows {
		ends[i+1] = ends[i]
		if row >= 0 {
			ends[i+1] += starts[offset+row+1] - starts[offset+row]
		}
	}
	to := make([]byte, ends[len(rows)])
	for i, row := range rows {
		if row >= 0 {
			copy(to[ends[i]:ends[i+1]], from[starts[offset+row]:])
		}
	}
	return bufferOf(ends), bufferOf(to)
}

// Concatenate returns a copy of the rows of some records, which have one schema.
func Concatenate(records []arrow.Record) (_ arrow.Record, err error) {
	columns := make([]arrow.Array, records[0].NumCols())
	for i := range columns {
		pieces := make([]arrow.Array, len(records))
		for j, rec := range records {
			pieces[j] = rec.Column(i)
		}
		if columns[i], err = array.Concatenate(pieces, memory.DefaultAllocator); err != nil {
			return nil, err
		}
	}
	return array.NewRecord(records[0].Schema(), columns, int64(columns[0].Len())), nil
}
