package loader

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// DefaultMemory is the budget of a job that is given none.
const DefaultMemory = 1 << 30

// Budget is memory that loads share. Work waits until its share is free, and an
// index that outgrows its share spills to disk, so a smaller budget makes a load
// slower but never fails it. It is safe for concurrent use.
type Budget struct {
	size int64
	free *semaphore.Weighted
}

// NewBudget returns a budget of so many bytes, or the default for zero.
func NewBudget(bytes int64) *Budget {
	if bytes <= 0 {
		bytes = DefaultMemory
	}
	return &Budget{size: bytes, free: semaphore.NewWeighted(bytes)}
}

// Size returns the budget in bytes.
func (b *Budget) Size() int64 { return b.size }

// What a piece of work reserves. Each is about twice what it holds, since the
// garbage collector lets the heap grow to that.
const (
	// fileMemory is for one file being read or written.
	fileMemory = 48 << 20

	// indexMemory is for a key index or a partition sort. More would hardly be
	// faster, as what spills stays in the system's page cache.
	indexMemory = 192 << 20
)

// with runs work while it holds bytes of the budget, or all of a smaller one,
// and tells it how much that is. Work must not wait for the budget again.
func (b *Budget) with(ctx context.Context, bytes int64, work func(granted int64) error) error {
	bytes = min(bytes, b.size)
	if err := b.free.Acquire(ctx, bytes); err != nil {
		return context.Cause(ctx)
	}
	defer b.free.Release(bytes)
	return work(bytes)
}
