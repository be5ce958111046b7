package compaction

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/internal/sortkey"
)

var errUnordered = errors.New("the keys do not ascend")

// ascending reports whether the keys rise within each file and no two files
// overlap. That proves them unique with no index, and is how most databases and
// exports deliver them. It gives up at the first key that is out of order.
func (c *compaction) ascending(ctx context.Context, files selection) (bool, error) {
	type keyRange struct{ first, last []byte }
	ranges, want := make([]keyRange, len(files)), c.project(c.key)
	err := c.parallel(ctx, len(files), func(ctx context.Context, _, job int) error {
		var first, last, key []byte
		err := c.scan(ctx, files[job], want, nil, func(w window) error {
			keys, rising := sortkey.NewEncoder(w.Columns()), w.risesAsLongs()
			for i := range w.selected() {
				if rising && 0 < i && i < int(w.NumRows())-1 {
					continue
				}
				key = keys.Append(key[:0], i)
				if first == nil {
					first = slices.Clone(key)
				} else if bytes.Compare(key, last) <= 0 {
					return errUnordered
				}
				key, last = last, key
			}
			return nil
		})
		ranges[job] = keyRange{first, last}
		return err
	})
	if errors.Is(err, errUnordered) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	slices.SortFunc(ranges, func(a, b keyRange) int { return bytes.Compare(a.first, b.first) })
	for i := 1; i < len(ranges); i++ {
		if bytes.Compare(ranges[i].first, ranges[i-1].last) <= 0 {
			return false, nil
		}
	}
	return true, nil
}

// risesAsLongs reports whether all rows are selected, and are the commonest kind
// of key, in order. Then only the first and the last need a closer look.
func (w window) risesAsLongs() bool {
	longs, ok := w.Column(0).(*array.Int64)
	if !ok || longs.NullN() > 0 || w.only != nil {
		return false
	}
	values := longs.Int64Values()
	for i := 1; i < len(values); i++ {
		if values[i] <= values[i-1] {
			return false
		}
	}
	return true
}
