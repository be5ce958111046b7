package jsonfile_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/internal/fileformat/jsonfile"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/schema"
)

// loading is a way to load a file.
type loading struct {
	options schema.FileOptions
	hints   map[string]schema.Type
	sample  int64 // bytes; zero is all
	piece   int64 // bytes; zero is no split
}

// table is what a file gave.
type table struct {
	columns  []string // as name:type
	rows     []string // with | between the values
	lines    []int64
	rejected []string // as line: text: cause
	misfits  int
	pieces   int
}

func (t *table) Write(rows arrow.Record, lines []int64) error {
	for row := range int(rows.NumRows()) {
		var values []string
		for _, column := range rows.Columns() {
			values = append(values, literal.Format(column, row))
		}
		t.rows = append(t.rows, strings.Join(values, "|"))
	}
	t.lines = append(t.lines, lines...)
	return nil
}

func (t *table) Reject(record fileformat.Malformed) error {
	t.rejected = append(t.rejected, fmt.Sprintf("%d: %s: %v", record.Line, record.Text, record.Err))
	if record.Misfit {
		t.misfits++
	}
	return nil
}

func inputOf(text string) fileformat.Input {
	return fileformat.Input{Size: int64(len(text)), Open: func(_ context.Context, offset, length int64) (io.ReadCloser, error) {
		if length < 0 {
			length = int64(len(text))
		}
		return io.NopCloser(io.NewSectionReader(strings.NewReader(text), offset, length)), nil
	}}
}

func (l loading) open(ctx context.Context, in fileformat.Input) (fileformat.File, []fileformat.Column, error) {
	options := l.options.WithDefaults()
	file, err := jsonfile.Open(ctx, in, &options)
	if err != nil {
		return nil, nil, err
	}
	row := fileformat.NewEvidence(&options)
	if _, err := file.Scan(ctx, fileformat.Piece{}, l.sample, row); err != nil {
		return nil, nil, err
	}
	var columns []fileformat.Column
	for _, field := range row.Fields() {
		column, err := fileformat.Rules{Options: &options, Hint: schema.Column{Type: l.hints[field.Name]}}.Settle(field, nil)
		if err != nil {
			return nil, nil, err
		}
		columns = append(columns, column)
	}
	return file, columns, nil
}

func (l loading) try(ctx context.Context, in fileformat.Input) (*table, error) {
	file, columns, err := l.open(ctx, in)
	if err != nil {
		return nil, err
	}
	var pieces []fileformat.Piece
	if l.piece > 0 {
		if pieces, err = file.Split(ctx, l.piece); err != nil {
			return nil, err
		}
	}
	if len(pieces) == 0 {
		pieces = []fileformat.Piece{{}}
	}
	result := &table{pieces: len(pieces)}
	for _, column := range columns {
		result.columns = append(result.columns, column.Name+":"+laketype.Name(column.Type))
	}
	for _, piece := range pieces {
		if err := file.Read(ctx, piece, columns, result); err != nil {
			return nil, err
		}
	}
	return result, nil
}

func (l loading) load(t *testing.T, text string) *table {
	t.Helper()
	result, err := l.try(t.Context(), inputOf(text))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func expect[T any](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if g, w := fmt.Sprintf("%#v", append([]T{}, got...)), fmt.Sprintf("%#v", append([]T{}, want...)); g != w {
		t.Errorf("%s:\n got %.2000s\nwant %.2000s", what, g, w)
	}
}
