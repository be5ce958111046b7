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
	rest, err := d.without(ctx, file, drop)
	if err != nil || rest.Path == file.Path || rest.Rows == 0 {
		return rest, err
	}
	derived, err := newMove(file, rest, drop, roaring.New())
	d.mu.Lock()
	defer d.mu.Unlock()
	d.derived = append(d.derived, derived)
	return rest, err
}

func (d *Draft) without(ctx context.Context, file File, drop *roaring.Bitmap) (File, error) {
	switch lost := int64(drop.GetCardinality()); {
	case lost == 0 && file.Vector == nil:
		return file, nil
	case lost == file.Rows:
		return File{}, nil
	case d.rewriter != nil:
		return d.withoutByRewriter(ctx, file, drop)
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
	rewritten, err := out.finish(parquetio.Rewrite(interruptible{ctx, out}, r.parquet, alsoDead(r.dead, drop)))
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
// and those whose key leaves the table. It marks them in the file's vector,
// unless it [Draft.Rewrites] the file.
func (d *Draft) Remove(ctx context.Context, file File, replaced, deleted *roaring.Bitmap) error {
	leaving, remove := roaring.Or(replaced, deleted), d.mark
	if d.Rewrites(file, int64(leaving.GetCardinality())) {
		remove = d.without
	}
	rest, err := remove(ctx, file, leaving)
	if err != nil || rest.ID() == file.ID() {
		return err
	}
	moved, err := newMove(file, rest, replaced, deleted)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.moves = append(d.moves, moved)
	d.stored.replace(file, rest)
	return nil
}

// Restate writes file again in _rewritten, from batches that hold its rows in
// the same order, and returns the new file. It takes the old one's place if that
// was part of the version.
func (d *Draft) Restate(ctx context.Context, file File, schema *arrow.Schema, batches iter.Seq2[arrow.Record, error]) (File, error) {
	restated, err := d.rewrite(ctx, file, schema, batches)
	if err != nil {
		return File{}, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stored.replace(file, restated) {
		d.moves = append(d.moves, move{From: file.Path, Vector: file.deltaVector(), To: restated.Path, Converted: true})
	} else if at := slices.IndexFunc(d.arrived, func(f File) bool { return f.Path == file.Path }); at >= 0 {
		d.arrived[at] = restated
	}
	return restated, nil
}

// Merge writes some stored files as one, which takes their place. They must be
// of one dataset and partition, and hold the same columns. No row changes.
func (d *Draft) Merge(ctx context.Context, files []File) error {
	whole, held := files[0], d.heldColumns(files[0])
	for _, file := range files[1:] {
		whole.Rows += file.Rows
	}
	merged, err := d.rewrite(ctx, whole, held, d.Read(ctx, held, AllRows(files...)...))
	if err == nil {
		d.moveInto(merged, files...)
	}
	return err
}

// moveInto puts a file in the place of the stored files whose rows it holds, in order.
func (d *Draft) moveInto(to File, from ...File) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var at int64
	for _, file := range from {
		d.moves = append(d.moves, move{From: file.Path, Vector: file.deltaVector(), To: to.Path, At: uint32(at)})
		at += file.Rows
	}
	d.stored.replace(from[0], to)
	for _, file := range from[1:] {
		d.stored.replace(file, File{})
	}
}

// heldColumns returns those of the draft's columns that a file holds.
func (d *Draft) heldColumns(file File) *arrow.Schema {
	return arrow.NewSchema(slices.DeleteFunc(d.Shape().Schema.Fields(), func(f arrow.Field) bool {
		_, held := file.Stats[f.Name]
		return !held
	}), nil)
}

// rewrite writes batches as one file in _rewritten, which has the dataset, the
// partition and the number of rows of like.
func (d *Draft) rewrite(ctx context.Context, like File, schema *arrow.Schema, batches iter.Seq2[arrow.Record, error]) (File, error) {
	w := &Writer{draft: d, schema: schema, dir: d.record.rewrittenDir(), like: like, limit: math.MaxInt64}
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
	if len(written) != 1 || written[0].Rows != like.Rows {
		return File{}, fmt.Errorf("%s: written again with another number of rows", like.Path)
	}
	return written[0], nil
}
