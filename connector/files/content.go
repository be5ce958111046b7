package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lakelift/lakelift/internal/fileformat"
)

// headSize covers what formats read to open a file and take a sample.
const headSize = 320 << 10

// content is the bytes of one version of a file.
type content struct {
	place Place
	file  *File

	// head is the start of the file while it is sampled, so that a small file
	// takes one request.
	head []byte
}

// placeError is a failure to fetch a file, which says nothing of its content.
type placeError struct{ error }

func (e placeError) Unwrap() error { return e.error }

func (c *content) fetchHead(ctx context.Context) error {
	r := c.open(ctx, 0, headSize)
	head := make([]byte, min(c.file.Size, headSize))
	_, err := io.ReadFull(r, head)
	c.head = head
	return errors.Join(err, r.Close())
}

// open reads a range, but never past the size that was listed.
func (c *content) open(ctx context.Context, offset, length int64) io.ReadCloser {
	end := c.file.Size
	if length >= 0 {
		end = min(end, offset+length)
	}
	return &stream{content: c, offset: offset, end: end, ctx: ctx}
}

// stream reads a range from the head, and then from the place.
type stream struct {
	*content
	offset, end int64
	rest        io.ReadCloser
	ctx         context.Context
}

func (s *stream) Read(p []byte) (n int, err error) {
	if s.offset >= s.end {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), s.end-s.offset)]
	switch {
	case s.ctx.Err() != nil:
		err = s.ctx.Err()
	case s.offset < int64(len(s.head)):
		n = copy(p, s.head[s.offset:])
	default:
		n, err = s.fetch(p)
	}
	s.offset += int64(n)
	switch {
	case err == nil || s.offset == s.end:
		return n, nil
	case errors.Is(err, io.EOF):
		err = fmt.Errorf("the file ends after %d of its %d bytes", s.offset, s.file.Size)
	}
	return n, placeError{err}
}

func (s *stream) fetch(p []byte) (int, error) {
	if s.rest == nil {
		rest, err := s.place.Open(s.ctx, s.file.Name, s.offset, s.end-s.offset)
		if err != nil {
			return 0, err
		}
		s.rest = rest
	}
	return s.rest.Read(p)
}

func (s *stream) Close() error {
	if s.rest != nil {
		_ = s.rest.Close() // it was only read
	}
	return nil
}

// checksum returns the place's, or else makes one.
func (c *content) checksum(ctx context.Context) (string, error) {
	if c.file.Checksum != "" {
		return c.file.Checksum, nil
	}
	if c.inMemory() {
		return formatHash(xxh3.Hash128(c.head)), nil
	}
	r := c.open(ctx, 0, -1)
	defer r.Close()
	hash := xxh3.New()
	_, err := io.CopyBuffer(hash, r, make([]byte, min(c.file.Size, headSize)))
	return formatHash(hash.Sum128()), err
}

func formatHash(h xxh3.Uint128) string {
	return strconv.FormatUint(h.Hi, 36) + "." + strconv.FormatUint(h.Lo, 36)
}

func (c *content) inMemory() bool { return int64(len(c.head)) == c.file.Size }

// openAt serves reads at any offset.
func (c *content) openAt(ctx context.Context) (fileformat.Random, error) {
	random := fileformat.Random{Size: c.file.Size, Close: func() error { return nil }}
	if isLocal(c.place) {
		file, err := c.place.Open(ctx, c.file.Name, 0, -1)
		if err != nil {
			return random, placeError{err}
		}
		if local, ok := file.(io.ReaderAt); ok {
			return fileformat.Random{ReaderAt: local, Size: c.file.Size, Close: file.Close}, nil
		}
		_ = file.Close()
	}
	random.ReaderAt = &blocks{open: func(offset, length int64) io.ReadCloser { return c.open(ctx, offset, length) }, size: c.file.Size}
	if c.inMemory() {
		random.ReaderAt = bytes.NewReader(c.head)
	}
	return random, nil
}

// blocks reads at any offset with few requests, by keeping the latest blocks.
type blocks struct {
	open func(offset, length int64) io.ReadCloser
	size int64

	mu   sync.Mutex
	held []block
}

type block struct {
	offset int64
	data   []byte
}

const (
	blockSize  = 1 << 20
	blocksHeld = 32
)

func (b *blocks) ReadAt(p []byte, offset int64) (n int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for n < len(p) {
		at := offset + int64(n)
		if at < 0 || at >= b.size {
			return n, io.EOF
		}
		data, err := b.block(at - at%blockSize)
		if err != nil {
			return n, err
		}
		n += copy(p[n:], data[at%blockSize:])
	}
	return n, nil
}

func (b *blocks) block(offset int64) ([]byte, error) {
	for _, held := range b.held {
		if held.offset == offset {
			return held.data, nil
		}
	}
	r := b.open(offset, blockSize)
	defer r.Close()
	data := make([]byte, min(blockSize, b.size-offset))
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	if len(b.held) == blocksHeld {
		b.held = append(b.held[:0], b.held[1:]...)
	}
	b.held = append(b.held, block{offset, data})
	return data, nil
}
