package parquetio

import (
	"bytes"
	"cmp"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/parquet-go/parquet-go/format"
)

// boundBytes is the length at which the bound of a string is cut.
const boundBytes = 64

// isOrdered reports whether the leaf holds a lake type in a physical form that
// sorts as that type does. No other leaf has bounds.
func (l *leaf) isOrdered() bool {
	switch t := l.typ.(type) {
	case *arrow.BooleanType, *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type, *arrow.Int64Type, *arrow.Float64Type, *arrow.Date32Type:
		return true
	case *arrow.Float32Type:
		return l.physical == format.Float
	case *arrow.Decimal128Type:
		return l.physical != format.ByteArray
	case *arrow.TimestampType:
		return l.physical == format.Int64 && t.Unit == arrow.Microsecond
	case *arrow.StringType:
		return l.physical == format.ByteArray
	case *arrow.BinaryType:
		return l.physical == format.ByteArray && l.logical == nil
	}
	return false
}

// appendExtremes appends the least and the greatest of values to dst. Both are
// NaN if any value is. Of a long string it keeps enough to tell that it is long.
func (l *leaf) appendExtremes(dst, values *vector) {
	if values.len() == 0 || !l.isOrdered() {
		return
	}
	switch l.physical {
	case format.Boolean:
		appendMinMax(dst, values.data)
	case format.Int32:
		appendMinMax(dst, view[int32](values.data))
	case format.Int64:
		appendMinMax(dst, view[int64](values.data))
	case format.Float:
		appendMinMax(dst, view[float32](values.data))
	case format.Double:
		appendMinMax(dst, view[float64](values.data))
	case format.FixedLenByteArray:
		lo, hi := minMaxFunc(values, compareSigned)
		dst.append(lo)
		dst.append(hi)
	default:
		lo, hi := minMaxFunc(values, bytes.Compare)
		dst.append(lo[:min(len(lo), boundBytes+1)])
		dst.append(hi[:min(len(hi), boundBytes+1)])
	}
}

func appendMinMax[T cmp.Ordered](dst *vector, values []T) {
	lo, hi := values[0], values[0]
	for _, v := range values {
		lo, hi = min(lo, v), max(hi, v)
	}
	copy(extendAs[T](&dst.data, 2), []T{lo, hi})
}

func minMaxFunc(values *vector, compare func(a, b []byte) int) (lo, hi []byte) {
	lo, hi = values.at(0), values.at(0)
	for i := range values.len() {
		if v := values.at(i); compare(v, lo) < 0 {
			lo = v
		} else if compare(v, hi) > 0 {
			hi = v
		}
	}
	return lo, hi
}

// compareSigned orders big-endian two's complement numbers of one length.
func compareSigned(a, b []byte) int {
	if a[0] != b[0] {
		return cmp.Compare(int8(a[0]), int8(b[0]))
	}
	return bytes.Compare(a, b)
}

// setBounds gives s the bounds of values, if there are any that hold.
func (l *leaf) setBounds(s *format.Statistics, values *vector) {
	both := newVector(l.width)
	if l.appendExtremes(&both, values); both.len() == 0 {
		return
	}
	lo, hi := both.at(0), both.at(1)
	exactLo, exactHi, ok := true, true, true
	switch l.physical {
	case format.Float:
		ok = widenZeros(view[float32](both.data))
		s.NaNCount.Valid = ok
	case format.Double:
		ok = widenZeros(view[float64](both.data))
		s.NaNCount.Valid = ok
	case format.ByteArray:
		exactLo, exactHi = len(lo) <= boundBytes, len(hi) <= boundBytes
		lo, hi, ok = l.cut(lo, hi)
	}
	if ok {
		s.MinValue, s.MaxValue = append([]byte{}, lo...), append([]byte{}, hi...)
		s.IsMinValueExact.Set(exactLo)
		s.IsMaxValueExact.Set(exactHi)
	}
}

// widenZeros makes a pair of bounds cover both zeros if it covers one, as the
// format asks. It reports false for NaN, which readers order in different ways.
func widenZeros[T float32 | float64](bounds []T) bool {
	if bounds[0] == 0 {
		bounds[0] = T(math.Copysign(0, -1))
	}
	if bounds[1] == 0 {
		bounds[1] = 0
	}
	return !math.IsNaN(float64(bounds[0]))
}

// cut shortens the bounds of a string or binary column outward.
func (l *leaf) cut(lo, hi []byte) (_, _ []byte, ok bool) {
	if l.typ.ID() == arrow.STRING {
		lo, hi = textPrefix(lo), textCeiling(hi)
		return lo, hi, hi != nil && utf8.Valid(lo) && utf8.Valid(hi)
	}
	hi = binaryCeiling(hi)
	return lo[:min(len(lo), boundBytes)], hi, hi != nil
}

func textPrefix(text []byte) []byte {
	if len(text) <= boundBytes {
		return text
	}
	end := boundBytes
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// textCeiling returns short text that is no less than text, or nil. Its last
// character takes no more bytes than the one it replaces, so that cutting it
// again changes nothing.
func textCeiling(text []byte) []byte {
	if len(text) <= boundBytes {
		return append([]byte{}, text...)
	}
	for prefix := textPrefix(text); len(prefix) > 0; {
		r, size := utf8.DecodeLastRune(prefix)
		prefix = prefix[:len(prefix)-size]
		if utf8.RuneLen(r+1) == size {
			return utf8.AppendRune(bytes.Clone(prefix), r+1)
		}
	}
	return nil
}

// binaryCeiling returns a short value that is no less than value, or nil.
func binaryCeiling(value []byte) []byte {
	if len(value) <= boundBytes {
		return append([]byte{}, value...)
	}
	for last := boundBytes - 1; last >= 0; last-- {
		if value[last] < math.MaxUint8 {
			return append(bytes.Clone(value[:last]), value[last]+1)
		}
	}
	return nil
}
