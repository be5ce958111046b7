package parquetio

import (
	"bytes"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakelift/lakelift/internal/sortkey"
)

// UnknownNulls is the count of a column whose writer did not record its NULLs.
// Files from this package's Writer always have a count.
const UnknownNulls = -1

// Bounds are what is known about a column's values without reading them.
type Bounds struct {
	// Nulls counts the rows that are NULL, or is UnknownNulls.
	Nulls int64 `json:"nulls,omitempty"`
	// Min and Max enclose every value that is not NULL, in sortkey encoding.
	// Those of long strings are cut short, outward. Both are nil if all rows
	// are NULL, if there may be a NaN, and for anything but a scalar lake type.
	Min []byte `json:"min,omitempty"`
	Max []byte `json:"max,omitempty"`
}

// Stats has an entry for every top-level column of a file, by its exact name.
type Stats map[string]Bounds

// A Summary describes a whole file. Bytes is its size.
type Summary struct {
	Rows, Bytes int64
	Stats       Stats
}

// A RowGroup describes the rows [First, First+Rows) of a file. Bytes is their
// size before compression.
type RowGroup struct {
	Index              int
	First, Rows, Bytes int64
	Stats              Stats
}

// RowGroups describes the file's row groups, in order.
func (f *File) RowGroups() []RowGroup {
	groups := make([]RowGroup, len(f.footer.RowGroups))
	var first int64
	for i := range groups {
		g := &f.footer.RowGroups[i]
		groups[i] = RowGroup{Index: i, First: first, Rows: g.NumRows, Stats: make(Stats, len(f.layout.fields))}
		for _, n := range f.layout.fields {
			groups[i].Stats[n.name] = f.bounds(n, &g.Columns[n.leaf.index].MetaData)
		}
		for j := range g.Columns {
			groups[i].Bytes += g.Columns[j].MetaData.TotalUncompressedSize
		}
		first += g.NumRows
	}
	return groups
}

// Summary describes the file from its footer alone.
func (f *File) Summary() Summary {
	groups := f.RowGroups()
	stats := make(Stats, len(f.layout.fields))
	for _, n := range f.layout.fields {
		stats[n.name] = mergeBounds(groups, n.name)
	}
	return Summary{Rows: f.Rows(), Bytes: f.size, Stats: stats}
}

func mergeBounds(groups []RowGroup, name string) Bounds {
	var all Bounds
	counted, bounded := true, true
	for _, g := range groups {
		b := g.Stats[name]
		all.Nulls += b.Nulls
		counted = counted && b.Nulls != UnknownNulls
		if b.Min == nil {
			bounded = bounded && b.Nulls == g.Rows
			continue
		}
		if all.Min == nil || bytes.Compare(b.Min, all.Min) < 0 {
			all.Min = b.Min
		}
		if bytes.Compare(b.Max, all.Max) > 0 {
			all.Max = b.Max
		}
	}
	if !counted {
		all.Nulls = UnknownNulls
	}
	if !bounded {
		all.Min, all.Max = nil, nil
	}
	return all
}

func (f *File) bounds(n *node, chunk *format.ColumnMetaData) Bounds {
	b := Bounds{Nulls: countNulls(n, chunk)}
	if n.children == nil && n.leaf.isOrdered() && !f.calendar.shifts(n.leaf) && chunk.NumValues != b.Nulls {
		b.Min, b.Max = n.leaf.sortKeys(&chunk.Statistics)
	}
	return b
}

func countNulls(n *node, chunk *format.ColumnMetaData) int64 {
	histogram := chunk.SizeStatistics.DefinitionLevelHistogram
	switch {
	case n.def == 0 || chunk.NumValues == 0:
		return 0
	case n.children == nil:
		return max(chunk.Statistics.NullCount, UnknownNulls)
	case len(histogram) == int(n.leaf.def)+1: // writers differ in what NullCount means inside a nested column
		return max(histogram[0], UnknownNulls)
	default:
		return UnknownNulls
	}
}

// sortKeys converts a chunk's bounds, or returns nil if they cannot be trusted.
func (l *leaf) sortKeys(s *format.Statistics) (minKey, maxKey []byte) {
	lo, hi := s.MinValue, s.MaxValue
	ok := lo != nil && hi != nil
	switch {
	case !ok:
	case l.width == 0:
		lo, hi, ok = l.cut(lo, hi)
	case len(lo) != l.width || len(hi) != l.width:
		ok = false
	case arrow.IsFloating(l.typ.ID()):
		ok = s.NaNCount.Valid && s.NaNCount.V == 0 // most writers leave NaN out of their bounds
	}
	if !ok {
		return nil, nil
	}
	both := newVector(l.width)
	both.append(lo)
	both.append(hi)
	data, err := (&converter{leaf: l}).convert(&both, []byte{1, 1}, nil)
	if err != nil {
		return nil, nil
	}
	a := array.MakeFromData(data)
	if minKey, maxKey = sortkey.Append(nil, a, 0), sortkey.Append(nil, a, 1); bytes.Compare(minKey, maxKey) > 0 {
		return nil, nil
	}
	return minKey, maxKey
}
