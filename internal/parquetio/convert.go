package parquetio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakelift/lakelift/internal/literal"
)

// A converter turns the physical values of a leaf into Arrow arrays. Each array
// borrows the converter's buffers and the values.
type converter struct {
	*leaf
	calendar rebasing
	dense    []byte // the values in Arrow's form
	spaced   []byte // the same, with room for the NULLs
	text     vector
}

// convert places values at the positions that are present. Validity is the same
// as a bitmap, and nil if all are.
func (c *converter) convert(values *vector, present []byte, validity *memory.Buffer) (arrow.ArrayData, error) {
	typ, buffers := c.typ, []*memory.Buffer{validity}
	switch typ.ID() {
	case arrow.NULL:
		return array.NewData(typ, len(present), []*memory.Buffer{nil}, nil, len(present), 0), nil
	case arrow.STRING, arrow.BINARY:
		values = c.delimit(values)
		buffers = append(buffers, memory.NewBufferBytes(c.spaceOffsets(values.offsets, present)), memory.NewBufferBytes(values.data))
	case arrow.BOOL:
		c.dense = packBits(c.dense[:0], c.space(values.data, 1, present))
		buffers = append(buffers, memory.NewBufferBytes(c.dense))
	default:
		dense, actual, err := c.fixed(values)
		if err != nil {
			return nil, err
		}
		typ = actual
		buffers = append(buffers, memory.NewBufferBytes(c.space(dense, typ.(arrow.FixedWidthDataType).Bytes(), present)))
	}
	return array.NewData(typ, len(present), buffers, nil, len(present)-values.len(), 0), nil
}

// delimit gives values of a fixed length their offsets, and UUIDs their spelling.
func (c *converter) delimit(values *vector) *vector {
	if values.width == 0 {
		return values
	}
	_, isUUID := c.logical.(*format.UUIDType)
	c.text.reset()
	for i := range values.len() {
		if isUUID {
			c.text.append([]byte(uuid.UUID(values.at(i)).String()))
		} else {
			c.text.append(values.at(i))
		}
	}
	return &c.text
}

// fixed returns values in the form of a fixed-width Arrow type.
func (c *converter) fixed(values *vector) (dense []byte, typ arrow.DataType, err error) {
	c.dense, typ = c.dense[:0], c.typ
	switch id := typ.ID(); {
	case c.physical == format.Int96:
		typ, err = c.int96(values)
	case id == arrow.DECIMAL128 || id == arrow.DECIMAL256:
		err = c.decimals(values, typ.(arrow.FixedWidthDataType).Bytes())
	case id == arrow.INT8:
		err = narrow[int8](&c.dense, values)
	case id == arrow.INT16:
		err = narrow[int16](&c.dense, values)
	case id == arrow.UINT8:
		err = narrow[uint8](&c.dense, values)
	case id == arrow.UINT16:
		err = narrow[uint16](&c.dense, values)
	case id == arrow.FLOAT32 && c.width == 2:
		out := extendAs[float32](&c.dense, values.len())
		for i, half := range view[uint16](values.data) {
			out[i] = literal.Float16(half)
		}
	case c.calendar.shifts(c.leaf):
		c.dense = append(c.dense, values.data...)
		err = c.rebase()
	default:
		return values.data, typ, nil
	}
	return c.dense, typ, err
}

func narrow[T int8 | int16 | uint8 | uint16](dst *[]byte, values *vector) error {
	out := extendAs[T](dst, values.len())
	for i, v := range view[int32](values.data) {
		if out[i] = T(v); int32(out[i]) != v {
			return damaged("%d is out of range for %T", v, out[i])
		}
	}
	return nil
}

// decimals widens values to little-endian two's complement numbers of size bytes.
func (c *converter) decimals(values *vector, size int) error {
	if c.isInteger() {
		words := extendAs[int64](&c.dense, values.len()*size/8)
		if c.width == 4 {
			signExtend(words, view[int32](values.data), size/8)
		} else {
			signExtend(words, view[int64](values.data), size/8)
		}
		return nil
	}
	for i := range values.len() {
		v, sign := values.at(i), byte(0)
		if len(v) > 0 {
			sign = byte(int8(v[0]) >> 7)
		}
		for ; len(v) > size; v = v[1:] {
			if v[0] != sign || (v[1]^sign)&0x80 != 0 {
				return damaged("a value is too large for %v", c.typ)
			}
		}
		c.dense = append(appendRepeated(c.dense, sign, size-len(v)), v...)
		slices.Reverse(c.dense[i*size:])
	}
	return nil
}

func signExtend[T int32 | int64](words []int64, values []T, perValue int) {
	for i, v := range values {
		words[i*perValue] = int64(v)
		for j := 1; j < perValue; j++ {
			words[i*perValue+j] = int64(v) >> 63
		}
	}
}

// int96 reads microseconds, which reach every year that Spark writes. Values
// with finer digits come as nanoseconds instead, for the cast to keep or refuse.
func (c *converter) int96(values *vector) (arrow.DataType, error) {
	out, fine := extendAs[int64](&c.dense, values.len()), false
	nanos := func(i int) int64 { return int64(binary.LittleEndian.Uint64(values.at(i))) }
	for i := range out {
		day := int64(int32(binary.LittleEndian.Uint32(values.at(i)[8:])))
		out[i] = (day-julianEpochDay)*secondsPerDay*1e6 + nanos(i)/1e3 // wraps as Spark's writer does
		fine = fine || nanos(i)%1e3 != 0
	}
	if c.calendar.int96 {
		if err := c.calendar.rebaseTimestamps(out, 1e6); err != nil {
			return nil, err
		}
	}
	if !fine {
		return c.typ, nil
	}
	for i, micros := range out {
		if micros >= math.MaxInt64/1000 || micros <= math.MinInt64/1000 {
			return nil, errors.New("it holds both nanoseconds and years outside 1678 to 2261, which no timestamp type can")
		}
		out[i] = micros*1e3 + nanos(i)%1e3
	}
	return timestampType(arrow.Nanosecond, true), nil
}

func (c *converter) rebase() error {
	if t, ok := c.typ.(*arrow.TimestampType); ok {
		return c.calendar.rebaseTimestamps(view[int64](c.dense), int64(time.Second/t.Unit.Multiplier()))
	}
	days := view[int32](c.dense)
	for i, day := range days {
		rebased := rebaseDay(int64(day))
		if days[i] = int32(rebased); int64(days[i]) != rebased {
			return fmt.Errorf("day %d cannot be rebased", day)
		}
	}
	return nil
}

// space returns values of size bytes with a zero at each position not present.
func (c *converter) space(dense []byte, size int, present []byte) []byte {
	if len(dense) == size*len(present) {
		return dense
	}
	c.spaced = c.spaced[:0]
	out := extend(&c.spaced, size*len(present))
	switch size {
	case 4:
		scatter(view[uint32](out), view[uint32](dense), present)
	case 8:
		scatter(view[uint64](out), view[uint64](dense), present)
	default:
		clear(out)
		for i, p := range present {
			if p != 0 {
				dense = dense[copy(out[i*size:], dense[:size]):]
			}
		}
	}
	return out
}

func scatter[T uint32 | uint64](dst, src []T, present []byte) {
	i := 0
	for next := 0; next < len(src); i++ {
		dst[i] = src[next] * T(present[i])
		next += int(present[i])
	}
	clear(dst[i:])
}

func (c *converter) spaceOffsets(offsets []uint32, present []byte) []byte {
	if len(offsets) == len(present)+1 {
		return bytesOf(offsets)
	}
	c.spaced = c.spaced[:0]
	out, next := extendAs[uint32](&c.spaced, len(present)+1), 0
	out[0] = 0
	for i, p := range present {
		next += int(p)
		out[i+1] = offsets[next]
	}
	return c.spaced
}
