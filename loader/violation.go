package loader

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/sqltoken"
	"github.com/lakelift/lakelift/storage"
)

// violation is the rows that break one rule, by their place in a list of files.
type violation struct {
	rule string
	rows places
}

// violations finds the rows of files that break a rule. A file's column that is
// unknown yet breaks no not_null.
func (l *load) violations(ctx context.Context, files []storage.File, unknown func(file int, column string) bool) ([]violation, error) {
	all, err := l.brokenConditions(ctx, files)
	if err != nil {
		return nil, fmt.Errorf("checks: %w", err)
	}
	for _, column := range l.object.table.Columns {
		if !column.NotNull {
			continue
		}
		v, name := violation{fmt.Sprintf("not_null of column %q", column.Name), places{}}, l.nullSource(column.Name)
		for i, file := range files {
			if bounds, held := file.Stats[name]; unknown(i, name) || held && bounds.Nulls == 0 {
				continue
			}
			if err := l.findNulls(ctx, file, name, func(row uint32) { v.rows.add(i, row) }); err != nil {
				return nil, err
			}
		}
		all = append(all, v)
	}
	return slices.DeleteFunc(all, func(v violation) bool { return len(v.rows) == 0 }), nil
}

// nullSource returns the column of the files that is NULL when this one is. They
// do not hold derived partition columns yet.
func (l *load) nullSource(column string) string {
	for _, level := range l.partitions() {
		if strings.EqualFold(level.Name(), column) {
			column = level.Column
		}
	}
	return cmp.Or(l.column(column), column)
}

func (l *load) findNulls(ctx context.Context, file storage.File, column string, found func(row uint32)) error {
	want := withoutColumns(l.shape.Schema, func(name string) bool { return name != column })
	if want.NumFields() == 0 { // no file has brought it yet
		want = withFields(want, laketype.Field(column, arrow.BinaryTypes.String))
	}
	var first uint32
	for rec, err := range l.draft.Read(ctx, want, storage.FileRows{File: file}) {
		if err != nil {
			return err
		}
		for row := range int(rec.NumRows()) {
			if rec.Column(0).IsNull(row) {
				found(first + uint32(row))
			}
		}
		first += uint32(rec.NumRows())
	}
	return nil
}

// selectViolations returns the query of the rows that break a condition: their
// place, and then whether they break each, in the order of the names.
func (l *load) selectViolations() (sql string, names []string) {
	conditions := l.object.table.Checks.Rows
	names = slices.Sorted(maps.Keys(conditions))
	var broken, list []string
	for i, name := range names {
		broken = append(broken, "NOT "+enclose(conditions[name]))
		list = append(list, fmt.Sprintf("coalesce(%s, false) AS lakelift_check_%d", broken[i], i))
	}
	return fmt.Sprintf("SELECT %s, %s, %s FROM %s WHERE %s",
		fileColumn, rowColumn, strings.Join(list, ", "), sqltoken.QuoteName(l.object.table.Name), strings.Join(broken, " OR ")), names
}

func (l *load) brokenConditions(ctx context.Context, files []storage.File) ([]violation, error) {
	sql, names := l.selectViolations()
	if len(names) == 0 || len(files) == 0 {
		return nil, nil
	}
	if err := l.checkConditions(ctx, names); err != nil {
		return nil, err
	}
	found, err := l.queryOwn(ctx, sql, withoutColumns(l.shape.Schema, l.derivesPartition), files)
	if err != nil {
		return nil, err
	}
	all := make([]violation, len(names))
	for i, name := range names {
		all[i] = violation{fmt.Sprintf("check %q", name), places{}}
	}
	for rec, err := range found {
		if err != nil {
			return nil, err
		}
		file, position := rec.Column(0).(*array.Int64), rec.Column(1).(*array.Int64)
		for i := range all {
			for row, broken := 0, rec.Column(2+i).(*array.Boolean); row < broken.Len(); row++ {
				if broken.Value(row) {
					all[i].rows.add(int(file.Value(row)), uint32(position.Value(row)))
				}
			}
		}
	}
	return all, nil
}
