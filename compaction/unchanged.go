package compaction

import (
	"context"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
)

// dropRereads marks the fresh rows that a dataset has merely read again, before
// they can displace anything.
func (c *compaction) dropRereads(ctx context.Context) error {
	if len(c.load.Overwrite) > 0 {
		return nil // whole partitions came, and keepUnchanged compares them
	}
	for _, dataset := range c.load.Datasets {
		if !dataset.Rereads || dataset.Replaces {
			continue
		}
		for _, earlier := range c.earlierReads(dataset) {
			again, _, err := c.pair(ctx, earlier.columns, choose(c.of(dataset, Rows), remainingRows), choose(earlier.files, remainingRows))
			if err != nil {
				return err
			}
			c.dropUnchanged(again)
		}
	}
	return nil
}

// earlierReads returns the files in which to look for a dataset's rows, and the
// columns to compare. A row is the same row though it has gained a column,
// unless its coming again is the only way for a keyed row to get the value.
func (c *compaction) earlierReads(dataset Dataset) []columnGroup {
	switch {
	case len(c.key) == 0:
		return groupByColumns(c.of(dataset, stored), dataset.Content)
	case len(c.of(dataset, Refreshed)) > 0:
		return groupByColumns(c.of(dataset, lastRead), dataset.Content)
	default:
		return []columnGroup{{dataset.Content, c.of(dataset, lastRead)}}
	}
}

func (c *compaction) dropUnchanged(fresh selection) {
	for _, f := range fresh {
		f.out.add(f.only)
		if f.Role == Rows {
			c.unchanged += f.rows()
		}
	}
}

// keepUnchanged finds the stored rows that are about to leave for a fresh row
// just like them, and drops the fresh one instead.
func (c *compaction) keepUnchanged(ctx context.Context) error {
	for _, dataset := range c.load.Datasets {
		fresh, old := choose(c.of(dataset, Rows), remainingRows), choose(c.of(dataset, stored), leavingRows)
		stages := [][]string{dataset.Content}
		if len(c.key) > 0 {
			fresh, old = choose(c.of(dataset, Rows, Refreshed), winningRows), choose(c.of(dataset, stored), pairedRows)
			stages = c.stages(c.withMark(dataset.Content))
		}
		for _, columns := range stages {
			var err error
			if fresh, old, err = c.pair(ctx, columns, fresh, old); err != nil {
				return err
			}
		}
		c.dropUnchanged(fresh)
		for _, f := range old {
			f.out.remove(f.only)
			f.paired.remove(f.only)
		}
	}
	return nil
}

func winningRows(f *file) *marks {
	rows := f.paired.clone()
	rows.remove(f.out)
	return rows
}

// stages divides a comparison of keyed rows so that most changed rows are told
// apart before the costly columns are read: first by their timestamps alone,
// then by the other columns of fixed width. The last stage compares them all.
func (c *compaction) stages(content []string) [][]string {
	stamps, fixed, all := slices.Clone(c.key), slices.Clone(c.key), slices.Clone(c.key)
	for _, field := range c.project(content).Fields() {
		if slices.Contains(c.key, field.Name) {
			continue
		}
		all = append(all, field.Name)
		if field.Type.ID() == arrow.TIMESTAMP {
			stamps = append(stamps, field.Name)
		} else if _, ok := field.Type.(arrow.FixedWidthDataType); ok {
			fixed = append(fixed, field.Name)
		}
	}
	cheap := slices.DeleteFunc([][]string{stamps, fixed}, func(columns []string) bool {
		return len(columns) == len(c.key) || len(columns) == len(all) || c.limits.Engine != nil // to which each stage is a shuffle
	})
	return append(cheap, all)
}
