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
	spare      []*dictionary
}

func (e *encoder) takeDictionary(width int) *dictionary {
	var d *dictionary
	if last := len(e.spare) - 1; last >= 0 {
		d, e.spare = e.spare[last], e.spare[:last]
	} else {
		d = newDictionary()
	}
	d.reset(width)
	return d
}

// releaseDictionary keeps a few dictionaries for reuse. Keeping all would let
// a wide table fill its memory with tables grown for other columns.
func (e *encoder) releaseDictionary(d *dictionary) {
	if len(e.spare) < 4 && d.memory() < 3*dictionaryBytes {
		e.spare = append(e.spare, d)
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

// indexed adds e.indices.
func (e *encoder) indexed() (err error) {
	e.scratch, err = new(rle.DictionaryEncoding).EncodeInt32(e.scratch, e.indices)
	e.body = append(e.body, e.scratch...)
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
