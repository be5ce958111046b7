package parquetio

import (
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

const (
	readAheadBytes = 1 << 20
	maxHeaderBytes = 16 << 20 // some writers put whole values in a header, as bounds
)

// A chunkReader reads the pages of a column chunk as they are stored.
type chunkReader struct {
	r            io.ReaderAt
	offset, left int64  // the part of the chunk not yet fetched
	buffer       []byte // fetched
	unread       []byte // the tail of buffer
}

// next returns a page whose checksum holds, valid until the next call.
func (c *chunkReader) next() (*format.PageHeader, []byte, error) {
	header, err := c.header()
	if err != nil {
		return nil, nil, err
	}
	size := int(header.CompressedPageSize)
	if size < 0 || header.UncompressedPageSize < 0 || int64(size) > int64(len(c.unread))+c.left {
		return nil, nil, damaged("a page runs past the end of its column")
	}
	if header.UncompressedPageSize > maxPageBytes {
		return nil, nil, errPageTooLarge
	}
	if err := c.fetch(size); err != nil {
		return nil, nil, err
	}
	page := c.unread[:size]
	c.unread = c.unread[size:]
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(page) {
		return nil, nil, damaged("a page fails its checksum")
	}
	return header, page, nil
}

// header decodes a page header, whose length is known only once it is decoded.
func (c *chunkReader) header() (*format.PageHeader, error) {
	for want := 1 << 10; ; want = 4 * len(c.unread) {
		if err := c.fetch(want); err != nil {
			return nil, err
		}
		var header format.PageHeader
		n, err := unmarshal(c.unread, &header)
		if err == nil {
			c.unread = c.unread[n:]
			return &header, nil
		}
		if c.left == 0 || len(c.unread) >= maxHeaderBytes {
			return nil, damaged("page header: %v", err)
		}
	}
}

// fetch makes n bytes unread, or as many as the chunk has left.
func (c *chunkReader) fetch(n int) error {
	if len(c.unread) >= n || c.left == 0 {
		return nil
	}
	more := min(int64(max(n-len(c.unread), readAheadBytes)), c.left)
	c.buffer = append(c.buffer[:0], c.unread...)
	err := readAt(c.r, extend(&c.buffer, int(more)), c.offset)
	c.unread, c.offset, c.left = c.buffer, c.offset+more, c.left-more
	return err
}
