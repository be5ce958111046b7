package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"sync"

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
	rows = make([]int, 0, n-int64(r.Omitted.CardinalityInRange(uint64(first), uint64(first+n))))
	omitted := r.Omitted.Iterator()
	omitted.AdvanceIfNeeded(uint32(first))
	for row := 0; len(rows) < cap(rows); row++ {
		end := int(n)
		if omitted.HasNext() {
			end = min(end, int(int64(omitted.Next())-first))
		}
		for ; row < end; row++ {
			rows = append(rows, row)
		}
	}
	return rows, false
}

// FileReader reads the live rows of one of a table's files. It is safe for
// concurrent use.
type FileReader struct {
	io.Closer
	parquet *parquetio.File
	dead    *roaring.Bitmap

	// groups returns the Parquet file's own.
	groups func() []parquetio.RowGroup

	// verify checks every byte.
	verify func() error
}

// Schema returns the file's own columns.
func (r *FileReader) Schema() *arrow.Schema { return r.parquet.Schema() }

// RowGroups describes the row groups that have live rows, in order.
func (r *FileReader) RowGroups() (live []parquetio.RowGroup) {
	var first int64
	for _, g := range r.groups() {
		if dead := int64(r.dead.CardinalityInRange(uint64(g.First), uint64(g.First+g.Rows))); dead > 0 {
			g.Rows, g.Stats = g.Rows-dead, thin(g.Stats, g.Rows, dead)
		}
		if g.First, first = first, first+g.Rows; g.Rows > 0 {
			live = append(live, g)
		}
	}
	return live
}

// Read yields the rows of the group with an Index, with the columns of want. A
// batch is valid until the next one.
func (r *FileReader) Read(group int, want *arrow.Schema) iter.Seq2[arrow.Record, error] {
	if r.dead.IsEmpty() {
		return r.parquet.Read(group, want)
	}
	return func(yield func(arrow.Record, error) bool) {
		var done int64
		for rec, err := range r.parquet.Read(group, want) {
			if err != nil {
				yield(nil, err)
				return
			}
			live, all := FileRows{Omitted: r.dead}.among(r.groups()[group].First+done, rec.NumRows())
			if done += rec.NumRows(); !all {
				rec = batch.Take(rec, live)
			}
			if rec.NumRows() > 0 && !yield(rec, nil) {
				return
			}
		}
	}
}

func (l *Lake) openFile(ctx context.Context, root string, file File) (*FileReader, error) {
	dead, err := l.dead(ctx, root, file)
	if err != nil {
		return nil, err
	}
	name, rows := path.Join(root, file.Path), file.Rows+file.DeadRows()
	r, err := l.store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	if file.Checksum != 0 { // its pages have none
		if err := l.verified.once(l.store.Location(name), func() error { return verify(r, file) }); err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	parquet, err := parquetio.Open(r, r.Size())
	if err == nil && parquet.Rows() != rows {
		err = fmt.Errorf("%w: it has %d rows, but was written with %d", parquetio.ErrDamaged, parquet.Rows(), rows)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", l.store.Location(name), err), r.Close())
	}
	return &FileReader{
		Closer: r, parquet: parquet, dead: dead, groups: sync.OnceValue(parquet.RowGroups), verify: func() error { return verify(r, file) },
	}, nil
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
