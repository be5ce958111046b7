package mapping

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/ddm/internal/formulafile"
	"github.com/lakelift/lakelift/ddm/internal/tempfile"
	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/storage"
)

// ErrNoColumn is wrapped by the error of a join or a formula that names a column
// which a parent does not have.
var ErrNoColumn = errors.New("has no column")

// fetchRows is how many rows get their parents' values at a time.
const fetchRows = 16 << 10

// fetch brings a layer the columns of the parent that some joins lead to. They
// follow the join maps, so a formula and a reader always mean the same parent.
type fetch struct {
	route  string
	path   []*link
	parent Extended

	// columns are the parent's, and as the same under the formulas' names for them.
	columns, as []arrow.Field
}

func (w *layerBuild) planFetches(ctx context.Context) error {
	for _, f := range w.formulas {
		for _, r := range f.reaches {
			if err := w.planFetch(ctx, r); err != nil {
				return fmt.Errorf("%s: %w", f.label, err)
			}
		}
	}
	return nil
}

func (w *layerBuild) planFetch(ctx context.Context, r reach) error {
	at := slices.IndexFunc(w.fetches, func(f *fetch) bool { return f.route == r.route() })
	if at < 0 {
		at, w.fetches = len(w.fetches), append(w.fetches, &fetch{route: r.route(), path: r.path})
	}
	f, names := w.fetches[at], []string{r.column}
	if slices.ContainsFunc(f.as, func(field arrow.Field) bool { return field.Name == r.as }) {
		return nil
	}
	for _, field := range f.columns {
		names = append(names, field.Name)
	}
	var err error
	if f.parent, err = w.having(ctx, r.last().parentTable(), names); err != nil {
		return needing(r.last().parentTable(), err)
	}
	column, err := parentColumn(r.last(), f.parent, r.column)
	if err != nil {
		return err
	}
	f.columns, f.as = append(f.columns, column), append(f.as, laketype.Field(r.as, column.Type))
	return nil
}

func parentColumn(l *link, parent Extended, name string) (arrow.Field, error) {
	columns := parent.Schema()
	at := laketype.Index(columns, name)
	if at < 0 {
		return arrow.Field{}, fmt.Errorf("%s %w %q", l.parentName, ErrNoColumn, name)
	}
	return columns.Field(at), nil
}

// fetched is the values of a fetch for some child rows.
type fetched struct {
	// values holds the parent rows that are needed, and rows each child's place
	// among them, or -1.
	values arrow.Record
	rows   []int32
}

// next returns the values of the next n children.
func (f *fetched) next(n int64) []arrow.Array {
	rows := make([]int, n)
	for i := range rows {
		rows[i] = int(f.rows[i])
	}
	f.rows = f.rows[n:]
	return batch.Take(f.values, rows).Columns()
}

// input describes some of the table's files to the engine, with all that the
// formulas need beside each.
func (w *layerBuild) input(ctx context.Context, dir string, files []storage.File) (connector.Input, error) {
	if len(w.fetches) == 0 {
		return w.below.Input(ctx, w.options.Engine, dir, storage.AllRows(files...)...)
	}
	input, err := Extended{Snapshot: w.below.Snapshot}.Input(ctx, w.options.Engine, dir, storage.AllRows(files...)...)
	if err != nil {
		return input, err
	}
	parents := make([]*fetched, len(w.fetches))
	for i, f := range w.fetches {
		if parents[i], err = w.fetchFor(ctx, f, files); err != nil {
			return input, err
		}
	}
	for i, file := range files {
		input.Files[i].FormulaFile, err = tempfile.Write(dir, func(out io.Writer) error {
			return formulafile.Write(ctx, out, w.below.Snapshot, file, w.sideColumns(), func(side *formulafile.Writer) error {
				return w.writeSide(ctx, side, file, parents)
			})
		})
		if err != nil {
			return input, err
		}
	}
	return input, nil
}

func (w *layerBuild) writeSide(ctx context.Context, side *formulafile.Writer, file storage.File, parents []*fetched) error {
	columns := w.sideColumns()
	for rows, err := range w.formulasBelow(ctx, file) {
		if err != nil {
			return err
		}
		arrays := slices.Clone(rows.Columns())
		for _, parent := range parents {
			arrays = append(arrays, parent.next(rows.NumRows())...)
		}
		if err := side.Write(array.NewRecord(columns, arrays, rows.NumRows())); err != nil {
			return err
		}
	}
	return nil
}

// formulasBelow yields a file's rows with the formulas of earlier stages, if there are any.
func (w *layerBuild) formulasBelow(ctx context.Context, file storage.File) iter.Seq2[arrow.Record, error] {
	if w.below.Formulas != nil {
		return w.below.Read(ctx, w.below.Formulas, storage.FileRows{File: file})
	}
	return emptyRows(file.Rows)
}

// emptyRows yields n rows that have no columns.
func emptyRows(n int64) iter.Seq2[arrow.Record, error] {
	return func(yield func(arrow.Record, error) bool) {
		for left := n; left > 0; left -= fetchRows {
			if !yield(array.NewRecord(arrow.NewSchema(nil, nil), nil, min(left, fetchRows)), nil) {
				return
			}
		}
	}
}

// fetchFor reads only the parent rows that the files' rows lead to.
func (w *layerBuild) fetchFor(ctx context.Context, f *fetch, files []storage.File) (*fetched, error) {
	rows, err := w.followPath(ctx, f.path, files)
	if err != nil {
		return nil, err
	}
	places := make([]int32, countRows(f.parent.Snapshot.Files))
	for _, row := range rows {
		if row >= 0 {
			places[row] = 1
		}
	}
	needed, taken := roaring.New(), int32(0)
	for row, used := range places {
		if places[row] = taken; used != 0 {
			needed.AddInt(row)
			taken++
		}
	}
	for i, row := range rows {
		if row >= 0 {
			rows[i] = places[row]
		}
	}
	values, err := collectRows(ctx, f.parent, arrow.NewSchema(f.columns, nil), needed)
	return &fetched{values, rows}, err
}

// followPath returns, for each row of the files, the number of the row that the joins lead to.
func (w *layerBuild) followPath(ctx context.Context, path []*link, files []storage.File) (rows []int32, err error) {
	for hop, l := range path {
		m, err := w.joinMap(ctx, l)
		if err != nil {
			return nil, err
		}
		if hop == 0 {
			if rows, err = w.readParts(ctx, m, idsOf(files)); err != nil {
				return nil, err
			}
			continue
		}
		parents, err := w.readParts(ctx, m, m.ids())
		if err != nil {
			return nil, err
		}
		for i, row := range rows {
			if row >= 0 {
				rows[i] = parents[row]
			}
		}
	}
	return rows, nil
}

// collectRows returns a copy of the rows of some numbers, in order.
func collectRows(ctx context.Context, x Extended, want *arrow.Schema, numbers *roaring.Bitmap) (arrow.Record, error) {
	none := make([]arrow.Array, want.NumFields())
	for i, field := range want.Fields() {
		none[i] = array.MakeArrayOfNull(memory.DefaultAllocator, field.Type, 0)
	}
	pieces := []arrow.Record{array.NewRecord(want, none, 0)}
	for rows, err := range x.Read(ctx, want, rowsNumbered(x.Snapshot.Files, numbers)...) {
		if err != nil {
			return nil, err
		}
		all := make([]int, rows.NumRows())
		for i := range all {
			all[i] = i
		}
		pieces = append(pieces, batch.Take(rows, all))
	}
	if len(pieces) == 1 {
		return pieces[0], nil
	}
	return batch.Concatenate(pieces[1:])
}

// rowsNumbered finds the rows of some numbers in their files.
func rowsNumbered(files []storage.File, numbers *roaring.Bitmap) (rows []storage.FileRows) {
	var first int64
	for _, file := range files {
		positions := roaring.New()
		positions.AddRange(uint64(first), uint64(first+file.Rows))
		if positions.And(numbers); !positions.IsEmpty() {
			rows = append(rows, storage.Only(file, roaring.AddOffset64(positions, -first)))
		}
		first += file.Rows
	}
	return rows
}

func countRows(files []storage.File) (n int64) {
	for _, file := range files {
		n += file.Rows
	}
	return n
}

func idsOf(files []storage.File) []string {
	ids := make([]string, len(files))
	for i, file := range files {
		ids[i] = file.ID()
	}
	return ids
}
