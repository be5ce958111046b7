package storage

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Folder is the [Store] of a lake on a local disk.
type Folder struct {
	root string

	// mkdirs is held until a new folder's entry is synced, so that nobody
	// takes a folder for durable because it exists.
	mkdirs sync.Mutex
}

// NewFolder returns the store in dir, and makes dir if need be. [Open] calls it;
// a host needs it only to wrap the store.
func NewFolder(dir string) (*Folder, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return &Folder{root: root}, makeDurableDir(root)
}

// Location implements [Store].
func (f *Folder) Location(name string) string {
	return filepath.Join(f.root, filepath.FromSlash(name))
}

// Create implements [Store].
func (f *Folder) Create(_ context.Context, name string) (StoreWriter, error) {
	file := f.Location(name)
	f.mkdirs.Lock()
	err := makeDurableDir(filepath.Dir(file))
	f.mkdirs.Unlock()
	if err != nil {
		return nil, err
	}
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	return &folderWriter{file: out}, nil
}

// PutIfAbsent implements [Store]. A hard link is the one call that both refuses
// an existing name and shows a whole file at once.
func (f *Folder) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return f.put(ctx, name, data, os.Link)
}

// Put implements [Store].
func (f *Folder) Put(ctx context.Context, name string, data []byte) error {
	return f.put(ctx, name, data, os.Rename)
}

func (f *Folder) put(ctx context.Context, name string, data []byte, place func(from, to string) error) error {
	temp := path.Join(path.Dir(name), ".tmp-"+rand.Text())
	w, err := f.Create(ctx, temp)
	if err != nil {
		return err
	}
	defer os.Remove(f.Location(temp))
	if _, err := w.Write(data); err != nil {
		w.Abort()
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	// Whoever took the name first may have died before making it durable.
	err = place(f.Location(temp), f.Location(name))
	return cmp.Or(syncDir(filepath.Dir(f.Location(name))), err)
}

// Open implements [Store].
func (f *Folder) Open(_ context.Context, name string) (StoreReader, error) {
	file, err := os.Open(f.Location(name))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return folderReader{file, info.Size()}, nil
}

// List implements [Store].
func (f *Folder) List(ctx context.Context, prefix string) iter.Seq2[StoreEntry, error] {
	return func(yield func(StoreEntry, error) bool) {
		start := path.Dir(prefix + "x")
		err := fs.WalkDir(os.DirFS(f.root), start, func(name string, d fs.DirEntry, err error) error {
			if err != nil {
				return ignoreMissing(err)
			}
			match := name == start || strings.HasPrefix(name, prefix)
			if d.IsDir() && !match {
				return fs.SkipDir
			}
			if d.IsDir() || !match {
				return ctx.Err()
			}
			info, err := d.Info()
			if err != nil {
				return ignoreMissing(err)
			}
			if !yield(StoreEntry{Name: name, Size: info.Size(), Modified: info.ModTime()}, nil) {
				return fs.SkipAll
			}
			return nil
		})
		if err != nil {
			yield(StoreEntry{}, err)
		}
	}
}

// Delete implements [Store].
func (f *Folder) Delete(_ context.Context, name string) error {
	return ignoreMissing(os.Remove(f.Location(name)))
}

// Close implements [Store].
func (f *Folder) Close() error { return nil }

type folderReader struct {
	*os.File
	size int64
}

func (r folderReader) Size() int64 { return r.size }

type folderWriter struct {
	file *os.File

	// The disk has been told to write the bytes up to started.
	written, started int64
}

func (w *folderWriter) Write(p []byte) (int, error) {
	const step = 2 << 20
	n, err := w.file.Write(p)
	w.written += int64(n)
	if whole := w.written / step * step; whole > w.started {
		startWriteback(w.file, w.started, whole-w.started)
		w.started = whole
	}
	return n, err
}

func (w *folderWriter) Close() error {
	if err := errors.Join(w.file.Sync(), w.file.Close()); err != nil {
		return err
	}
	return syncDir(filepath.Dir(w.file.Name()))
}

func (w *folderWriter) Abort() {
	_ = w.file.Close()
	_ = os.Remove(w.file.Name())
}

func makeDurableDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := makeDurableDir(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // its folders cannot be synced
	}
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// pruneFolders removes the empty folders at and below root, where the store has
// folders, that done says nobody is about to write in.
func pruneFolders(store Store, root string, done func(name string) bool) {
	dir := store.Location(root)
	if !filepath.IsAbs(dir) {
		return
	}
	var found []string
	// A folder that cannot be read or removed does no harm by staying.
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && done(name) {
			found = append(found, name)
		}
		return ignoreMissing(err)
	})
	for _, name := range slices.Backward(found) {
		_ = os.Remove(filepath.Join(dir, filepath.FromSlash(name)))
	}
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
