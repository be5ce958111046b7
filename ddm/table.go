package ddm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/ddm/mapping"
	"github.com/lakelift/lakelift/internal/laketype"
)

// ErrNoRow says that there is no such row, or none that the caller may see.
var ErrNoRow = errors.New("no such row")

// Table is a stored object or an alias in a [Snapshot], with the rows that its
// load filter keeps and that the caller may see. A column is brought into memory
// when it is first used.
//
// Wherever a method takes a column, a parent's can be named through the joins
// that lead to it, as in customer.country.name. It is NULL for a row whose parent
// is missing or hidden.
type Table struct {
	snapshot *Snapshot
	entry    *mapping.Entry
	data     *resident
	sight    sight

	// hidden and blanked are those of sight, as resident rows.
	hidden  *roaring.Bitmap
	blanked map[int]*roaring.Bitmap

	index  memo[*tableKey]
	joins  memo[*tableJoin]
	routes memo[route]
}

// Table opens a stored object or an alias, and applies its security filters.
func (s *Snapshot) Table(ctx context.Context, name string) (*Table, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	name, err := s.gen.fullName(name)
	if err != nil {
		return nil, err
	}
	if s.gen.view(name) != nil {
		return nil, fmt.Errorf("%s is a view, so only SQL can read it", name)
	}
	e, err := s.gen.entry(name)
	if err != nil {
		return nil, err
	}
	return s.tables.get(ctx, e.Name, func() (_ *Table, err error) {
		t := &Table{snapshot: s, entry: e, blanked: map[int]*roaring.Bitmap{}}
		if t.sight, err = s.sight(ctx, e); err != nil {
			return nil, err
		}
		if t.data, err = s.resident(ctx, e); err != nil {
			return nil, err
		}
		t.hidden = t.data.renumber(t.sight.hidden)
		for at, rows := range t.sight.blanked {
			t.blanked[at] = t.data.renumber(rows)
		}
		return t, nil
	})
}

// Name returns its name, as schema.object.
func (t *Table) Name() string { return t.entry.Name }

// Version returns the number of its version in the lake.
func (t *Table) Version() int64 { return t.entry.Version }

// Schema returns its own columns, and then its formulas.
func (t *Table) Schema() *arrow.Schema { return t.data.columns }

// Len returns the number of its rows.
func (t *Table) Len() int { return t.data.rows - int(t.hidden.GetCardinality()) }

func (t *Table) shows(row int32) bool {
	return uint(row) < uint(t.data.rows) && !t.hidden.Contains(uint32(row))
}

func (t *Table) blanks(column int, row int32) bool {
	rows := t.blanked[column]
	return rows != nil && rows.Contains(uint32(row))
}

func (t *Table) columnIndex(name string) (int, error) {
	at := laketype.Index(t.Schema(), name)
	if at < 0 {
		return 0, fmt.Errorf("%s has no column %q", t.Name(), name)
	}
	return at, nil
}

// tableJoin leads from the rows of one table to those of another.
type tableJoin struct {
	parent  *Table
	parents []int32
}

func (j *tableJoin) follow(row int32) int32 {
	if row == noRow || !j.parent.shows(j.parents[row]) {
		return noRow
	}
	return j.parents[row]
}

func findJoinMap(joins []mapping.JoinMap, name string) (mapping.JoinMap, bool) {
	at := slices.IndexFunc(joins, func(j mapping.JoinMap) bool { return strings.EqualFold(j.Name, name) })
	if at < 0 {
		return mapping.JoinMap{}, false
	}
	return joins[at], true
}

func (t *Table) join(ctx context.Context, name string) (*tableJoin, error) {
	return t.joins.get(ctx, name, func() (*tableJoin, error) {
		declared, ok := findJoinMap(t.entry.Joins, name)
		if !ok {
			return nil, fmt.Errorf("%s has no join %q", t.Name(), name)
		}
		parent, err := t.snapshot.Table(ctx, declared.Parent)
		if err != nil {
			return nil, err
		}
		parents, err := t.data.parents(ctx, t.snapshot.gen.set, declared, parent.data)
		if err == nil {
			parents, err = t.sever(ctx, declared, parents)
		}
		return &tableJoin{parent: parent, parents: parents}, err
	})
}

// sever takes the parent from each row that found it by a value which the caller
// may not see, since the parent would give that value away.
func (t *Table) sever(ctx context.Context, join mapping.JoinMap, parents []int32) ([]int32, error) {
	if t.snapshot.unfiltered {
		return parents, nil
	}
	severed, err := t.snapshot.reachingAnyHidden(ctx, join.Paths)
	if err != nil {
		return nil, fmt.Errorf("%s: join %q: %w", t.Name(), join.Name, err)
	}
	if !severed.IsEmpty() {
		parents = slices.Clone(parents)
		for row := range roaring.Values(t.data.renumber(severed)) {
			parents[row] = noRow
		}
	}
	return parents, nil
}

// route leads from a table's rows to a column, its own or a parent's.
type route struct {
	joins  []*tableJoin
	table  *Table
	column int
	values *residentColumn
}

func (t *Table) route(ctx context.Context, column string) (route, error) {
	return t.routes.get(ctx, column, func() (r route, err error) {
		r.table = t
		name := column
		for laketype.Index(r.table.Schema(), name) < 0 && strings.Contains(name, ".") {
			var through string
			through, name, _ = strings.Cut(name, ".")
			join, err := r.table.join(ctx, through)
			if err != nil {
				return r, err
			}
			r.joins, r.table = append(r.joins, join), join.parent
		}
		if r.column, err = r.table.columnIndex(name); err != nil {
			return r, err
		}
		r.values, err = r.table.data.column(ctx, r.column)
		return r, err
	})
}

// end returns the row that has the value, or noRow.
func (r route) end(row int32) int32 {
	for _, join := range r.joins {
		row = join.follow(row)
	}
	if row == noRow || r.table.blanks(r.column, row) {
		return noRow
	}
	return row
}

func (r route) take(rows []int32) (arrow.Array, error) {
	ends := make([]int32, len(rows))
	for i, row := range rows {
		ends[i] = r.end(row)
	}
	return r.values.take(ends)
}
