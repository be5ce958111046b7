package parquetio

import (
	"encoding/binary"

	"github.com/parquet-go/bitpack/unsafecast"
)

// A stripe is a run of one leaf column: a pair of levels for each slot, and a
// value for each slot that is not NULL or an empty list.
type stripe struct {
	rep, def []byte // rep stays empty outside lists and maps
	values   vector
}

func (s *stripe) reset() {
	s.rep, s.def = s.rep[:0], s.def[:0]
	s.values.reset()
}

// resetTo empties s for values of another width.
func (s *stripe) resetTo(width int) {
	s.values.width = width
	s.reset()
}

func (s *stripe) size() int { return len(s.rep) + len(s.def) + s.values.size() }

// A vector holds physical values back to back. A boolean takes a byte.
type vector struct {
	width   int // of each value, or 0 if offsets delimit them
	data    []byte
	offsets []uint32 // one more than there are values, starting at 0
}

func newVector(width int) vector {
	v := vector{width: width}
	v.reset()
	return v
}

func (v *vector) reset() {
	v.data, v.offsets = v.data[:0], v.offsets[:0]
	if v.width == 0 {
		v.offsets = append(v.offsets, 0)
	}
}

// resetTo empties v for values of another width.
func (v *vector) resetTo(width int) {
	v.width = width
	v.reset()
}

func (v *vector) len() int {
	if v.width == 0 {
		return len(v.offsets) - 1
	}
	return len(v.data) / v.width
}

func (v *vector) size() int { return len(v.data) + 4*len(v.offsets) }

func (v *vector) at(i int) []byte {
	if v.width == 0 {
		return v.data[v.offsets[i]:v.offsets[i+1]]
	}
	return v.data[i*v.width : (i+1)*v.width]
}

func (v *vector) append(value []byte) {
	copy(extend(&v.data, len(value)), value)
	if v.width == 0 {
		v.offsets = append(v.offsets, uint32(len(v.data)))
	}
}

func (v *vector) appendRange(src *vector, from, to int) {
	if v.width != 0 {
		v.append(src.data[from*v.width : to*v.width])
		return
	}
	shift := uint32(len(v.data)) - src.offsets[from]
	data := src.data[src.offsets[from]:src.offsets[to]]
	copy(extend(&v.data, len(data)), data)
	ends := extend(&v.offsets, to-from)
	for i, end := range src.offsets[from+1 : to+1] {
		ends[i] = end + shift
	}
}

// appendIndexed appends the values of src at indices.
func (v *vector) appendIndexed(src *vector, indices []int32) {
	switch v.width {
	case 0:
		v.appendIndexedStrings(src, indices)
	case 4:
		gather(extendAs[uint32](&v.data, len(indices)), view[uint32](src.data), indices)
	case 8:
		gather(extendAs[uint64](&v.data, len(indices)), view[uint64](src.data), indices)
	default:
		for _, i := range indices {
			v.append(src.at(int(i)))
		}
	}
}

func (v *vector) appendIndexedStrings(src *vector, indices []int32) {
	const short = 16 // a move of a fixed size needs no call and no branch on the length
	ends, start := extend(&v.offsets, len(indices)), uint32(len(v.data))
	end := start
	for i, index := range indices {
		end += src.offsets[index+1] - src.offsets[index]
		ends[i] = end
	}
	extend(&v.data, int(end-start)+short)
	for i, index := range indices {
		if value := src.data[src.offsets[index]:]; ends[i]-start <= short && len(value) >= short {
			*(*[short]byte)(v.data[start:]) = [short]byte(value)
		} else {
			copy(v.data[start:ends[i]], value)
		}
		start = ends[i]
	}
	v.data = v.data[:end]
}

func gather[T any](dst, src []T, indices []int32) {
	for i, index := range indices {
		dst[i] = src[index]
	}
}

// view reads little-endian bytes as values, in place.
func view[T any](b []byte) []T { return unsafecast.Slice[T](b) }

// bytesOf is the inverse of view.
func bytesOf[T any](values []T) []byte { return unsafecast.Slice[byte](values) }

// extend lengthens s by n elements of no particular value, and returns them.
func extend[T any](s *[]T, n int) []T {
	old := len(*s)
	if old+n > cap(*s) { // append would grow by a quarter, and copy five times as much
		*s = append(make([]T, 0, max(old+n, 2*cap(*s))), *s...)
	}
	*s = (*s)[:old+n]
	return (*s)[old:]
}

// extendAs lengthens b by the bytes of n values, and returns those values.
func extendAs[T any](b *[]byte, n int) []T {
	var one [1]T
	return view[T](extend(b, n*len(bytesOf(one[:]))))
}

// appendRepeated appends n copies of level.
func appendRepeated(dst []byte, level byte, n int) []byte {
	if tail := extend(&dst, n); n > 0 {
		tail[0] = level
		for done := 1; done < n; done *= 2 {
			copy(tail[done:], tail[:done])
		}
	}
	return dst
}

// packBits appends flags, each 0 or 1, as a bitmap.
func packBits(dst, flags []byte) []byte {
	const gatherLowBits = 0x0102040810204080
	for ; len(flags) >= 8; flags = flags[8:] {
		dst = append(dst, byte(binary.LittleEndian.Uint64(flags)*gatherLowBits>>56))
	}
	if len(flags) > 0 {
		var last [8]byte
		copy(last[:], flags)
		dst = packBits(dst, last[:])
	}
	return dst
}

// unpackBits appends n bits of bitmap, from bit offset on, as a byte each.
func unpackBits(dst, bitmap []byte, offset, n int) []byte {
	flags := extend(&dst, n)
	for i := range flags {
		bit := uint(offset + i)
		flags[i] = bitmap[bit/8] >> (bit % 8) & 1
	}
	return dst
}
