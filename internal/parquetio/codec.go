package parquetio

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// A decompressor expands pages to the size that their headers state and never
// past it, which parquet-go's codecs cannot be told to do.
type decompressor struct {
	page []byte
	gzip gzip.Reader
	zstd *zstd.Decoder
}

// expand returns the size bytes that src holds, valid until the next call.
func (d *decompressor) expand(codec format.CompressionCodec, src []byte, size int) ([]byte, error) {
	if codec == format.Uncompressed {
		return src, nil
	}
	if size == 0 {
		return nil, nil
	}
	d.page = d.page[:0]
	dst := extend(&d.page, size)
	var n int
	var err error
	switch codec {
	case format.Snappy:
		if n, err = s2.DecodedLen(src); err == nil && n == size {
			_, err = s2.Decode(dst, src)
		}
	case format.Gzip:
		if err = d.gzip.Reset(bytes.NewReader(src)); err == nil {
			n, err = readStream(dst, &d.gzip)
		}
	case format.Brotli:
		n, err = readStream(dst, brotli.NewReader(bytes.NewReader(src)))
	case format.Zstd:
		n, err = d.expandZstd(dst, src)
	case format.Lz4, format.Lz4Raw:
		if n = size; codec == format.Lz4Raw || !expandHadoopLZ4(dst, src) {
			n, err = lz4.UncompressBlock(src, dst)
		}
	default:
		return nil, fmt.Errorf("the %v codec is not supported; save the file with Snappy or Zstandard", codec)
	}
	if err != nil {
		return nil, damaged("%v: %v", codec, err)
	}
	if n != size {
		return nil, damaged("a page does not expand to its stated size")
	}
	return dst, nil
}

// readStream fills dst and reads on to the end of r, where its checksum is.
func readStream(dst []byte, r io.Reader) (int, error) {
	n, err := io.ReadFull(r, dst)
	if err != nil {
		return n, err
	}
	extra, err := io.Copy(io.Discard, io.LimitReader(r, 1))
	return n + int(extra), err
}

func (d *decompressor) expandZstd(dst, src []byte) (n int, err error) {
	if d.zstd == nil {
		// With a concurrency of 1 the decoder starts no goroutine, and needs no Close.
		if d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)); err != nil {
			return 0, err
		}
	}
	out, err := d.zstd.DecodeAll(src, dst[:0])
	return copy(dst, out) + max(0, len(out)-len(dst)), err
}

// expandHadoopLZ4 reports whether src is blocks in Hadoop's framing that fill
// dst. Other writers put one bare block under the same codec number.
func expandHadoopLZ4(dst, src []byte) bool {
	for len(src) >= 8 {
		expanded, packed := int64(binary.BigEndian.Uint32(src)), int64(binary.BigEndian.Uint32(src[4:]))
		if src = src[8:]; expanded > int64(len(dst)) || packed > int64(len(src)) {
			return false
		}
		if n, err := lz4.UncompressBlock(src[:packed], dst[:expanded]); err != nil || int64(n) != expanded {
			return false
		}
		dst, src = dst[expanded:], src[packed:]
	}
	return len(dst) == 0 && len(src) == 0
}
