//go:build cgo

package duckdb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/fold"
	"github.com/lakelift/lakelift/internal/sqltoken"
)

// maxMaskBits keeps the positions in a run's mask within the 32 bits that get_bit takes.
const maxMaskBits = 1 << 30

// inputColumn is a column of an input that is made of files.
type inputColumn struct {
	name, sqlType string
	dt            arrow.DataType
	origin        origin
}

type origin int

const (
	dataFile origin = iota
	formulaFile
	fileIndex
	rowPosition
)

func columnsOf(input *connector.Input) ([]inputColumn, error) {
	if input.Columns == nil || input.Columns.NumFields() == 0 {
		return nil, errors.New("it has no columns")
	}
	fields := input.Columns.Fields()
	if input.Formulas != nil {
		fields = append(fields, input.Formulas.Fields()...)
	}
	var columns []inputColumn
	for i, f := range fields {
		name, err := sqlType(f.Type)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
		columns = append(columns, inputColumn{f.Name, name, f.Type, dataFile})
		if i >= input.Columns.NumFields() {
			columns[i].origin = formulaFile
		}
	}
	if input.FileColumn != "" {
		columns = append(columns, inputColumn{input.FileColumn, "BIGINT", arrow.PrimitiveTypes.Int64, fileIndex})
	}
	if input.RowColumn != "" {
		columns = append(columns, inputColumn{input.RowColumn, "BIGINT", arrow.PrimitiveTypes.Int64, rowPosition})
	}
	return columns, nil
}

// scan is the query that reads an input's rows, in order.
type scan struct {
	sql      string
	paths    []string // that DuckDB must be allowed
	filtered bool     // it leaves rows out
}

// run is a stretch of files that one read_parquet call can take.
type run struct {
	first    int
	files    []connector.InputFile
	layout   []storedColumn
	maskBits int64
}

func newScan(ctx context.Context, db *database, input *connector.Input) (*scan, error) {
	columns, err := columnsOf(input)
	if err != nil {
		return nil, err
	}
	runs, err := runsOf(ctx, input, columns)
	if err != nil {
		return nil, err
	}
	s := &scan{}
	if len(runs) == 0 {
		s.sql = selectList(columns, func(_ int, c inputColumn) string { return "NULL::" + c.sqlType }) + " WHERE false"
		return s, nil
	}
	queries := make([]string, len(runs))
	for i, r := range runs {
		if queries[i], err = s.read(ctx, db, r, columns); err != nil {
			return nil, err
		}
	}
	s.sql = strings.Join(queries, " UNION ALL ")
	return s, nil
}

// runsOf checks an input's files, and groups them. Most inputs are one run.
func runsOf(ctx context.Context, input *connector.Input, columns []inputColumn) ([]*run, error) {
	var runs []*run
	for i, f := range input.Files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if input.Formulas == nil || input.Formulas.NumFields() == 0 {
			f.FormulaFile = ""
		}
		layout, err := inspectFile(&f, columns)
		if err != nil {
			return nil, err
		}
		if len(runs) == 0 || !runs[len(runs)-1].takes(f, layout) {
			runs = append(runs, &run{first: i, layout: layout})
		}
		last := runs[len(runs)-1]
		last.files = append(last.files, f)
		last.maskBits += maskBits(f)
	}
	return runs, nil
}

func (r *run) takes(f connector.InputFile, layout []storedColumn) bool {
	return (f.FormulaFile == "") == (r.files[0].FormulaFile == "") &&
		slices.Equal(layout, r.layout) && r.maskBits+maskBits(f) <= maxMaskBits
}

func maskBits(f connector.InputFile) int64 {
	if f.Deleted == nil || f.Deleted.IsEmpty() {
		return 0
	}
	return f.Rows
}

// read returns the query for a run. The files' columns are renamed c0, c1 …, so
// that none can hide the file_index and file_row_number that DuckDB adds.
func (s *scan) read(ctx context.Context, db *database, r *run, columns []inputColumn) (string, error) {
	hasFormulas := r.files[0].FormulaFile != ""
	constants := make([]variable, len(columns))
	for i, c := range columns {
		if !r.layout[i].constant {
			continue
		}
		constants[i] = db.newVariable()
		if err := r.bindValues(ctx, db, constants[i], c); err != nil {
			return "", fmt.Errorf("column %q: %w", c.name, err)
		}
	}
	query := selectList(columns, func(i int, c inputColumn) string {
		switch {
		case r.layout[i].constant:
			return constants[i].sql() + "[d.file_index::BIGINT + 1]"
		case c.origin == fileIndex:
			return fmt.Sprintf("d.file_index::BIGINT + %d", r.first)
		case c.origin == rowPosition:
			return "d.file_row_number"
		case c.origin == formulaFile && !hasFormulas:
			return "NULL::" + c.sqlType
		default:
			return r.layout[i].cast("c"+strconv.Itoa(i), c)
		}
	})
	query += " FROM " + s.readParquet(r, columns, dataFile) + " d"
	if hasFormulas {
		query += " POSITIONAL JOIN " + s.readParquet(r, columns, formulaFile) + " f"
	}
	if r.maskBits == 0 {
		return query, nil
	}
	s.filtered = true
	mask, starts := r.mask()
	v := db.newVariable()
	bit := "([" + strings.Join(starts, ", ") + "][d.file_index::BIGINT + 1] + d.file_row_number)::INTEGER"
	return query + " WHERE coalesce(get_bit(" + v.sql() + ", " + bit + "), 0) = 0", v.set(ctx, db, "$1::BLOB::BIT", mask)
}

// bindValues sets v to the list of each file's value for a column.
func (r *run) bindValues(ctx context.Context, db *database, v variable, c inputColumn) (err error) {
	texts, expression := make([]*string, len(r.files)), ""
	for i, f := range r.files {
		value, _ := fold.Lookup(f.Values, c.name)
		if expression, err = typedExpression(&value, c.dt); err != nil {
			return fmt.Errorf("%s: %w", f.Location, err)
		}
		if !value.Null {
			texts[i] = &value.Text
		}
	}
	list, err := json.Marshal(texts)
	if err != nil {
		return err
	}
	element := strings.Replace(expression, "$1", "x", 1)
	return v.set(ctx, db, `list_transform(from_json($1::VARCHAR, '["VARCHAR"]'), lambda x: `+element+")", string(list))
}

// mask has a bit for each row of the files that lose some, set where the row is
// deleted. Unlike a join, testing it keeps the rows in order. A file's bits
// begin at its start, which is NULL if it loses none.
func (r *run) mask() (mask []byte, starts []string) {
	mask = make([]byte, (r.maskBits+7)/8)
	var start int64
	for _, f := range r.files {
		if maskBits(f) == 0 {
			starts = append(starts, "NULL")
			continue
		}
		f.Deleted.Iterate(func(row uint32) bool {
			bit := start + int64(row)
			mask[bit/8] |= 0x80 >> (bit % 8)
			return true
		})
		starts = append(starts, strconv.FormatInt(start, 10))
		start += f.Rows
	}
	return mask, starts
}

func (s *scan) readParquet(r *run, columns []inputColumn, from origin) string {
	var (
		patterns, fields []string
		rows             int64
	)
	for _, f := range r.files {
		path := f.Location
		if from == formulaFile {
			path = f.FormulaFile
		}
		pattern := literalPattern(path)
		patterns, s.paths = append(patterns, pattern), append(s.paths, path)
		if pattern != path {
			s.paths = append(s.paths, pattern)
		}
		rows += f.Rows
	}
	for i, c := range columns {
		if c.origin == from {
			fields = append(fields, fmt.Sprintf("%s: {name: 'c%d', type: %s, default_value: NULL}",
				sqltoken.QuoteText(r.layout[i].name), i, sqltoken.QuoteText(r.layout[i].sqlType)))
		}
	}
	// With can_have_nan, a foreign file whose bounds leave NaN out loses no row.
	return fmt.Sprintf("read_parquet(%s, schema = MAP {%s}, explicit_cardinality = %d, hive_partitioning = false, can_have_nan = true)",
		quoteList(patterns), strings.Join(fields, ", "), rows)
}

// literalPattern returns the glob that matches only path.
func literalPattern(path string) string {
	if hasBackslash(path) {
		// No glob matches a backslash in a name, and DuckDB then tries the path as it is.
		return path
	}
	return strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(path)
}

// hasBackslash reports whether a backslash is part of a name in the path.
func hasBackslash(path string) bool { return strings.Contains(filepath.ToSlash(path), `\`) }

func selectList(columns []inputColumn, expression func(int, inputColumn) string) string {
	items := make([]string, len(columns))
	for i, c := range columns {
		items[i] = expression(i, c) + " AS " + sqltoken.QuoteName(c.name)
	}
	return "SELECT " + strings.Join(items, ", ")
}
