package parquetio

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/decimal128"
)

var errNullKey = errors.New("a map key is NULL")

// A shredder takes Arrow arrays apart into the stripes of their columns.
type shredder struct {
	columns []column
	present []byte // scratch: 1 for each value that is not NULL
}

// shred appends rows [from, to) of a. The first has repetition level rep.
func (s *shredder) shred(n *node, a arrow.Array, from, to int, rep byte) error {
	if n.children == nil {
		return s.scalars(n, a, from, to, rep)
	}
	for row := from; row < to; row++ {
		if err := s.nested(n, a, row, rep); err != nil {
			return err
		}
		rep = n.rep
	}
	return nil
}

func (s *shredder) nested(n *node, a arrow.Array, row int, rep byte) error {
	if a.IsNull(row) {
		if n.def == n.slot {
			return errNullKey
		}
		s.absent(n, rep, n.def-1)
		return nil
	}
	switch a := a.(type) {
	case *array.Struct:
		for i, child := range n.children {
			if err := s.shred(child, a.Field(i), row, row+1, rep); err != nil {
				return err
			}
		}
	case array.ListLike:
		if from, to := a.ValueOffsets(row); from < to {
			return s.shred(n.children[0], a.ListValues(), int(from), int(to), rep)
		}
		s.absent(n, rep, n.def)
	}
	return nil
}

// absent gives every leaf below n a slot with no value.
func (s *shredder) absent(n *node, rep, def byte) {
	for _, child := range n.children {
		s.absent(child, rep, def)
	}
	if n.children == nil {
		dst := &s.columns[n.leaf.index].pending
		dst.def = append(dst.def, def)
		if n.rep > 0 {
			dst.rep = append(dst.rep, rep)
		}
	}
}

func (s *shredder) scalars(n *node, a arrow.Array, from, to int, rep byte) error {
	dst := &s.columns[n.leaf.index].pending
	if n.rep > 0 {
		dst.rep = appendRepeated(append(dst.rep, rep), n.rep, to-from-1)
	}
	if a.NullN() == 0 {
		dst.def = appendRepeated(dst.def, n.def, to-from)
		return appendValues(&dst.values, a, from, to, nil)
	}
	s.present = unpackBits(s.present[:0], a.NullBitmapBytes(), a.Data().Offset()+from, to-from)
	def, all := extend(&dst.def, to-from), byte(1)
	for i, p := range s.present {
		def[i] = n.def - 1 + p
		all &= p
	}
	if all == 0 && n.def == n.slot {
		return errNullKey
	}
	return appendValues(&dst.values, a, from, to, s.present)
}

// appendValues appends those of rows [from, to) that are present; nil is all.
func appendValues(dst *vector, a arrow.Array, from, to int, present []byte) error {
	data := a.Data()
	from, to = from+data.Offset(), to+data.Offset()
	var buffer []byte
	if b := data.Buffers()[1]; b != nil {
		buffer = b.Bytes()
	}
	if a.NullN() == a.Len() {
		return nil
	}
	switch a.DataType().ID() {
	case arrow.BOOL:
		start := len(dst.data)
		dst.data = unpackBits(dst.data, buffer, from, to-from)
		dst.data = dst.data[:start+compact(dst.data[start:], dst.data[start:], present)]
	case arrow.INT8:
		appendWidened(dst, view[int8](buffer)[from:to], present)
	case arrow.INT16:
		appendWidened(dst, view[int16](buffer)[from:to], present)
	case arrow.INT32, arrow.FLOAT32, arrow.DATE32:
		appendFixed(dst, view[uint32](buffer)[from:to], present)
	case arrow.INT64, arrow.FLOAT64, arrow.TIMESTAMP:
		appendFixed(dst, view[uint64](buffer)[from:to], present)
	case arrow.DECIMAL128:
		return appendDecimals(dst, view[decimal128.Num](buffer)[from:to], present, a.DataType().(*arrow.Decimal128Type))
	default:
		var text []byte
		if b := data.Buffers()[2]; b != nil {
			text = b.Bytes()
		}
		appendStrings(dst, &vector{data: text, offsets: view[uint32](buffer)[from : to+1]}, present)
	}
	return nil
}

// compact copies the values that are present to the front of dst, and counts them.
func compact[T any](dst, src []T, present []byte) int {
	if present == nil {
		return copy(dst, src)
	}
	n := 0
	for i, p := range present {
		dst[n] = src[i] // unconditional, because NULLs fall at random and a branch would mispredict
		n += int(p)
	}
	return n
}

func appendFixed[T any](dst *vector, values []T, present []byte) {
	start := len(dst.data)
	n := compact(extendAs[T](&dst.data, len(values)), values, present)
	dst.data = dst.data[:start+n*dst.width]
}

func appendWidened[T int8 | int16](dst *vector, values []T, present []byte) {
	for i, v := range values {
		if present == nil || present[i] != 0 {
			dst.data = binary.LittleEndian.AppendUint32(dst.data, uint32(v))
		}
	}
}

func appendDecimals(dst *vector, values []decimal128.Num, present []byte, t *arrow.Decimal128Type) error {
	start := len(dst.data)
	extend(&dst.data, len(values)*dst.width)
	data := dst.data[:start]
	for i, v := range values {
		low := int64(v.LowBits())
		switch fits := v.HighBits() == low>>63; {
		case present != nil && present[i] == 0:
		case dst.width == 8 && fits:
			data = binary.LittleEndian.AppendUint64(data, uint64(low))
		case dst.width == 4 && fits && low == int64(int32(low)):
			data = binary.LittleEndian.AppendUint32(data, uint32(low))
		case dst.width == 16:
			data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(data, uint64(v.HighBits())), uint64(low))
		default:
			return fmt.Errorf("a value has more than %d digits", t.Precision)
		}
	}
	dst.data = data
	return nil
}

func appendStrings(dst, src *vector, present []byte) {
	var hidden uint32 // Arrow lets a NULL take up bytes, though it seldom does
	for i, p := range present {
		hidden |= (src.offsets[i+1] - src.offsets[i]) * uint32(1-p)
	}
	if hidden == 0 {
		start := len(dst.offsets)
		dst.appendRange(src, 0, src.len())
		dst.offsets = dst.offsets[:start+compact(dst.offsets[start:], dst.offsets[start:], present)]
		return
	}
	for i, p := range present {
		if p != 0 {
			dst.append(src.at(i))
		}
	}
}

// weight estimates the bytes of the values of a, which may be a slice.
func weight(a arrow.Array) int {
	if a.Len() == 0 {
		return 0
	}
	total := 8 * a.Len()
	switch a := a.(type) {
	case array.BinaryLike:
		total += len(a.ValueBytes())
	case *array.Struct:
		for i := range a.NumField() {
			total += weight(a.Field(i))
		}
	case array.ListLike:
		from, _ := a.ValueOffsets(0)
		if _, to := a.ValueOffsets(a.Len() - 1); from < to {
			total += weight(a.ListValues()) / a.ListValues().Len() * int(to-from)
		}
	}
	return total
}
