package compaction

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/lakelift/lakelift/storage"
)

// rewrite takes the marked rows out of their files.
func (c *compaction) rewrite(ctx context.Context) (Result, error) {
	result := c.count()
	files := slices.Concat(c.fresh(), c.with(stored))
	remaining := make([]storage.File, len(files))
	if c.limits.Engine != nil {
		c.limits.Workers = engineRewrites
		c.draft.RewriteWith(c.rewriteOnEngine)
		defer c.draft.RewriteWith(nil)
	}
	var rewritten atomic.Int64
	err := c.parallel(ctx, len(files), func(ctx context.Context, _, job int) (err error) {
		f := files[job]
		if c.rewrites(f) {
			rewritten.Add(1)
		}
		if f.Role != stored {
			remaining[job], err = c.draft.Without(ctx, f.File, f.out.bitmap())
			return err
		}
		deleted := f.out.clone()
		deleted.remove(f.paired)
		return c.draft.Remove(ctx, f.File, f.paired.bitmap(), deleted.bitmap())
	})
	result.Rewritten = int(rewritten.Load())
	result.Files = slices.DeleteFunc(remaining, func(f storage.File) bool { return f.Rows == 0 })
	return result, err
}

// rewrites reports whether a file is written again. Only a stored one can have a vector instead.
func (c *compaction) rewrites(f *file) bool {
	lost := f.out.count()
	if f.Role == stored {
		return c.draft.Rewrites(f.File, lost)
	}
	return 0 < lost && lost < f.File.Rows
}

func (c *compaction) count() Result {
	r := Result{Unchanged: c.unchanged, Duplicates: -c.unchanged, Stranded: c.stranded, Gone: c.goneRows()}
	for _, f := range c.fresh() {
		lost, updated := f.out.count(), winningRows(f).count()
		r.Updated += updated
		r.Inserted += f.File.Rows - lost - updated
		lost -= f.tombstones.count()
		if f.Rejected != nil {
			lost -= int64(f.Rejected.GetCardinality())
		}
		if f.Role == Refreshed {
			r.Unchanged += lost
		} else {
			r.Duplicates += lost
		}
	}
	for _, f := range c.with(stored) {
		r.Deleted += f.out.count() - f.paired.count()
	}
	return r
}
