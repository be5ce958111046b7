package ddm

import (
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/parquetio"
)

var errStoreWithoutEngine = errors.New("SQL needs an engine; set StoreOptions.Engine")

// Answer is the rows of a query. They wait in temporary files until it is
// closed, and outlast their snapshot.
type Answer struct {
	Columns *arrow.Schema
	Rows    int64

	dir   string
	files []connector.OutputFile
}

func (s *Store) newAnswer() (*Answer, error) {
	dir, err := os.MkdirTemp(s.scratch, "answer-")
	return &Answer{dir: dir}, err
}

func (s *Store) inspect(ctx context.Context, schemaName, sql string) (connector.Needs, error) {
	if s.options.Engine == nil {
		return connector.Needs{}, errStoreWithoutEngine
	}
	return s.needs.get(ctx, imageKey(schemaName, sql), func() (connector.Needs, error) {
		return s.options.Engine.Inspect(ctx, connector.Query{SQL: sql, Schema: schemaName})
	})
}

// run fills an answer.
func (s *Store) run(ctx context.Context, q connector.Query, a *Answer) error {
	out := connector.Output{Folder: a.dir, Prefix: "answer-", KeepOrder: true, Memory: s.options.QueryMemory, SpillFolder: a.dir}
	result, err := s.options.Engine.Run(ctx, q, out)
	a.Columns, a.files = result.Columns, result.Files
	for _, file := range a.files {
		a.Rows += file.Rows
	}
	return err
}

// Batches yields the rows, in order. A batch is valid until the next one.
func (a *Answer) Batches() iter.Seq2[arrow.Record, error] {
	return func(yield func(arrow.Record, error) bool) {
		for _, file := range a.files {
			if !a.readFile(file, yield) {
				return
			}
		}
	}
}

func (a *Answer) readFile(file connector.OutputFile, yield func(arrow.Record, error) bool) bool {
	var parquet *parquetio.File
	f, err := os.Open(filepath.Join(a.dir, file.Name))
	if err == nil {
		defer f.Close()
		parquet, err = parquetio.Open(f, file.Bytes)
	}
	if err != nil {
		yield(nil, err)
		return false
	}
	for _, group := range parquet.RowGroups() {
		for rows, err := range parquet.Read(group.Index, a.Columns) {
			if !yield(rows, err) || err != nil {
				return false
			}
		}
	}
	return true
}

// Close removes the rows.
func (a *Answer) Close() error { return os.RemoveAll(a.dir) }
