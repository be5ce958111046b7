package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/sqltoken"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

func generatedColumns(table schema.Table) []schema.Column {
	return slices.DeleteFunc(slices.Clone(table.Columns), func(c schema.Column) bool { return c.Generated == "" })
}

func (l *load) generates(column string) bool {
	return slices.ContainsFunc(l.object.table.Columns, func(c schema.Column) bool {
		return c.Generated != "" && strings.EqualFold(c.Name, column)
	})
}

// enclose keeps an expression whole, even one that ends in a comment.
func enclose(expression string) string { return "(" + expression + "\n)" }

// selectGenerated returns the query of the generated columns, in the order of the
// rows. Each may use those before it.
func (l *load) selectGenerated() string {
	var list []string
	order := ""
	for _, column := range generatedColumns(l.object.table) {
		list = append(list, enclose(column.Generated)+" AS "+sqltoken.QuoteName(column.Name))
		if hasSubquery(column.Generated) { // which may run as a join
			order = " ORDER BY " + fileColumn + ", " + rowColumn
		}
	}
	return "SELECT " + strings.Join(list, ", ") + ", " + rowColumn + " FROM " + sqltoken.QuoteName(l.object.table.Name) + order
}

func isRowColumn(name string) bool { return name == rowColumn }

// describeOwn compiles a query over the object's own rows.
func (l *load) describeOwn(ctx context.Context, sql string, columns *arrow.Schema) (connector.Shape, error) {
	own := connector.Input{Name: connector.ParseObjectName(l.object.name), Columns: columns, FileColumn: fileColumn, RowColumn: rowColumn}
	return l.engine().Describe(ctx, connector.Query{SQL: sql, Schema: l.object.schema, Inputs: []connector.Input{own}, Variables: l.variables()})
}

// queryOwn runs a query over some of the draft's files, in their order.
func (l *load) queryOwn(ctx context.Context, sql string, columns *arrow.Schema, files []storage.File) (schema.Batches, error) {
	own := input{reference: reference{name: connector.ParseObjectName(l.object.name)}, snapshot: l.draft.View(columns), rows: storage.AllRows(files...)}
	answer, written, err := l.runQuery(ctx, engineRun{sql: sql, inputs: []input{own}, aligned: true})
	if err != nil {
		return nil, err
	}
	return l.draft.Read(ctx, answer, storage.AllRows(written...)...), nil
}

// withGeneratedColumns adds them to the table's, in the types that the engine
// gives them unless those are overridden.
func (l *load) withGeneratedColumns(ctx context.Context, columns *arrow.Schema) (*arrow.Schema, error) {
	if len(generatedColumns(l.object.table)) == 0 {
		return columns, nil
	}
	for _, column := range generatedColumns(l.object.table) {
		if err := l.checkRowExpression(ctx, column.Generated); err != nil {
			return nil, fmt.Errorf("generated column %q: %w", column.Name, err)
		}
	}
	described, err := l.describeOwn(ctx, l.selectGenerated(), withoutColumns(columns, l.derived))
	if err != nil {
		return nil, fmt.Errorf("generated columns: %w", err)
	}
	l.noteLineage(described)
	fields := columns.Fields()
	for _, generated := range withoutColumns(described.Columns, isRowColumn).Fields() {
		field, err := l.fileColumn(generated, columns, false)
		if err != nil {
			return nil, err
		}
		if at := laketype.Index(columns, field.Name); at >= 0 {
			fields[at] = field
		} else {
			fields = append(fields, field)
		}
	}
	return arrow.NewSchema(fields, nil), nil
}

// generate replaces each file by one with its generated columns computed anew.
// The engine yields only those, so no other value passes through it.
func (l *load) generate(ctx context.Context, files []storage.File) error {
	if len(generatedColumns(l.object.table)) == 0 || len(files) == 0 {
		return nil
	}
	values, err := l.queryOwn(ctx, l.selectGenerated(), withoutColumns(l.shape.Schema, l.derived), files)
	if err != nil {
		return fmt.Errorf("generated columns: %w", err)
	}
	next, stop := iter.Pull2(values)
	defer stop()
	computed := &rowFeed{next: next}
	for i, file := range files {
		own := withoutColumns(l.shape.Schema, func(name string) bool {
			_, held := file.Stats[name]
			return !held || l.generates(name)
		})
		whole := withoutColumns(l.shape.Schema, func(name string) bool { return !own.HasField(name) && !l.generates(name) })
		conform := conformer{to: whole, key: l.shape.Key}
		computed.position = 0
		files[i], err = l.draft.Restate(ctx, file, whole, mapBatches(l.draft.Read(ctx, own, storage.FileRows{File: file}),
			func(rows arrow.Record) (arrow.Record, error) {
				extended, err := computed.extend(rows)
				if err != nil {
					return nil, err
				}
				return conform.record(extended, nil)
			}))
		if err != nil {
			return err
		}
	}
	return computed.checkEnd()
}

var errMisaligned = errors.New("a generated column must give exactly one value for each row, which unnest does not")

// rowFeed hands out the rows of some batches, as many at a time as are asked for.
type rowFeed struct {
	next func() (arrow.Record, error, bool)
	rows arrow.Record
	used int

	// position is that of the next row in its file. The feed's last column must
	// agree, or values would land in the wrong rows.
	position int64
}

func (f *rowFeed) checkEnd() error {
	if rows, err, _ := f.next(); err != nil || rows != nil || f.rows != nil && f.used < int(f.rows.NumRows()) {
		return cmp.Or(err, errMisaligned)
	}
	return nil
}

// extend returns rows with the columns of as many of the feed's beside them.
func (f *rowFeed) extend(rows arrow.Record) (_ arrow.Record, err error) {
	var pieces []arrow.Record
	for wanted := int(rows.NumRows()); wanted > 0; {
		if f.rows == nil || f.used == int(f.rows.NumRows()) {
			if f.rows, err, _ = f.next(); f.rows == nil || err != nil {
				return nil, cmp.Or(err, errMisaligned)
			}
			f.used = 0
		}
		positions := make([]int, min(wanted, int(f.rows.NumRows())-f.used))
		for i := range positions {
			positions[i] = f.used + i
		}
		pieces = append(pieces, batch.Take(f.rows, positions))
		f.used, wanted = f.used+len(positions), wanted-len(positions)
	}
	beside, err := batch.Concatenate(pieces)
	if err != nil {
		return nil, err
	}
	last := int(beside.NumCols()) - 1
	for _, position := range beside.Column(last).(*array.Int64).Int64Values() {
		if position != f.position {
			return nil, errMisaligned
		}
		f.position++
	}
	fields := withFields(rows.Schema(), beside.Schema().Fields()[:last]...)
	return array.NewRecord(fields, slices.Concat(rows.Columns(), beside.Columns()[:last]), rows.NumRows()), nil
}

// generateParts computes the generated columns of the rows as they were read.
func (l *load) generateParts(ctx context.Context) error {
	parts := l.rowParts()
	files := filesOf(parts)
	err := l.generate(ctx, files)
	for i, part := range parts {
		part.File = files[i]
	}
	return err
}
