package storage

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/lakelift/lakelift/internal/delta"
	"github.com/lakelift/lakelift/internal/parquetio"
)

// never is the version in which a file or state entry that still holds is removed.
const never = math.MaxInt64

// These tags of a Delta add action hold [File.Dataset] and [File.Checksum].
const (
	datasetTag  = "lakelift.dataset"
	checksumTag = "lakelift.checksum"
)

// File is one Parquet file of a table. It never changes.
//
// A file with a Vector stands for its live rows alone, just as if it had been
// rewritten: Rows and Stats describe those, readers yield those, and a row's
// position is its number among those.
type File struct {
	// Path is relative to the table's folder, with slashes.
	Path string `json:"path"`

	Rows     int64     `json:"rows"`
	Bytes    int64     `json:"bytes"`
	Modified time.Time `json:"modified"`

	// Dataset is the number that the loader gave the dataset of its rows.
	Dataset int `json:"dataset,omitempty"`

	// Partition holds its partition values as the Delta log spells them.
	Partition map[string]*string `json:"partition,omitempty"`

	// Stats has an entry for each column that the file holds. It lacks those
	// that the table gained later, which read as NULL.
	Stats parquetio.Stats `json:"stats,omitempty"`

	// Checksum is the CRC-32 of a file that an engine wrote. It is zero for the
	// others, which hold their own.
	Checksum uint32 `json:"checksum,omitempty"`

	// Vector is nil unless the Parquet file has dead rows too.
	Vector *Vector `json:"vector,omitempty"`
}

// ID names the file's rows. Unlike its Path, it changes with its vector.
func (f File) ID() string {
	if f.Vector == nil {
		return f.Path
	}
	return f.Path + "#" + f.Vector.ID()
}

func files(ctx context.Context, s statements, where string, args ...any) ([]File, error) {
	return records[File](ctx, s, `SELECT record FROM lakelift_files WHERE `+where+` ORDER BY added, ordinal`, args...)
}

func liveFiles(ctx context.Context, s statements, r *versionRecord) ([]File, error) {
	live, err := files(ctx, s, `object = ? AND removed > ? AND added <= ?`, objectKey(r.Object), r.Number, r.Number)
	if err != nil || filesFingerprint(live) == r.Fingerprint {
		return live, err
	}
	if _, err := version(ctx, s, r.Object, r.Number); err != nil {
		return nil, err // it has just been dropped or erased
	}
	return nil, damagedCatalog("the files of %s version %d fail their checksum", r.Object, r.Number)
}

func deltaFiles(files []File) []delta.File {
	all := make([]delta.File, len(files))
	for i, f := range files {
		whole := f.physical()
		all[i] = delta.File{
			Path: f.Path, Partition: f.Partition, Bytes: f.Bytes, Rows: whole.Rows, Modified: f.Modified, Stats: whole.Stats, Vector: f.deltaVector(),
			Tags: map[string]string{datasetTag: fmt.Sprint(f.Dataset)},
		}
		if f.Checksum != 0 {
			all[i].Tags[checksumTag] = fmt.Sprintf("%08x", f.Checksum)
		}
	}
	return all
}

// loggedFile returns a file of any writer's log, without statistics.
func loggedFile(f delta.File) File {
	file := File{Path: f.Path, Rows: f.Rows, Bytes: f.Bytes, Modified: f.Modified}
	if len(f.Partition) > 0 {
		file.Partition = f.Partition
	}
	return file.under(f.Vector)
}

func paths(files []File) map[string]bool {
	set := make(map[string]bool, len(files))
	for _, file := range files {
		set[file.Path] = true
	}
	return set
}
