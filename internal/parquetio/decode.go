package parquetio

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

// parquet-go's decoders allocate whatever a run or block header asks for. The
// functions here first hold those headers to the count that the page states.

// decodeLevels replaces dst with n levels, run-length encoded in src.
func decodeLevels(dst, src []byte, highest byte, n int) ([]byte, error) {
	if highest == 0 {
		return appendRepeated(dst[:0], 0, n), nil
	}
	runs := rle.Encoding{BitWidth: bits.Len8(highest)}
	src, err := firstRuns(src, runs.BitWidth, n)
	if err != nil {
		return nil, err
	}
	if dst, err = runs.DecodeLevels(dst, src); err != nil {
		return nil, damaged("%v", err)
	}
	if dst = dst[:n]; !allBelow(dst, highest+1) {
		return nil, damaged("a level is out of range")
	}
	return dst, nil
}

// decodeIndices replaces dst with n indices into a dictionary of size entries.
func decodeIndices(dst []int32, src []byte, entries, n int) ([]int32, error) {
	if n == 0 {
		return dst[:0], nil
	}
	if len(src) == 0 || src[0] > 32 {
		return nil, errShortPage
	}
	runs := rle.Encoding{BitWidth: int(src[0])}
	src, err := firstRuns(src[1:], runs.BitWidth, n)
	if err != nil {
		return nil, err
	}
	if dst, err = runs.DecodeInt32(dst, src); err != nil {
		return nil, damaged("%v", err)
	}
	if dst = dst[:n]; !allBelow(view[uint32](bytesOf(dst)), uint32(entries)) {
		return nil, damaged("an index is past the end of its dictionary")
	}
	return dst, nil
}

func allBelow[T byte | uint32](values []T, limit T) bool {
	return !slices.ContainsFunc(values, func(v T) bool { return v >= limit })
}

// firstRuns returns the runs at the front of src that hold n values of width bits.
func firstRuns(src []byte, width, n int) ([]byte, error) {
	const padding = 1 << 16 // writers fill up their last run
	end := 0
	for left := int64(n); left > 0; {
		header, size := binary.Uvarint(src[min(end, len(src)):])
		if size <= 0 || header>>1 > uint64(left)+padding {
			return nil, errShortPage
		}
		end += size
		count := int64(header >> 1)
		if header&1 == 0 {
			end, left = end+(width+7)/8, left-count
			continue
		}
		if (min(8*count, left)*int64(width)+7)/8 > int64(len(src)-end) || 8*count > left+padding {
			return nil, errShortPage
		}
		end, left = end+int(count)*width, left-8*count
		if end > len(src) { // a writer left out the filling
			src = append(slices.Clip(src), make([]byte, end-len(src))...)
		}
	}
	if end > len(src) {
		return nil, errShortPage
	}
	return src[:end], nil
}

// decodeValues replaces the values of dst with the n that src encodes.
func decodeValues(dst *vector, physical format.Type, encoding format.Encoding, src []byte, n int) error {
	if dst.reset(); n == 0 {
		return nil
	}
	switch {
	case encoding == format.Plain:
		return decodePlain(dst, physical, src, n)
	case encoding == format.RLE && physical == format.Boolean:
		runs, _, err := cutPrefixed(src)
		if err == nil {
			dst.data, err = decodeLevels(dst.data, runs, 1, n)
		}
		return err
	case encoding == format.ByteStreamSplit && dst.width > 0:
		return decodeSplit(dst, src, n)
	case encoding == format.DeltaBinaryPacked && (physical == format.Int32 || physical == format.Int64):
		return decodeDeltas(dst, src, n)
	case encoding == format.DeltaLengthByteArray && physical == format.ByteArray:
		return decodeLengths(dst, src, n)
	case encoding == format.DeltaByteArray && (physical == format.ByteArray || physical == format.FixedLenByteArray):
		return decodePrefixes(dst, src, n)
	}
	return fmt.Errorf("the %v encoding of %v values is not supported", encoding, physical)
}

func decodePlain(dst *vector, physical format.Type, src []byte, n int) (err error) {
	switch {
	case physical == format.Boolean && n <= 8*len(src):
		dst.data = unpackBits(dst.data, src, 0, n)
	case physical == format.ByteArray:
		dst.data = slices.Grow(dst.data, len(src))
		dst.offsets = slices.Grow(dst.offsets, min(n, len(src)/4))
		for range n {
			var value []byte
			if value, src, err = cutPrefixed(src); err != nil {
				return err
			}
			dst.append(value)
		}
	case n <= len(src)/dst.width:
		dst.data = append(dst.data, src[:n*dst.width]...)
	default:
		return errShortPage
	}
	return nil
}

// cutPrefixed splits off bytes that follow their length.
func cutPrefixed(src []byte) (value, rest []byte, err error) {
	if len(src) < 4 || int64(binary.LittleEndian.Uint32(src)) > int64(len(src)-4) {
		return nil, nil, errShortPage
	}
	end := 4 + int(binary.LittleEndian.Uint32(src))
	return src[4:end], src[end:], nil
}

func decodeSplit(dst *vector, src []byte, n int) error {
	stride := len(src) / dst.width
	if stride < n {
		return errShortPage
	}
	out := extend(&dst.data, n*dst.width)
	for b := range dst.width {
		for i, v := range src[b*stride:][:n] {
			out[i*dst.width+b] = v
		}
	}
	return nil
}

// decodeDeltas takes even 32-bit values through 64 bits, because DuckDB lets
// their differences grow to 33.
func decodeDeltas(dst *vector, src []byte, n int) error {
	if _, err := skipDeltas(src, 64, n); err != nil {
		return err
	}
	values, err := new(delta.BinaryPackedEncoding).DecodeInt64(view[int64](dst.data), src)
	if dst.data = bytesOf(values); dst.width == 4 {
		narrowed := view[int32](dst.data)[:len(values)]
		for i, v := range values {
			narrowed[i] = int32(v)
		}
		dst.data = bytesOf(narrowed)
	}
	return checkDecoded(dst, n, err)
}

func decodeLengths(dst *vector, src []byte, n int) error {
	_, err := skipDeltas(src, 32, n)
	if err != nil {
		return err
	}
	dst.data, dst.offsets, err = new(delta.LengthByteArrayEncoding).DecodeByteArray(dst.data, src, dst.offsets)
	return checkDecoded(dst, n, err)
}

func decodePrefixes(dst *vector, src []byte, n int) error {
	suffixes, err := skipDeltas(src, 32, n)
	if err == nil {
		_, err = skipDeltas(suffixes, 32, n)
	}
	if err != nil {
		return err
	}
	var encoding delta.ByteArrayEncoding
	if encoding.EstimateDecodeByteArraySize(src) > maxPageBytes {
		return errPageTooLarge
	}
	dst.data, dst.offsets, err = encoding.DecodeByteArray(dst.data, src, dst.offsets)
	return checkDecoded(dst, n, err)
}

func checkDecoded(dst *vector, n int, err error) error {
	if err != nil {
		return damaged("%v", err)
	}
	if dst.len() != n {
		return errShortPage
	}
	return nil
}

// skipDeltas returns what follows n delta-encoded integers of at most width bits.
func skipDeltas(src []byte, width, n int) ([]byte, error) {
	ok := true
	varint := func() uint64 {
		v, size := binary.Uvarint(src)
		ok, src = ok && size > 0, src[max(size, 0):]
		return v
	}
	blockSize, miniBlocks, count, _ := varint(), varint(), varint(), varint()
	if !ok || count != uint64(n) || miniBlocks == 0 || miniBlocks > blockSize || blockSize > maxPageValues {
		return nil, errShortPage
	}
	perMiniBlock := int(blockSize / miniBlocks)
	for left := n - 1; left > 0; {
		if varint(); !ok || miniBlocks > uint64(len(src)) {
			return nil, errShortPage
		}
		widths := src[:miniBlocks]
		src = src[miniBlocks:]
		for i := 0; i < len(widths) && left > 0; i, left = i+1, left-perMiniBlock {
			size := perMiniBlock / 8 * int(widths[i])
			if int(widths[i]) > width || size > len(src) {
				return nil, errShortPage
			}
			src = src[size:]
		}
	}
	return src, nil
}
