package parquetio

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/bits"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/plain"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// An encoder builds pages, one at a time. The columns of a writer share it, and
// with it every buffer that is needed only while a page is built.
type encoder struct {
	body       []byte // the page so far, before compression
	scratch    []byte
	compressed []byte
	indices    []int32
	trial      *dictionary // tells whether a column should get one

	pageTarget      int // the size at which a column's pending values become a page
	dictionaryLimit int // the size past which a chunk stops adding to its dictionary
}

// newEncoder divides the memory for pages and dictionaries among so many columns.
func newEncoder(columns int) *encoder {
	columns = max(columns, 1)
	return &encoder{
		trial:           newDictionary(0),
		pageTarget:      min(max(pendingBytes/columns, minPageTarget), maxPageTarget),
		dictionaryLimit: min(max(groupBytes/columns, 4*minPageTarget), maxDictionaryBytes),
	}
}

// levels adds repetition or definition levels that run from 0 to highest.
func (e *encoder) levels(levels []byte, highest byte) (err error) {
	if highest == 0 {
		return nil
	}
	runs := rle.Encoding{BitWidth: bits.Len8(highest)}
	e.scratch, err = runs.EncodeLevels(e.scratch, levels)
	e.body = append(binary.LittleEndian.AppendUint32(e.body, uint32(len(e.scratch))), e.scratch...)
	return err
}

// indexed adds e.indices, which point into a dictionary of so many entries.
func (e *encoder) indexed(entries int) (err error) {
	runs := rle.Encoding{BitWidth: bits.Len(uint(max(entries-1, 1)))}
	e.scratch, err = runs.EncodeInt32(e.scratch, e.indices)
	e.body = append(append(e.body, byte(runs.BitWidth)), e.scratch...)
	return err
}

// direct adds values without a dictionary: integers as differences, which
// packs them to the bits they use, and strings apart from their lengths.
func (e *encoder) direct(physical format.Type, v *vector) (used format.Encoding, err error) {
	switch {
	case v.len() == 0:
		return format.Plain, nil
	case physical == format.Int32:
		used = format.DeltaBinaryPacked
		e.scratch, err = new(delta.BinaryPackedEncoding).EncodeInt32(e.scratch, view[int32](v.data))
	case physical == format.Int64:
		used = format.DeltaBinaryPacked
		e.scratch, err = new(delta.BinaryPackedEncoding).EncodeInt64(e.scratch, view[int64](v.data))
	case physical == format.ByteArray:
		used = format.DeltaLengthByteArray
		e.scratch, err = new(delta.LengthByteArrayEncoding).EncodeByteArray(e.scratch, v.data, v.offsets)
	default:
		e.plain(physical, v)
		return format.Plain, nil
	}
	e.body = append(e.body, e.scratch...)
	return used, err
}

// directSize returns what direct would add.
func (e *encoder) directSize(physical format.Type, v *vector) int {
	start := len(e.body)
	_, _ = e.direct(physical, v) // an error would come again, from the call that counts
	size := len(e.body) - start
	e.body = e.body[:start]
	return size
}

func (e *encoder) plain(physical format.Type, v *vector) {
	switch physical {
	case format.Boolean:
		e.body = packBits(e.body, v.data)
	case format.ByteArray:
		for i := range v.len() {
			e.body = plain.AppendByteArray(e.body, v.at(i))
		}
	default:
		e.body = append(e.body, v.data...)
	}
}

// finish compresses the page and appends it to dst behind its header. It
// returns the size that both would have without compression.
func (e *encoder) finish(dst *bytes.Buffer, header *format.PageHeader) (int64, error) {
	if len(e.body) > maxPageBytes {
		return 0, errPageTooLarge
	}
	// parquet-go's own Snappy codec is the slower "better" mode of the same library.
	e.compressed = s2.EncodeSnappy(e.compressed[:cap(e.compressed)], e.body)
	header.UncompressedPageSize = int32(len(e.body))
	header.CompressedPageSize = int32(len(e.compressed))
	header.CRC = int32(crc32.ChecksumIEEE(e.compressed))
	start := dst.Len()
	if err := thrift.NewEncoder(new(thrift.CompactProtocol).NewWriter(dst)).Encode(header); err != nil {
		return 0, err
	}
	size := dst.Len() - start + len(e.body)
	dst.Write(e.compressed)
	e.body = e.body[:0]
	return int64(size), nil
}
