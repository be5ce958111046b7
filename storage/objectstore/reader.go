package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/lakelift/lakelift/internal/bucket"
	"github.com/lakelift/lakelift/storage"
)

const (
	blockSize  = 1 << 20
	maxRun     = 8  // blocks in one request
	keptBlocks = 32 // enough for a row group, whose columns are read in turns
)

// reader turns the many small reads of a Parquet file into a few large
// requests. It fetches whole blocks, the more at once the further it has read
// in sequence, and keeps those used last.
type reader struct {
	size  int64
	fetch func(offset int64, into []byte) error

	mu     sync.Mutex
	blocks map[int64]*block
	clock  int64
}

type block struct {
	data    []byte
	used    int64 // by the reader's clock
	request *request
}

// request is the fetching of a run of blocks.
type request struct {
	done chan struct{}
	err  error
}

// Open implements [storage.Store].
func (s *Store) Open(ctx context.Context, name string) (storage.StoreReader, error) {
	var object bucket.Object
	err := retry(ctx, func() (err error) {
		object, err = s.bucket.Stat(ctx, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	fetch := func(offset int64, into []byte) error {
		return retry(ctx, func() error { return s.readRange(ctx, name, offset, into) })
	}
	return &reader{size: object.Size, fetch: fetch, blocks: map[int64]*block{}}, nil
}

func (s *Store) readRange(ctx context.Context, name string, offset int64, into []byte) error {
	body, err := s.bucket.Read(ctx, name, offset, int64(len(into)))
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.ReadFull(body, into)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("read %s: the file has become shorter", s.Location(name))
	}
	return err
}

func (r *reader) Size() int64 { return r.size }

func (r *reader) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, errors.New("negative offset")
	}
	for n < len(p) {
		at := offset + int64(n)
		if at >= r.size {
			return n, io.EOF
		}
		index := at / blockSize
		data, err := r.block(index, (offset+int64(len(p))-1)/blockSize-index+1)
		if err != nil {
			return n, err
		}
		n += copy(p[n:], data[at%blockSize:])
	}
	return n, nil
}

// block returns the bytes of a block, the first of so many that are wanted.
func (r *reader) block(index, wanted int64) ([]byte, error) {
	r.mu.Lock()
	var run []byte
	if r.blocks[index] == nil {
		run = r.claim(index, wanted)
	}
	b := r.blocks[index]
	r.clock++
	b.used = r.clock
	r.mu.Unlock()

	if run != nil {
		if b.request.err = r.fetch(index*blockSize, run); b.request.err != nil {
			r.forget(b.request)
		}
		close(b.request.done)
	}
	<-b.request.done
	return b.data, b.request.err
}

// claim enters a run of blocks that starts at first, and returns their memory
// for the caller to fill.
func (r *reader) claim(first, wanted int64) []byte {
	var behind, count int64
	for behind < maxRun && r.blocks[first-behind-1] != nil {
		behind++
	}
	for count < min(max(wanted, behind), maxRun) && (first+count)*blockSize < r.size && r.blocks[first+count] == nil {
		count++
	}
	for int64(len(r.blocks))+count > keptBlocks {
		r.evict()
	}
	run := make([]byte, min(count*blockSize, r.size-first*blockSize))
	pending := &request{done: make(chan struct{})}
	for i := range count {
		r.blocks[first+i] = &block{data: run[i*blockSize : min((i+1)*blockSize, int64(len(run)))], used: r.clock, request: pending}
	}
	return run
}

// evict drops the block that was used longest ago.
func (r *reader) evict() {
	oldest := int64(-1)
	for index, b := range r.blocks {
		if oldest < 0 || b.used < r.blocks[oldest].used {
			oldest = index
		}
	}
	delete(r.blocks, oldest)
}

// forget drops the blocks of a request that failed, so that a later read tries again.
func (r *reader) forget(failed *request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for index, b := range r.blocks {
		if b.request == failed {
			delete(r.blocks, index)
		}
	}
}

func (r *reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.blocks)
	return nil
}
