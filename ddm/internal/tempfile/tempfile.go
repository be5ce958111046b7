// Package tempfile writes and reads the local Parquet files through which rows go
// to an engine and come back.
package tempfile

import (
	"errors"
	"io"
	"iter"
	"os"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/parquetio"
)

// Write writes a Parquet file in dir, and returns its path.
func Write(dir string, write func(io.Writer) error) (string, error) {
	local, err := os.CreateTemp(dir, "input-*.parquet")
	if err != nil {
		return "", err
	}
	return local.Name(), errors.Join(write(local), local.Close())
}

// Read yields the rows of the files, in order. A batch is valid until the next one.
func Read(paths []string, columns *arrow.Schema) iter.Seq2[arrow.Record, error] {
	return func(yield func(arrow.Record, error) bool) {
		for _, name := range paths {
			if more, err := readFile(name, columns, yield); !more {
				if err != nil {
					yield(nil, err)
				}
				return
			}
		}
	}
}

// readFile yields the rows of a Parquet file, and reports whether more are wanted.
func readFile(name string, columns *arrow.Schema, yield func(arrow.Record, error) bool) (bool, error) {
	file, err := os.Open(name)
	if err != nil {
		return false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false, err
	}
	parquet, err := parquetio.Open(file, info.Size())
	if err != nil {
		return false, err
	}
	for _, group := range parquet.RowGroups() {
		for rows, err := range parquet.Read(group.Index, columns) {
			if err != nil || !yield(rows, nil) {
				return false, err
			}
		}
	}
	return true, nil
}
