package compaction

import (
	"context"
	"fmt"

	"github.com/lakelift/lakelift/internal/tombstone"
)

// markTombstones marks the fresh rows that say their key is deleted. They compete
// like any row, so that only one that wins deletes anything.
func (c *compaction) markTombstones(ctx context.Context) error {
	if c.load.SoftDelete == "" {
		return nil
	}
	fresh, want := choose(c.fresh(), remainingRows), c.project([]string{c.load.SoftDelete})
	return c.parallel(ctx, len(fresh), func(ctx context.Context, _, job int) error {
		return c.scan(ctx, fresh[job], want, nil, func(w window) error {
			for i, row := range w.selected() {
				deleted, err := tombstone.Is(w.Column(0), i)
				if err != nil {
					return fmt.Errorf("soft_delete column %q: %w", c.load.SoftDelete, err)
				}
				if deleted {
					fresh[job].tombstones.set(row)
				}
			}
			return nil
		})
	})
}

func (c *compaction) dropTombstones(context.Context) error {
	for _, f := range c.fresh() {
		f.out.add(f.tombstones)
	}
	return nil
}
