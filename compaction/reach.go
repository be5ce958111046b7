package compaction

import (
	"bytes"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/parquetio"
)

// maxPoints is the most fresh rows whose values are kept one by one. A few
// scattered keys span a whole table, but touch few of its files.
const maxPoints = 4096

// reach is where the fresh rows lie, so that stored rows elsewhere need not be read.
type reach struct {
	columns []arrow.Field
	spans   []span

	// points, if not nil, are all the values of the first column, sorted.
	points [][]byte
}

// span is what statistics say of one column's values.
type span struct {
	nulls, values bool
	min, max      []byte // nil where unknown
}

func spanOf(stats parquetio.Stats, column string, rows int64) span {
	bounds, held := stats[column]
	if !held {
		return span{nulls: true}
	}
	return span{nulls: bounds.Nulls != 0, values: bounds.Nulls != rows, min: bounds.Min, max: bounds.Max}
}

func (s span) union(other span) span {
	switch {
	case !s.values:
		s.min, s.max = other.min, other.max
	case other.values:
		if other.min == nil || s.min != nil && bytes.Compare(other.min, s.min) < 0 {
			s.min = other.min
		}
		if other.max == nil || s.max != nil && bytes.Compare(other.max, s.max) > 0 {
			s.max = other.max
		}
	}
	s.nulls, s.values = s.nulls || other.nulls, s.values || other.values
	return s
}

func (s span) below(other span) bool {
	return s.max != nil && other.min != nil && bytes.Compare(s.max, other.min) < 0
}

func (s span) meets(other span) bool {
	return s.nulls && other.nulls || s.values && other.values && !s.below(other) && !other.below(s)
}

func reachOf(fresh selection, key *arrow.Schema, points [][]byte) *reach {
	slices.SortFunc(points, bytes.Compare)
	r := &reach{columns: key.Fields(), spans: make([]span, key.NumFields()), points: points}
	for i, column := range r.columns {
		for _, f := range fresh {
			r.spans[i] = r.spans[i].union(spanOf(f.File.Stats, column.Name, f.File.Rows))
		}
	}
	return r
}

// misses reports whether statistics, of a file with the given schema, show that
// none of their rows equals a fresh one.
func (r *reach) misses(stats parquetio.Stats, rows int64, schema *arrow.Schema) bool {
	if r == nil {
		return false
	}
	for i, column := range r.columns {
		name := column.Name
		if at := laketype.Index(schema, name); at >= 0 {
			if laketype.Nested(column.Type) || !arrow.TypeEqual(schema.Field(at).Type, column.Type) {
				continue
			}
			name = schema.Field(at).Name
		}
		theirs := spanOf(stats, name, rows)
		if !r.spans[i].meets(theirs) || i == 0 && r.fallsBetweenPoints(theirs) {
			return true
		}
	}
	return false
}

func (r *reach) fallsBetweenPoints(s span) bool {
	if r.points == nil || s.nulls && r.spans[0].nulls || s.min == nil || s.max == nil {
		return false
	}
	at, _ := slices.BinarySearchFunc(r.points, s.min, bytes.Compare)
	return at == len(r.points) || bytes.Compare(r.points[at], s.max) > 0
}
