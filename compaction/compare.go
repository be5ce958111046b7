package compaction

import (
	"context"

	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/storage"
)

// Comparison is how one table differs from another.
type Comparison struct {
	// Missing rows are only in the table that is wanted, and Extra rows only
	// in the other. Different rows have the same key in both, but other values.
	Missing, Extra, Different Sample

	// Marked counts the rows of the other table that were left out as deleted.
	Marked int64
}

// Sample counts rows, and names the first of them.
type Sample struct {
	Rows int64 `json:"rows"`

	// Keys hold the values of the key columns, or of all the compared columns
	// if there is no key.
	Keys [][]string `json:"keys,omitempty"`
}

// Compare compares two tables exactly, in some columns of want, by want's key.
// It names up to most rows of each kind. Rows of got that have a value in the
// column mark are left out.
func Compare(ctx context.Context, want, got *storage.Snapshot, columns []string, mark string, most int, limits Limits) (Comparison, error) {
	c := &compaction{limits: limits.withDefaults(), schema: want.Schema(), key: want.Version.Shape.Key}
	for _, f := range want.Files {
		c.addFile(want, Part{File: f, Role: Rows}, 0)
	}
	for _, f := range got.Files {
		c.addFile(got, Part{File: f, Role: lastRead}, 0)
	}
	marking := &compaction{limits: c.limits, schema: got.Schema(), load: Load{Mark: mark}}
	if err := marking.hideMarked(ctx, c.with(lastRead)); err != nil {
		return Comparison{}, err
	}
	// Each round sets aside the rows that it pairs: the equal, then the different.
	var different selection
	for _, by := range [][]string{columns, c.key} {
		wanted, found, err := c.pair(ctx, by, choose(c.with(Rows), remainingRows), choose(c.with(lastRead), remainingRows))
		if err != nil {
			return Comparison{}, err
		}
		for _, f := range append(found, wanted...) {
			f.out.add(f.only)
		}
		different = wanted
	}
	if len(c.key) > 0 {
		columns = c.key
	}
	result := Comparison{Marked: choose(c.files, markedRows).rows()}
	for sample, rows := range map[*Sample]selection{
		&result.Missing:   choose(c.with(Rows), remainingRows),
		&result.Extra:     choose(c.with(lastRead), remainingRows),
		&result.Different: different,
	} {
		if err := c.sample(ctx, sample, rows, columns, most); err != nil {
			return Comparison{}, err
		}
	}
	return result, nil
}

func (c *compaction) sample(ctx context.Context, into *Sample, rows selection, columns []string, most int) error {
	into.Rows = rows.rows()
	for _, f := range rows {
		if len(into.Keys) >= most {
			break
		}
		err := c.scan(ctx, f, c.project(columns), nil, func(w window) error {
			for i := range w.selected() {
				if len(into.Keys) >= most {
					break
				}
				key := make([]string, len(columns))
				for j, column := range w.Columns() {
					key[j] = literal.Format(column, i)
				}
				into.Keys = append(into.Keys, key)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
