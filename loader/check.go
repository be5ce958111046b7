package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/compaction"
	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/internal/sqltoken"
	"github.com/lakelift/lakelift/internal/tombstone"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// ErrCheck is wrapped by the error of an object that fails one of its checks.
var ErrCheck = errors.New("check failed")

// maxViolationSamples is how many rows an error names for each rule.
const maxViolationSamples = 5

// violation is the rows that break one rule, by their place in a list of files.
type violation struct {
	rule string
	rows places
}

// screen sets aside the rows that break a rule, if the object asks for that. It
// comes before deduplication, so that they replace nothing.
func (l *load) screen(ctx context.Context) error {
	if l.object.table.Checks.OnViolation != schema.SetAsideViolations {
		return nil
	}
	parts := l.rowParts()
	violations, err := l.violations(ctx, filesOf(parts), func(file int, column string) bool { return slices.Contains(parts[file].Absent, column) })
	if err != nil || len(violations) == 0 {
		return err
	}
	out, err := l.newBadRecordWriter(ctx)
	if err != nil {
		return err
	}
	defer out.writer.Abort()
	for _, v := range violations {
		for _, file := range slices.Sorted(maps.Keys(v.rows)) {
			if err := l.reject(ctx, parts[file], v.rows[file], v.rule, out); err != nil {
				return err
			}
		}
	}
	files, err := out.close(ctx)
	l.yields[0].badRecords = append(l.yields[0].badRecords, files...)
	return err
}

func (l *load) reject(ctx context.Context, part *compaction.Part, rows *roaring.Bitmap, rule string, out *badRecordWriter) error {
	if part.Rejected == nil {
		part.Rejected = roaring.New()
	}
	rows.AndNot(part.Rejected) // an earlier rule has them
	positions, columns := rows.Iterator(), withoutColumns(l.shape.Schema, l.derivesPartition)
	for rec, err := range l.draft.Read(ctx, columns, storage.Only(part.File, rows)) {
		if err != nil {
			return err
		}
		whole := array.RecordToStructArray(rec)
		for row := range whole.Len() {
			position := positions.Next()
			if l.deletesItsKey(rec, row) {
				continue
			}
			part.Rejected.Add(position)
			if err := out.write(ctx, connector.BadRecord{Text: literal.Format(whole, row), Reason: "it breaks " + rule}); err != nil {
				return err
			}
		}
	}
	return nil
}

// deletesItsKey spares a soft-deleted row the checks, as it will not be stored.
func (l *load) deletesItsKey(rec arrow.Record, row int) bool {
	at := laketype.Index(rec.Schema(), l.object.table.SoftDelete)
	if at < 0 {
		return false
	}
	deleted, _ := tombstone.Is(rec.Column(at), row) // a flag that is neither is a bad row too
	return deleted
}

// check fails the load if the version that it would commit breaks a rule.
func (l *load) check(ctx context.Context, arrived []storage.File) error {
	checks := l.object.table.Checks
	problems := l.sizeProblems(slices.Concat(l.draft.Stored(), arrived))
	if checks.OnViolation != schema.SetAsideViolations || l.inherits() {
		violations, err := l.violations(ctx, arrived, func(int, string) bool { return false })
		if err != nil {
			return err
		}
		for _, v := range violations {
			problem, err := l.explain(ctx, v, arrived)
			if err != nil {
				return err
			}
			problems = append(problems, problem)
		}
	}
	if len(problems) > 0 {
		return fmt.Errorf("%w: %s", ErrCheck, strings.Join(problems, "; "))
	}
	return nil
}

func (l *load) sizeProblems(files []storage.File) (problems []string) {
	var rows int64
	for _, file := range files {
		rows += file.Rows
	}
	checks := l.object.table.Checks
	if rows < checks.MinRows {
		problems = append(problems, fmt.Sprintf("it would have %d rows, and min_rows is %d", rows, checks.MinRows))
	}
	if limit := checks.MaxShrinkPercent; limit != nil && l.previous != nil && !l.reset() &&
		float64(l.previous.Rows-rows)*100 > *limit*float64(l.previous.Rows) {
		problems = append(problems, fmt.Sprintf("it would shrink from %d rows to %d, and max_shrink_percent is %g", l.previous.Rows, rows, *limit))
	}
	return problems
}

func (l *load) explain(ctx context.Context, v violation, files []storage.File) (string, error) {
	var count uint64
	var rows []storage.FileRows
	for _, file := range slices.Sorted(maps.Keys(v.rows)) {
		count += v.rows[file].GetCardinality()
		rows = append(rows, storage.Only(files[file], v.rows[file]))
	}
	named := withoutColumns(l.shape.Schema, func(name string) bool {
		return l.derivesPartition(name) || len(l.shape.Key) > 0 && !slices.Contains(l.shape.Key, name)
	})
	var samples []string
	for rec, err := range l.draft.Read(ctx, named, rows...) {
		if err != nil {
			return "", err
		}
		for row := range min(int(rec.NumRows()), maxViolationSamples-len(samples)) {
			samples = append(samples, "("+describeRow(rec, fieldNames(named), row)+")")
		}
		if len(samples) == maxViolationSamples {
			break
		}
	}
	return fmt.Sprintf("%s is broken by %d of the new rows, such as %s", v.rule, count, strings.Join(samples, ", ")), nil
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

// checkScriptColumns makes sure that an incremental script yields every column
// of its MV. One that it misspelt would turn NULL in the rows that it merges.
func (l *load) checkScriptColumns(yielded *arrow.Schema) error {
	if l.full || l.object.mv.IncrementalSQL == "" {
		return nil
	}
	for _, name := range fieldNames(withoutColumns(l.previous.Shape.Schema, l.derived)) {
		if laketype.Index(yielded, name) < 0 {
			return l.needsFullLoad(fmt.Errorf("incremental_sql must yield all of the MV's columns, but has no %q among %s", name, tuple(fieldNames(yielded))))
		}
	}
	return nil
}
