package compaction

import (
	"context"
	"slices"
)

// tally counts the rows of one value on each side.
type tally struct {
	fresh  int64
	paired int64 // stored rows that found a fresh one
}

// pair matches fresh rows with stored rows that equal them in the columns, one
// to one, and returns those that found a partner. Of three equal fresh rows and
// two stored ones, one fresh row is left over: it is a true twin.
func (c *compaction) pair(ctx context.Context, columns []string, fresh, old selection) (freshFound, oldFound selection, err error) {
	return c.match(ctx, indexSpec{key: columns, exact: true, fresh: fresh, stored: old}, true)
}

// listed returns the stored rows that equal any fresh row in the columns.
func (c *compaction) listed(ctx context.Context, columns []string, fresh, old selection) (selection, error) {
	_, found, err := c.match(ctx, indexSpec{key: columns, fresh: fresh, stored: old}, false)
	return found, err
}

func (c *compaction) match(ctx context.Context, spec indexSpec, oneToOne bool) (freshFound, oldFound selection, err error) {
	if len(spec.fresh) == 0 || len(spec.stored) == 0 || len(spec.key) == 0 {
		return nil, nil, nil
	}
	found := make([]*marks, len(c.files))
	for _, f := range slices.Concat(spec.fresh, spec.stored) {
		found[f.id] = newMarks(f.File.Rows)
	}
	if values := c.comparables(spec); values != nil {
		err = c.matchOnEngine(ctx, spec, values, oneToOne, found)
	} else {
		err = c.matchByIndex(ctx, spec, oneToOne, found)
	}
	if err != nil {
		return nil, nil, err
	}
	narrow := func(s selection) (narrowed selection) {
		for _, f := range s {
			narrowed = append(narrowed, selected{f.file, found[f.id]})
		}
		return narrowed.compact()
	}
	return narrow(spec.fresh), narrow(spec.stored), nil
}

func (c *compaction) matchByIndex(ctx context.Context, spec indexSpec, oneToOne bool, found []*marks) error {
	x, err := c.buildIndex(ctx, spec)
	if err != nil {
		return err
	}
	defer x.close()
	return eachBucket(ctx, x, func(b *bucket[tally]) error { return matchBucket(b, found, oneToOne) })
}

func matchBucket(b *bucket[tally], found []*marks, oneToOne bool) error {
	err := b.visit(freshSide, func(e *entry, hash uint64) error {
		b.add(e.key, hash).fresh++
		return nil
	})
	if err != nil {
		return err
	}
	err = b.visit(storedSide, func(e *entry, hash uint64) error {
		if t := b.find(e.key, hash); t != nil && (!oneToOne || t.paired < t.fresh) {
			t.paired++
			found[e.file].set(e.row)
		}
		return nil
	})
	if err != nil || !oneToOne {
		return err
	}
	return b.visit(freshSide, func(e *entry, hash uint64) error {
		if t := b.find(e.key, hash); t.paired > 0 {
			t.paired--
			found[e.file].set(e.row)
		}
		return nil
	})
}
