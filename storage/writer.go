package storage

import (
	"context"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/delta"
	"github.com/lakelift/lakelift/internal/parquetio"
)

// maxFileRows keeps a row's position within 32 bits however well rows compress.
const maxFileRows = 1 << 26

// Writer writes rows to new Parquet files of a draft, starting another whenever
// one reaches the draft's file size. It is not safe for concurrent use.
type Writer struct {
	draft  *Draft
	schema *arrow.Schema
	dir    string
	like   File  // the dataset and partition of every file
	limit  int64 // of one file's size

	out     *output
	parquet *parquetio.Writer
	done    []File
}

// NewWriter returns a writer of one dataset's rows. Its files are not part of
// the version until they are given to [Draft.Add].
func (d *Draft) NewWriter(schema *arrow.Schema, dataset int) *Writer {
	return &Writer{draft: d, schema: schema, dir: d.record.loadDir(), like: File{Dataset: dataset}, limit: d.spec.FileSize}
}

// NewPartitionWriter is [Draft.NewWriter] for the rows of one partition, which
// has a value for each partition column of the draft's shape.
func (d *Draft) NewPartitionWriter(schema *arrow.Schema, dataset int, values map[string]*string) *Writer {
	w := d.NewWriter(schema, dataset)
	w.like.Partition = values
	return w
}

// Write adds rows, and keeps no reference to them.
func (w *Writer) Write(ctx context.Context, rows arrow.Record) (err error) {
	if rows.NumRows() == 0 {
		return nil
	}
	if w.out == nil {
		if w.out, err = w.draft.create(ctx, w.dir, w.like); err != nil {
			return err
		}
		if w.parquet, err = parquetio.NewWriter(w.out, w.schema); err != nil {
			return err
		}
	}
	if err := w.parquet.Write(rows); err != nil {
		return err
	}
	if w.parquet.Size() >= w.limit || w.limit < math.MaxInt64 && w.parquet.Rows() >= maxFileRows {
		return w.finishFile()
	}
	return nil
}

func (w *Writer) finishFile() error {
	out, parquet := w.out, w.parquet
	w.out, w.parquet = nil, nil
	file, err := out.finish(parquet.Close())
	if err == nil {
		w.done = append(w.done, file)
	}
	return err
}

// Close makes the files durable and returns them, in the order of their rows.
// With no rows there are none.
func (w *Writer) Close() ([]File, error) {
	if w.out != nil {
		if err := w.finishFile(); err != nil {
			return nil, err
		}
	}
	return w.done, nil
}

// Abort drops the file being written. It does nothing after Close.
func (w *Writer) Abort() {
	if w.out != nil {
		w.out.store.Abort()
		w.out, w.parquet = nil, nil
	}
}

// output is one file of a draft while it is written.
type output struct {
	io.Writer
	store StoreWriter
	draft *Draft
	file  File
}

func (d *Draft) create(ctx context.Context, dir string, like File) (*output, error) {
	file := File{Path: d.folderOf(dir, like) + "/" + d.newName() + ".parquet", Dataset: like.Dataset, Partition: like.Partition}
	w, err := d.lease.lake.store.Create(ctx, d.record.Root+"/"+file.Path)
	if err != nil {
		return nil, err
	}
	return &output{Writer: w, store: w, draft: d, file: file}, nil
}

// folderOf returns where in dir a file of like's partition goes. Some readers take
// the values from the folders, so rewritten files need them too.
func (d *Draft) folderOf(dir string, like File) string {
	if like.Partition != nil {
		for _, column := range d.Shape().PartitionColumns {
			dir += "/" + delta.PartitionFolder(column, like.Partition[column])
		}
	}
	return dir
}

func (d *Draft) newName() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sequence++
	return fmt.Sprintf("%s%s-%05d", d.record.filePrefix(), d.attempt, d.sequence)
}

// finish takes the outcome of writing the file's Parquet.
func (o *output) finish(summary parquetio.Summary, err error) (File, error) {
	if err != nil {
		o.store.Abort()
		return File{}, err
	}
	if err := o.store.Close(); err != nil {
		return File{}, err
	}
	return o.draft.register(o.file, summary), nil
}

// register completes the description of a file that is now durable.
func (d *Draft) register(file File, summary parquetio.Summary) File {
	file.Rows, file.Bytes, file.Stats, file.Modified = summary.Rows, summary.Bytes, summary.Stats, time.Now().UTC()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.written = append(d.written, file)
	return file
}

// BytesWritten returns the size of all the files that the draft has written.
func (d *Draft) BytesWritten() (bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, file := range d.written {
		bytes += file.Bytes
	}
	return bytes
}
