package compaction

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/storage"
)

// gap is columns that the same fresh files lack, and for each row of those
// files the row to take them from.
type gap struct {
	columns []string
	lacking map[*file]bool
	donors  map[*file][]location
}

// nobody is the donor of a row whose key has no other row with the columns.
var nobody = location{file: -1}

// inherit fills in the columns that some fresh files lack, from the best row of
// the same key that has them. It writes those files again, rows in place.
func (c *compaction) inherit(ctx context.Context, x *index) error {
	gaps, rule := c.gaps(), c.newRule()
	for _, g := range gaps {
		if err := eachBucket(ctx, x, func(b *bucket[contest]) error { return rule.findDonors(b, g) }); err != nil {
			return err
		}
	}
	for _, f := range c.fresh() {
		if err := c.fill(ctx, f, gaps); err != nil {
			return err
		}
	}
	return nil
}

func (c *compaction) gaps() []*gap {
	var gaps []*gap
	fresh := c.fresh()
	for _, field := range c.schema.Fields() {
		lacking := map[*file]bool{}
		for _, f := range fresh {
			if slices.Contains(f.Absent, field.Name) {
				lacking[f] = true
			}
		}
		if len(lacking) == 0 {
			continue
		}
		at := slices.IndexFunc(gaps, func(g *gap) bool { return maps.Equal(g.lacking, lacking) })
		if at < 0 {
			at, gaps = len(gaps), append(gaps, &gap{lacking: lacking, donors: map[*file][]location{}})
			for f := range lacking {
				gaps[at].donors[f] = slices.Repeat([]location{nobody}, int(f.File.Rows))
			}
		}
		gaps[at].columns = append(gaps[at].columns, field.Name)
	}
	return gaps
}

func (r rule) findDonors(b *bucket[contest], g *gap) error {
	if err := r.elect(b, g.lacking, nil); err != nil {
		return err
	}
	err := b.visit(storedSide, func(e *entry, hash uint64) error {
		t := b.find(e.key, hash)
		if t == nil || t.deleted {
			return nil
		}
		if rival := t.winningEntry(b); !t.won || r.holds(e, &rival) {
			t.crown(b, e)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return b.visit(freshSide, func(e *entry, hash uint64) error {
		if t, f := b.find(e.key, hash), r.files[e.file]; t.won && g.lacking[f] {
			g.donors[f][e.row] = t.winner
		}
		return nil
	})
}

// gift is the values that a file's rows inherit for one gap.
type gift struct {
	fields []arrow.Field
	values []arrow.Array
	rows   []int // for each of the file's rows, its place in values, or -1
}

func (c *compaction) fill(ctx context.Context, f *file, gaps []*gap) error {
	var gifts []gift
	for _, g := range gaps {
		if !slices.ContainsFunc(g.donors[f], func(l location) bool { return l != nobody }) {
			continue
		}
		found, err := c.gather(ctx, g.columns, g.donors[f])
		if err != nil {
			return err
		}
		gifts = append(gifts, found)
	}
	if len(gifts) == 0 {
		return nil
	}
	own := c.project(slices.DeleteFunc(fieldNames(c.schema), func(name string) bool { return !f.holds(name) }))
	fields := own.Fields()
	for _, g := range gifts {
		fields = append(fields, g.fields...)
	}
	whole := arrow.NewSchema(fields, nil)
	filled, err := c.draft.Restate(ctx, f.File, whole, func(yield func(arrow.Record, error) bool) {
		first := 0
		for rec, err := range c.draft.Read(ctx, own, storage.FileRows{File: f.File}) {
			if err == nil {
				rec = extend(rec, whole, gifts, first)
				first += int(rec.NumRows())
			}
			if !yield(rec, err) {
				return
			}
		}
	})
	f.File = filled
	return err
}

func extend(rec arrow.Record, whole *arrow.Schema, gifts []gift, first int) arrow.Record {
	columns := slices.Clone(rec.Columns())
	for _, g := range gifts {
		for _, values := range g.values {
			columns = append(columns, batch.TakeArray(values, g.rows[first:first+int(rec.NumRows())]))
		}
	}
	return array.NewRecord(whole, columns, rec.NumRows())
}

func fieldNames(s *arrow.Schema) (names []string) {
	for _, field := range s.Fields() {
		names = append(names, field.Name)
	}
	return names
}

// gather reads the columns of the donors' rows, each file once and in order.
func (c *compaction) gather(ctx context.Context, columns []string, donors []location) (gift, error) {
	byPlace := func(a, b location) int { return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.row, b.row)) }
	sorted := slices.DeleteFunc(slices.Clone(donors), func(l location) bool { return l == nobody })
	slices.SortFunc(sorted, byPlace)
	sorted = slices.Compact(sorted)
	var wanted selection
	for _, l := range sorted {
		if f := c.files[l.file]; len(wanted) == 0 || wanted[len(wanted)-1].file != f {
			wanted = append(wanted, selected{f, newMarks(f.File.Rows)})
		}
		wanted[len(wanted)-1].only.set(l.row)
	}
	want := c.project(columns)
	values, err := c.readSelected(ctx, wanted, want)
	if err != nil {
		return gift{}, err
	}
	g := gift{fields: want.Fields(), values: values.Columns(), rows: make([]int, len(donors))}
	for row, l := range donors {
		at, found := slices.BinarySearchFunc(sorted, l, byPlace)
		if g.rows[row] = at; !found {
			g.rows[row] = -1
		}
	}
	return g, nil
}

// readSelected returns the selected rows as one record.
func (c *compaction) readSelected(ctx context.Context, wanted selection, want *arrow.Schema) (arrow.Record, error) {
	var pieces []arrow.Record
	for _, s := range wanted {
		for rows, err := range c.draft.Read(ctx, want, storage.Only(s.File, s.only.bitmap())) {
			if err == nil {
				rows, err = batch.Concatenate([]arrow.Record{rows}) // to outlast the next step
			}
			if err != nil {
				return nil, err
			}
			pieces = append(pieces, rows)
		}
	}
	return batch.Concatenate(pieces)
}
