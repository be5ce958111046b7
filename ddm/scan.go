package ddm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// Scan yields the rows, with some columns or else all of them. A batch may be
// the mapped memory itself, and is valid until the next one or the end of the
// loop; copy what must last longer.
func (t *Table) Scan(ctx context.Context, columns ...string) iter.Seq2[arrow.Record, error] {
	return t.scan(ctx, columns, t.snapshot.gen.optimized(t.entry))
}

func (t *Table) scan(ctx context.Context, columns []string, fromMemory bool) iter.Seq2[arrow.Record, error] {
	return func(yield func(arrow.Record, error) bool) {
		if err := t.snapshot.check(); err != nil {
			yield(nil, err)
			return
		}
		if own, err := laketype.Pick(t.Schema(), t.orAll(columns)); err == nil && !fromMemory && len(t.blanked) == 0 {
			t.data.Read(ctx, own, t.data.without(roaring.Or(t.data.unloaded, t.sight.hidden))...)(yield)
			return
		}
		p, err := t.project(ctx, columns)
		if err != nil {
			yield(nil, err)
			return
		}
		for first := 0; first < t.data.rows; first += chunkRows {
			if err := cmp.Or(t.snapshot.check(), context.Cause(ctx)); err != nil {
				yield(nil, err)
				return
			}
			rec, err := t.chunk(p, first)
			if (err != nil || rec.NumRows() > 0) && !yield(rec, err) || err != nil {
				return
			}
		}
	}
}

// chunk returns the visible rows of the chunk that starts at a row. It copies
// only the columns that it must.
func (t *Table) chunk(p projection, first int) (_ arrow.Record, err error) {
	end := min(first+chunkRows, t.data.rows)
	whole := !t.hidden.IntersectsWithInterval(uint64(first), uint64(end))
	var rows []int32
	arrays := make([]arrow.Array, len(p.routes))
	for i, r := range p.routes {
		if whole && len(r.joins) == 0 && t.blanked[r.column] == nil {
			arrays[i] = r.values.chunks[first>>chunkBits]
			continue
		}
		if rows == nil {
			rows = slices.DeleteFunc(appendRange(rows, first, end), func(row int32) bool { return !whole && !t.shows(row) })
		}
		if arrays[i], err = r.take(rows); err != nil {
			return nil, err
		}
	}
	return array.NewRecord(p.columns, arrays, int64(arrays[0].Len())), nil
}

func (t *Table) orAll(columns []string) []string {
	if len(columns) > 0 {
		return columns
	}
	all := make([]string, t.Schema().NumFields())
	for i := range all {
		all[i] = t.Schema().Field(i).Name
	}
	return all
}

// projection is some columns that are reached from one table.
type projection struct {
	columns *arrow.Schema
	routes  []route
}

func (t *Table) project(ctx context.Context, columns []string) (p projection, err error) {
	var fields []arrow.Field
	for _, name := range t.orAll(columns) {
		r, err := t.route(ctx, name)
		if err != nil {
			return p, err
		}
		field := r.table.Schema().Field(r.column)
		if len(r.joins) > 0 {
			field.Name = name
		}
		fields, p.routes = append(fields, field), append(p.routes, r)
	}
	p.columns = arrow.NewSchema(fields, nil)
	return p, nil
}

func (p projection) take(rows []int32) (_ arrow.Record, err error) {
	arrays := make([]arrow.Array, len(p.routes))
	for i, r := range p.routes {
		if arrays[i], err = r.take(rows); err != nil {
			return nil, err
		}
	}
	return array.NewRecord(p.columns, arrays, int64(len(rows))), nil
}

// Preview returns the first rows that a caller may see of any object, a view or
// a table of bad records included. The rows are a copy.
func (s *Store) Preview(ctx context.Context, caller *Caller, object string, limit int) (_ arrow.Record, err error) {
	snapshot, err := s.Snapshot(ctx, caller)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, snapshot.Close()) }()
	if object, err = snapshot.gen.fullName(object); err != nil {
		return nil, err
	}
	if limit = max(limit, 0); snapshot.gen.view(object) != nil {
		answer, err := snapshot.Query(ctx, Query{SQL: fmt.Sprintf("%s LIMIT %d", selectAll(object), limit)})
		if err != nil {
			return nil, err
		}
		defer answer.Close()
		return firstRows(answer.Columns, answer.Batches(), limit)
	}
	if owner, ok := strings.CutSuffix(strings.ToLower(object), schema.BadRecordsSuffix); ok && len(snapshot.gen.definitions(object)) == 0 {
		return snapshot.gen.badRecords(ctx, owner, limit)
	}
	t, err := snapshot.Table(ctx, object)
	if err != nil {
		return nil, err
	}
	return firstRows(t.Schema(), t.scan(ctx, nil, false), limit)
}

// badRecords returns the first of the records that an object's loads set aside.
// They are plain text, to which no filter can be applied.
func (g *generation) badRecords(ctx context.Context, owner string, limit int) (arrow.Record, error) {
	name := owner + schema.BadRecordsSuffix
	if len(g.definitions(owner)) == 0 {
		return nil, fmt.Errorf("%s is %w", name, storage.ErrNotFound)
	}
	if g.filteredSource(owner, map[string]bool{}) != "" {
		return nil, fmt.Errorf("%s is %w: it holds rows of %s, which not everyone may see", name, ErrNeedsFilter, owner)
	}
	table, err := g.store.lake.Snapshot(ctx, name)
	if err != nil {
		return nil, err
	}
	defer table.Close()
	return firstRows(table.Schema(), table.Batches(ctx), limit)
}

func firstRows(columns *arrow.Schema, batches iter.Seq2[arrow.Record, error], limit int) (arrow.Record, error) {
	var copies []arrow.Record
	for rec, err := range batches {
		if err != nil {
			return nil, err
		}
		rows := appendRange[int](nil, 0, min(limit, int(rec.NumRows())))
		copies = append(copies, batch.Take(rec, rows))
		if limit -= len(rows); limit == 0 {
			break
		}
	}
	if len(copies) == 0 {
		return array.NewRecordBuilder(memory.DefaultAllocator, columns).NewRecord(), nil
	}
	return batch.Concatenate(copies)
}
