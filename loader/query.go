package loader

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/internal/parquetio"
	"github.com/lakelift/lakelift/schema"
)

// Answer is the rows of a query. They wait in temporary files until it is closed.
type Answer struct {
	Columns *arrow.Schema
	Rows    int64

	dir   string
	files []connector.OutputFile
}

// Query runs SQL over the latest versions of the lake's objects with their
// formulas, and over the plan's aliases, views and remote tables, with the plan's
// engine and variables. Neither load filters nor security filters apply. It
// names an earlier version as sales.orders$v12. In a plan with one schema, that
// may be left out of names.
func Query(ctx context.Context, plan LoadPlan, sql string) (*Answer, error) {
	j, err := newJob(plan)
	if err != nil {
		return nil, err
	}
	if plan.Engine == nil {
		return nil, planError(errNoEngine)
	}
	a := &Answer{}
	if a.dir, err = os.MkdirTemp(plan.TempDir, "lakelift-query-"); err != nil {
		return nil, err
	}
	j.mapping.scratch = a.dir
	defer j.builder().Close()
	if err := j.answer(ctx, sql, a); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (j *job) answer(ctx context.Context, sql string, a *Answer) error {
	run := engineRun{sql: sql}
	if len(j.plan.Schemas) == 1 {
		run.schema = j.plan.Schemas[0].Name
	}
	s, err := j.inspect(ctx, j.plan.Engine, run.schema, sql)
	if err != nil {
		return err
	}
	in := j.newInputs(nil)
	defer in.close()
	in.sql, run.views = s.text(), s.views
	if run.inputs, err = in.resolve(ctx, s.inputs); err != nil {
		return err
	}
	result, err := j.runEngine(ctx, j.plan.Engine, run, j.variables(), connector.Output{Folder: a.dir, Prefix: "answer-", SpillFolder: a.dir})
	a.Columns, a.files = result.Columns, result.Files
	for _, file := range a.files {
		a.Rows += file.Rows
	}
	return err
}

// Batches yields the rows, in order.
func (a *Answer) Batches() schema.Batches {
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

// Text spells a value of a batch exactly: dates as in ISO 8601, binary in
// hexadecimal, nested values as JSON, and NULL as NULL.
func Text(column arrow.Array, row int) string { return literal.Format(column, row) }

// Close removes the rows.
func (a *Answer) Close() error { return os.RemoveAll(a.dir) }
