package objectstore

import (
	"context"
	"io"
	"os"

	"github.com/lakelift/lakelift/storage"
)

// writer collects a file on the local disk, and uploads it whole. So an open
// file takes no memory, and an upload that fails can start again.
type writer struct {
	scratch *os.File
	size    int64
	named   bool // the scratch file is yet to be removed
	upload  func() error
}

// Create implements [storage.Store]. Until it is closed, the file is kept in
// [os.TempDir].
func (s *Store) Create(ctx context.Context, name string) (storage.StoreWriter, error) {
	scratch, err := os.CreateTemp("", "lakelift-upload-*")
	if err != nil {
		return nil, err
	}
	// Where an open file can be removed, even a killed process leaves nothing.
	w := &writer{scratch: scratch, named: os.Remove(scratch.Name()) != nil}
	w.upload = func() error {
		return retry(ctx, func() error { return s.bucket.Put(ctx, name, io.NewSectionReader(scratch, 0, w.size)) })
	}
	return w, nil
}

func (w *writer) Write(p []byte) (int, error) {
	n, err := w.scratch.Write(p)
	w.size += int64(n)
	return n, err
}

func (w *writer) Close() error {
	defer w.Abort()
	return w.upload()
}

func (w *writer) Abort() {
	_ = w.scratch.Close() // its content no longer matters
	if w.named {
		_ = os.Remove(w.scratch.Name())
	}
}
