package ddm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/ddm/mapping"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// Analyze answers an Analyzer query from memory. The answer is a copy, which
// outlasts the snapshot.
//
// Counts and the sums of integers are longs, the sums of decimals have 38
// digits, and averages and the sums of floats are doubles. A sum that does not
// fit is an error.
func (s *Snapshot) Analyze(ctx context.Context, a schema.Analysis) (arrow.Record, error) {
	return s.analyze(ctx, "", a)
}

// Tables is a set whose tables a load has open. They need not be committed.
type Tables struct {
	Set      *storage.DDMSet
	Manifest *mapping.Manifest

	// Open returns the version of an entry that is no alias. It stays the caller's to close.
	Open func(context.Context, *mapping.Entry) (*storage.Snapshot, error)

	// TempDir holds memory images for the length of a call. By default it is the system's.
	TempDir string
}

// Analyze computes the rows of an Analyzer table of a schema. Load filters
// apply, and security filters do not.
func Analyze(ctx context.Context, tables Tables, schemaName string, a schema.Analysis) (_ arrow.Record, err error) {
	scratch, err := os.MkdirTemp(tables.TempDir, "lakelift-analyzer-")
	if err != nil {
		return nil, err
	}
	g := &generation{
		store: &Store{plan: &mapping.Manifest{}}, set: tables.Set, manifest: tables.Manifest, open: tables.Open,
		images: imageCache{folder: scratch},
	}
	s := &Snapshot{gen: g, unfiltered: true, images: imageCache{folder: scratch}}
	defer func() {
		err = errors.Join(err, s.images.mapped.close(), g.images.mapped.close(), os.RemoveAll(scratch))
	}()
	return s.analyze(ctx, schemaName, a)
}

// analysisRun is an analysis with its columns open.
type analysisRun struct {
	snapshot   *Snapshot
	dimensions []codedColumn
	filters    []codedFilter
	measures   []*measureRun
	groups     *grouper
}

func (s *Snapshot) analyze(ctx context.Context, schemaName string, a schema.Analysis) (arrow.Record, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	plan, err := graphOfEntries(s.gen.manifest.Entries).plan(schemaName, a)
	if err != nil {
		return nil, err
	}
	run := &analysisRun{snapshot: s}
	if err := run.open(ctx, plan); err != nil {
		return nil, err
	}
	for _, w := range plan.walks {
		if err := run.walk(ctx, w); err != nil {
			return nil, err
		}
	}
	return run.answer(a)
}

func (r *analysisRun) open(ctx context.Context, p *analysisPlan) error {
	for _, c := range p.dimensions {
		column, err := r.coded(ctx, c)
		if err != nil {
			return err
		}
		r.dimensions = append(r.dimensions, column)
	}
	for i, c := range p.filters {
		column, err := r.coded(ctx, c)
		if err != nil {
			return err
		}
		passes, err := column.passing(p.Filters[i])
		if err != nil {
			return fmt.Errorf("the filter on %s: %w", p.Filters[i].Column, err)
		}
		r.filters = append(r.filters, codedFilter{column, passes})
	}
	for i, c := range p.measures {
		m, err := r.measure(ctx, c, cmp.Or(p.Measures[i].Aggregate, schema.Sum))
		if err != nil {
			return fmt.Errorf("measure %q: %w", p.Measures[i].ColumnName(), err)
		}
		r.measures = append(r.measures, m)
	}
	r.groups = newGrouper(r.dimensions)
	return nil
}

func (r *analysisRun) answer(a schema.Analysis) (arrow.Record, error) {
	var fields []arrow.Field
	var arrays []arrow.Array
	order := r.groups.sorted()
	for i, d := range r.dimensions {
		rows := make([]int32, len(order))
		for at, group := range order {
			rows[at] = d.rows[r.groups.codesOf(group)[i]]
		}
		values, err := d.column.take(rows)
		if err != nil {
			return nil, err
		}
		fields, arrays = append(fields, laketype.Field(a.Dimensions[i].ColumnName(), values.DataType())), append(arrays, values)
	}
	for i, m := range r.measures {
		m.total.grow(len(order))
		values, err := m.total.result(order)
		if err != nil {
			return nil, fmt.Errorf("measure %q: %w", a.Measures[i].ColumnName(), err)
		}
		fields, arrays = append(fields, laketype.Field(a.Measures[i].ColumnName(), values.DataType())), append(arrays, values)
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), arrays, int64(len(order))), nil
}

// codedColumn is a column's dictionary, as a caller sees it.
type codedColumn struct {
	*dictionary
	object  string
	blanked rowBits
}

func (r *analysisRun) coded(ctx context.Context, c objectColumn) (codedColumn, error) {
	t, err := r.snapshot.Table(ctx, c.object)
	if err != nil {
		return codedColumn{}, err
	}
	at, err := t.columnIndex(c.column)
	if err != nil {
		return codedColumn{}, err
	}
	d, err := t.data.dictionary(ctx, at)
	return codedColumn{d, c.object, denseRows(t.blanked[at])}, err
}

func (c *codedColumn) code(row int32) int32 {
	if uint(row) >= uint(len(c.codes)) || c.blanked != nil && c.blanked.has(row) {
		return 0
	}
	return c.codes[row]
}

// codedFilter says of each code whether it passes.
type codedFilter struct {
	codedColumn
	passes []bool
}

func (c *codedColumn) passing(f schema.Filter) ([]bool, error) {
	dt := c.column.dt
	if decimal, ok := dt.(*arrow.Decimal128Type); ok {
		dt = &arrow.Decimal128Type{Precision: schema.MaxPrecision, Scale: decimal.Scale}
	}
	equal, greater := make([]int, len(f.Values)), make([]int, len(f.Values))
	for i, text := range f.Values {
		key, err := appendKeyValue(nil, dt, text)
		if err != nil {
			return nil, err
		}
		equal[i], greater[i] = c.find(key)
	}
	passes := make([]bool, len(c.rows))
	mark := func(first, end int, value bool) {
		for code := first; code < end; code++ {
			passes[code] = value
		}
	}
	switch f.Operator {
	case schema.IsNull:
		passes[0] = true
	case schema.IsNotNull, schema.NotIn:
		mark(1, len(passes), true)
		fallthrough
	case "", schema.In:
		for i := range equal {
			mark(equal[i], greater[i], f.Operator != schema.NotIn)
		}
	case schema.Less:
		mark(1, equal[0], true)
	case schema.AtMost:
		mark(1, greater[0], true)
	case schema.Greater:
		mark(greater[0], len(passes), true)
	case schema.AtLeast:
		mark(equal[0], len(passes), true)
	case schema.Between:
		mark(equal[0], greater[1], true)
	}
	return passes, nil
}
