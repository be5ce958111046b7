// Package sortkey writes values of lake types as bytes, such that bytes.Equal
// is equality by value and bytes.Compare is their order. No key is a prefix of
// another of its type, so the keys of several columns can follow each other.
//
// NULL is a value, and sorts first. Strings sort by their bytes. -0 equals 0,
// and all NaNs are equal and greatest. A number keeps its key when its integer
// type, its float type or its precision widens.
//
// The catalog stores keys, so the encoding is part of the lake's format.
package sortkey

import (
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/bitutil"
	"github.com/apache/arrow/go/v15/arrow/decimal128"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/internal/literal"
)

// Append appends the key of one value. An [Encoder] is faster for many. Both may
// write to the spare capacity of dst past the key.
func Append(dst []byte, a arrow.Array, row int) []byte {
	c := newColumn(a, false)
	return c.append(dst, row)
}

// Encoder writes the keys of rows without allocating. It is valid as long as
// its arrays are, and safe for concurrent use.
type Encoder struct {
	columns []column
}

// NewEncoder returns an encoder for the rows of some columns.
func NewEncoder(columns []arrow.Array) *Encoder {
	return &Encoder{columns: newColumns(columns, false)}
}

// NewExactEncoder is [NewEncoder] for telling whether a row has changed: its
// -0 differs from 0.
func NewExactEncoder(columns []arrow.Array) *Encoder {
	return &Encoder{columns: newColumns(columns, true)}
}

// Append appends the key of a row.
func (e *Encoder) Append(dst []byte, row int) []byte {
	for i := range e.columns {
		dst = e.columns[i].append(dst, row)
	}
	return dst
}

// HasNull reports whether any column is NULL in a row.
func (e *Encoder) HasNull(row int) bool {
	for i := range e.columns {
		if e.columns[i].isNull(row) {
			return true
		}
	}
	return false
}

// column is an array's buffers, laid open. Which are set depends on id.
type column struct {
	id         arrow.Type
	signedZero bool
	offset     int
	validity   []byte
	bytes      []byte
	int16s     []int16
	int32s     []int32 // also the offsets of strings, lists and maps
	int64s     []int64
	float32s   []float32
	float64s   []float64
	decimals   []decimal128.Num
	children   []column
	array      arrow.Array
}

func newColumns(arrays []arrow.Array, signedZero bool) []column {
	columns := make([]column, len(arrays))
	for i, a := range arrays {
		columns[i] = newColumn(a, signedZero)
	}
	return columns
}

func newColumn(a arrow.Array, signedZero bool) column {
	c := column{
		id: a.DataType().ID(), signedZero: signedZero,
		offset: a.Data().Offset(), validity: a.NullBitmapBytes(), array: a,
	}
	buffers := a.Data().Buffers()
	switch c.id {
	case arrow.BOOL, arrow.INT8:
		c.bytes = bytesAt(buffers, 1)
	case arrow.INT16:
		c.int16s = arrow.Int16Traits.CastFromBytes(bytesAt(buffers, 1))
	case arrow.INT32, arrow.DATE32:
		c.int32s = arrow.Int32Traits.CastFromBytes(bytesAt(buffers, 1))
	case arrow.INT64, arrow.TIMESTAMP:
		c.int64s = arrow.Int64Traits.CastFromBytes(bytesAt(buffers, 1))
	case arrow.FLOAT32:
		c.float32s = arrow.Float32Traits.CastFromBytes(bytesAt(buffers, 1))
	case arrow.FLOAT64:
		c.float64s = arrow.Float64Traits.CastFromBytes(bytesAt(buffers, 1))
	case arrow.DECIMAL128:
		c.decimals = arrow.Decimal128Traits.CastFromBytes(bytesAt(buffers, 1))
	case arrow.STRING, arrow.BINARY:
		c.int32s, c.bytes = arrow.Int32Traits.CastFromBytes(bytesAt(buffers, 1)), bytesAt(buffers, 2)
	case arrow.LIST, arrow.MAP:
		c.int32s = arrow.Int32Traits.CastFromBytes(bytesAt(buffers, 1))
		c.children = []column{newColumn(a.(array.ListLike).ListValues(), signedZero)}
	case arrow.STRUCT:
		s := a.(*array.Struct)
		for i := range s.NumField() {
			c.children = append(c.children, newColumn(s.Field(i), signedZero))
		}
	default: // not a lake type
	}
	return c
}

func bytesAt(buffers []*memory.Buffer, i int) []byte {
	if buffers[i] == nil {
		return nil
	}
	return buffers[i].Bytes()
}

func (c *column) isNull(row int) bool {
	return len(c.validity) != 0 && bitutil.BitIsNotSet(c.validity, c.offset+row)
}

func (c *column) append(dst []byte, row int) []byte {
	if c.isNull(row) {
		return append(dst, null)
	}
	switch at := c.offset + row; c.id {
	case arrow.INT64, arrow.TIMESTAMP:
		return appendInt(dst, c.int64s[at])
	case arrow.INT32, arrow.DATE32:
		return appendInt(dst, int64(c.int32s[at]))
	case arrow.INT16:
		return appendInt(dst, int64(c.int16s[at]))
	case arrow.INT8:
		return appendInt(dst, int64(int8(c.bytes[at])))
	case arrow.BOOL:
		return appendInt(dst, int64(c.bytes[at/8]>>(at%8)&1))
	case arrow.STRING, arrow.BINARY:
		return appendBytes(dst, c.bytes[c.int32s[at]:c.int32s[at+1]])
	case arrow.DECIMAL128:
		return appendDecimal(dst, c.decimals[at])
	case arrow.FLOAT64:
		return appendFloat(dst, c.float64s[at], c.signedZero)
	case arrow.FLOAT32:
		return appendFloat(dst, float64(c.float32s[at]), c.signedZero)
	default:
		return c.appendCompound(dst, row)
	}
}

func (c *column) appendCompound(dst []byte, row int) []byte {
	switch at := c.offset + row; c.id {
	case arrow.STRUCT:
		dst = append(dst, present)
		for i := range c.children {
			dst = c.children[i].append(dst, row)
		}
		return dst
	case arrow.LIST, arrow.MAP:
		dst = append(dst, present)
		for i := c.int32s[at]; i < c.int32s[at+1]; i++ {
			dst = c.children[0].append(append(dst, present), int(i))
		}
		return append(dst, null)
	default: // not a lake type, but its text still tells values apart
		return appendBytes(dst, literal.Append(nil, c.array, row))
	}
}
