package compaction

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakelift/lakelift/storage"
)

const (
	// A file is small below this share of the size at which a writer starts another.
	smallShare = 8

	// maxSmallFiles is how many small files of a kind are left as they are.
	maxSmallFiles = 32

	// A file is merged only into one at least minGrowth times its size, so a row is
	// written again a few times in its life, however many loads follow.
	minGrowth = 4

	// maxMergedRows bounds the work for rows that compress to almost nothing.
	maxMergedRows = 1 << 26
)

// SmallFiles returns the sets of stored files that are due to become one each,
// of up to about fileSize bytes. Most loads find none.
func SmallFiles(stored []storage.File, fileSize int64) (sets [][]storage.File) {
	if len(stored) <= maxSmallFiles {
		return nil
	}
	kinds := map[string][]storage.File{}
	for _, file := range stored {
		if file.Bytes < fileSize/smallShare && file.Rows < maxMergedRows/smallShare {
			kind := kindOf(file)
			kinds[kind] = append(kinds[kind], file)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		if files := kinds[kind]; len(files) > maxSmallFiles {
			if set := smallest(files, fileSize); len(set) > 1 {
				sets = append(sets, set)
			}
		}
	}
	return sets
}

// kindOf is equal for the files that may be merged: those of one dataset and
// partition that hold the same columns.
func kindOf(file storage.File) string {
	kind := fmt.Appendf(nil, "%d %q", file.Dataset, slices.Sorted(maps.Keys(file.Stats)))
	for _, column := range slices.Sorted(maps.Keys(file.Partition)) {
		if value := file.Partition[column]; value != nil {
			kind = fmt.Appendf(kind, " %q=%q", column, *value)
		}
	}
	return string(kind)
}

// smallest returns as many of the smallest files as all grow enough by being
// merged. They stay in their order, which is often that of their keys.
func smallest(files []storage.File, fileSize int64) []storage.File {
	bySize := slices.SortedStableFunc(slices.Values(files), func(a, b storage.File) int { return cmp.Compare(a.Rows, b.Rows) })
	var rows, bytes int64
	var count int
	for i, file := range bySize {
		if rows, bytes = rows+file.Rows, bytes+file.Bytes; bytes > fileSize || rows > maxMergedRows {
			break
		}
		if rows >= minGrowth*file.Rows {
			count = i + 1
		}
	}
	chosen := make(map[string]bool, count)
	for _, file := range bySize[:count] {
		chosen[file.Path] = true
	}
	return slices.DeleteFunc(slices.Clone(files), func(f storage.File) bool { return !chosen[f.Path] })
}

// Merge makes one file of each set that [SmallFiles] gave. After an error the
// draft is still sound, with some of the sets merged.
func Merge(ctx context.Context, draft *storage.Draft, sets [][]storage.File, limits Limits) error {
	c := &compaction{limits: limits.withDefaults()}
	return c.parallel(ctx, len(sets), func(ctx context.Context, _, job int) error { return draft.Merge(ctx, sets[job]) })
}
