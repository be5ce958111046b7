package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/parquetio"
)

// FileRows is some of a file's rows.
type FileRows struct {
	File File

	// Omitted holds the positions of the rows that are not meant. It may be nil.
	Omitted *roaring.Bitmap
}

// AllRows returns all the rows of files.
func AllRows(files ...File) []FileRows {
	all := make([]FileRows, len(files))
	for i, file := range files {
		all[i].File = file
	}
	return all
}

// Only returns the rows of file at some positions.
func Only(file File, positions *roaring.Bitmap) FileRows {
	return FileRows{File: file, Omitted: roaring.Flip(positions, 0, uint64(file.Rows))}
}

// among returns which of n rows from first on are meant, counted from first, or
// nil and true if all are.
func (r FileRows) among(first, n int64) (rows []int, all bool) {
	if r.Omitted == nil || !r.Omitted.IntersectsWithInterval(uint64(first), uint64(first+n)) {
		return nil, true
	}
	for row := range roaring.Values(roaring.AndNot(span(uint64(first), uint64(n)), r.Omitted)) {
		rows = append(rows, int(int64(row)-first))
	}
	return rows, false
}

// FileReader reads one of a table's files. It is safe for concurrent use.
type FileReader struct {
	*parquetio.File
	io.Closer
}

func (l *Lake) openFile(ctx context.Context, root string, file File) (*FileReader, error) {
	name := path.Join(root, file.Path)
	r, err := l.store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	parquet, err := parquetio.Open(r, r.Size())
	if err == nil && parquet.Rows() != file.Rows {
		err = fmt.Errorf("%w: it has %d rows, but was written with %d", parquetio.ErrDamaged, parquet.Rows(), file.Rows)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", l.store.Location(name), err), r.Close())
	}
	return &FileReader{File: parquet, Closer: r}, nil
}

// readFiles yields rows with the columns of want.
func (l *Lake) readFiles(ctx context.Context, root string, files []FileRows, want *arrow.Schema) iter.Seq2[arrow.Record, error] {
	return func(yield func(arrow.Record, error) bool) {
		for _, rows := range files {
			r, err := l.openFile(ctx, root, rows.File)
			if err != nil {
				yield(nil, err)
				return
			}
			more, err := r.read(ctx, rows, want, yield)
			if err = errors.Join(err, r.Close()); err != nil && more {
				yield(nil, fmt.Errorf("%s: %w", l.store.Location(path.Join(root, rows.File.Path)), err))
			}
			if err != nil || !more {
				return
			}
		}
	}
}

// read reports whether yield may be called again.
func (r *FileReader) read(ctx context.Context, rows FileRows, want *arrow.Schema, yield func(arrow.Record, error) bool) (bool, error) {
	for _, group := range r.RowGroups() {
		if meant, all := rows.among(group.First, group.Rows); !all && len(meant) == 0 {
			continue
		}
		first := group.First
		for rec, err := range r.Read(group.Index, want) {
			if err = cmp.Or(err, context.Cause(ctx)); err != nil {
				return true, err
			}
			meant, all := rows.among(first, rec.NumRows())
			if first += rec.NumRows(); !all {
				rec = batch.Take(rec, meant)
			}
			if rec.NumRows() > 0 && !yield(rec, nil) {
				return false, nil
			}
		}
	}
	return true, nil
}
