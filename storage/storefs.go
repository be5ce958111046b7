package storage

import (
	"bytes"
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// storeFS shows one folder of a store as a file system of small files.
type storeFS struct {
	ctx   context.Context
	store Store
	root  string
}

func (s storeFS) Open(name string) (fs.File, error) {
	data, err := readAll(s.ctx, s.store, path.Join(s.root, name))
	if err != nil {
		return nil, err
	}
	return storeFile{bytes.NewReader(data), StoreEntry{Name: name, Size: int64(len(data))}}, nil
}

func (s storeFS) ReadDir(name string) ([]fs.DirEntry, error) {
	dir := path.Join(s.root, name)
	var entries []fs.DirEntry
	for entry, err := range s.store.List(s.ctx, dir+"/") {
		if err != nil {
			return nil, err
		}
		if path.Dir(entry.Name) == dir {
			entries = append(entries, fs.FileInfoToDirEntry(entryInfo{entry}))
		}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

type storeFile struct {
	*bytes.Reader
	entry StoreEntry
}

func (f storeFile) Stat() (fs.FileInfo, error) { return entryInfo{f.entry}, nil }
func (f storeFile) Close() error               { return nil }

type entryInfo struct{ entry StoreEntry }

func (i entryInfo) Name() string       { return path.Base(i.entry.Name) }
func (i entryInfo) Size() int64        { return i.entry.Size }
func (i entryInfo) Mode() fs.FileMode  { return 0o444 }
func (i entryInfo) ModTime() time.Time { return i.entry.Modified }
func (i entryInfo) IsDir() bool        { return false }
func (i entryInfo) Sys() any           { return nil }
