package compaction_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lakelift/lakelift/compaction"
	"github.com/lakelift/lakelift/internal/parquetio"
	"github.com/lakelift/lakelift/storage"
)

func TestMergingKeepsFilesFewAtLittleCost(t *testing.T) {
	const loads, rowBytes = 5000, 100
	var stored []storage.File
	var written, most int
	file := func(name int, rows int64) storage.File {
		return storage.File{Path: fmt.Sprint(name), Rows: rows, Bytes: rows * rowBytes}
	}
	for load := range loads {
		for _, set := range compaction.SmallFiles(stored, storage.DefaultFileSize) {
			var rows int64
			for _, small := range set {
				rows += small.Rows
				stored = slices.DeleteFunc(stored, func(f storage.File) bool { return f.Path == small.Path })
			}
			stored, written = append(stored, file(-load, rows)), written+int(rows)
		}
		stored = append(stored, file(load, 10))
		most = max(most, len(stored))
	}
	if most > 33 || written > 4*10*loads {
		t.Errorf("up to %d files, and each row was written again %.1f times", most, float64(written)/10/loads)
	}
}

func TestOnlySmallFilesOfOneKindAreMerged(t *testing.T) {
	for name, vary := range map[string]func(*storage.File){
		"dataset":   func(f *storage.File) { f.Dataset = 2 },
		"partition": func(f *storage.File) { f.Partition = map[string]*string{"day": new("NULL")} },
		"columns":   func(f *storage.File) { f.Stats = parquetio.Stats{"added": {}} },
		"size":      func(f *storage.File) { f.Bytes = storage.DefaultFileSize / 2 },
	} {
		stored := make([]storage.File, 60)
		for i := range stored {
			if stored[i] = (storage.File{Path: fmt.Sprint(i), Rows: 1, Partition: map[string]*string{"day": nil}}); i >= 40 {
				vary(&stored[i])
			}
		}
		if sets := compaction.SmallFiles(stored, storage.DefaultFileSize); len(sets) != 1 || len(sets[0]) != 40 {
			t.Errorf("with files of another %s, the sets are %v", name, sets)
		}
	}
}
