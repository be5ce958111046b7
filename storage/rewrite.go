package storage

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/parquetio"
)

// Without returns a file that holds file's rows but for those at the positions
// in drop. That is file itself if none is dropped, and otherwise a new file in
// _rewritten; if all are dropped, it has no rows and does not exist.
func (d *Draft) Without(ctx context.Context, file File, drop *roaring.Bitmap) (File, error) {
	switch int64(drop.GetCardinality()) {
	case 0:
		return file, nil
	case file.Rows:
		return File{}, nil
	}
	r, err := d.Open(ctx, file)
	if err != nil {
		return File{}, err
	}
	defer r.Close()
	out, err := d.create(ctx, d.record.rewrittenDir(), file)
	if err != nil {
		return File{}, err
	}
	rewritten, err := out.finish(parquetio.Rewrite(interruptible{ctx, out}, r.File, drop))
	if err != nil {
		return File{}, fmt.Errorf("rewrite %s: %w", file.Path, err)
	}
	return rewritten, nil
}

// interruptible ends a long rewrite when its context does.
type interruptible struct {
	ctx context.Context
	out *output
}

func (w interruptible) Write(p []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, context.Cause(w.ctx)
	}
	return w.out.Write(p)
}

// Remove takes rows out of a stored file: those that an arrived row replaces,
// and those whose key leaves the table.
func (d *Draft) Remove(ctx context.Context, file File, replaced, deleted *roaring.Bitmap) error {
	rest, err := d.Without(ctx, file, roaring.Or(replaced, deleted))
	if err != nil || rest.Path == file.Path {
		return err
	}
	moved, err := newMove(file, rest, replaced, deleted)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.moves = append(d.moves, moved)
	d.stored = replaceFile(d.stored, file, rest)
	return nil
}

func replaceFile(files []File, old, replacement File) []File {
	at := slices.IndexFunc(files, func(f File) bool { return f.Path == old.Path })
	switch {
	case at < 0:
	case replacement.Rows == 0:
		return slices.Delete(files, at, at+1)
	default:
		files[at] = replacement
	}
	return files
}

// Restate writes file again in _rewritten, from batches that hold its rows in
// the same order, and returns the new file. It takes the old one's place if that
// was part of the version.
func (d *Draft) Restate(ctx context.Context, file File, schema *arrow.Schema, batches iter.Seq2[arrow.Record, error]) (File, error) {
	w := &Writer{draft: d, schema: schema, dir: d.record.rewrittenDir(), like: file, limit: math.MaxInt64}
	defer w.Abort()
	for rows, err := range batches {
		if err == nil {
			err = w.Write(ctx, rows)
		}
		if err != nil {
			return File{}, err
		}
	}
	written, err := w.Close()
	if err != nil {
		return File{}, err
	}
	if len(written) != 1 || written[0].Rows != file.Rows {
		return File{}, fmt.Errorf("%s: written again with another number of rows", file.Path)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if slices.ContainsFunc(d.stored, func(f File) bool { return f.Path == file.Path }) {
		d.moves = append(d.moves, move{From: file.Path, To: written[0].Path})
	}
	d.stored = replaceFile(d.stored, file, written[0])
	d.arrived = replaceFile(d.arrived, file, written[0])
	return written[0], nil
}
