package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"time"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/delta"
	"github.com/lakelift/lakelift/internal/parquetio"
)

// never is the version in which a file or state entry that still holds is removed.
const never = math.MaxInt64

// File is one Parquet file of a table. It never changes.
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
}

func files(ctx context.Context, s statements, where string, args ...any) ([]File, error) {
	return records[File](ctx, s, `SELECT record FROM lakelift_files WHERE `+where+` ORDER BY added, ordinal`, args...)
}

func liveFiles(ctx context.Context, s statements, r *versionRecord) ([]File, error) {
	return files(ctx, s, `object = ? AND removed > ? AND added <= ?`, objectKey(r.Object), r.Number, r.Number)
}

// FileReader reads one of a table's files. It is safe for concurrent use.
type FileReader struct {
	*parquetio.File
	io.Closer
}

func (l *Lake) openFile(ctx context.Context, root string, file File) (*FileReader, error) {
	r, err := l.store.Open(ctx, root+"/"+file.Path)
	if err != nil {
		return nil, err
	}
	parquet, err := parquetio.Open(r, r.Size())
	if err == nil && parquet.Rows() != file.Rows {
		err = fmt.Errorf("it has %d rows, but was written with %d", parquet.Rows(), file.Rows)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s is damaged: %w", l.store.Location(root+"/"+file.Path), err), r.Close())
	}
	return &FileReader{File: parquet, Closer: r}, nil
}

// readFiles yields the files' rows with the columns of want.
func (l *Lake) readFiles(ctx context.Context, root string, files []File, want *arrow.Schema) iter.Seq2[arrow.Record, error] {
	return func(yield func(arrow.Record, error) bool) {
		for _, file := range files {
			more, err := l.readFile(ctx, root, file, want, yield)
			if err != nil {
				yield(nil, err)
			}
			if !more {
				return
			}
		}
	}
}

func (l *Lake) readFile(ctx context.Context, root string, file File, want *arrow.Schema, yield func(arrow.Record, error) bool) (more bool, err error) {
	r, err := l.openFile(ctx, root, file)
	if err != nil {
		return false, err
	}
	defer r.Close()
	for _, group := range r.RowGroups() {
		for rec, err := range r.Read(group.Index, want) {
			if err != nil {
				return false, fmt.Errorf("%s: %w", l.store.Location(root+"/"+file.Path), err)
			}
			if ctx.Err() != nil {
				return false, context.Cause(ctx)
			}
			if !yield(rec, nil) {
				return false, nil
			}
		}
	}
	return true, nil
}

func deltaFiles(files []File) []delta.File {
	all := make([]delta.File, len(files))
	for i, f := range files {
		all[i] = delta.File{
			Path: f.Path, Partition: f.Partition, Bytes: f.Bytes, Rows: f.Rows, Modified: f.Modified, Stats: f.Stats,
			Tags: map[string]string{"lakelift.dataset": fmt.Sprint(f.Dataset)},
		}
	}
	return all
}

func paths(files []File) map[string]bool {
	set := make(map[string]bool, len(files))
	for _, file := range files {
		set[file.Path] = true
	}
	return set
}
