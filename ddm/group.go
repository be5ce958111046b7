package ddm

import (
	"math"
	"slices"
)

// maxDenseKeys is the most keys that get a table with a place for each.
const maxDenseKeys = 1 << 20

// grouper numbers the combinations of dimensions as they occur. It packs as many
// codes into a key as 32 bits hold; further ones make further levels.
type grouper struct {
	dimensions []codedColumn
	levels     []groupLevel

	count int
	codes []int32 // of the dimensions, group by group
}

// groupLevel numbers the pairs of a number from the level before and a key.
type groupLevel struct {
	dimensions []codedColumn
	keys       uint64

	// These hold a number plus one. Only a first level can be dense.
	dense  []int32
	sparse map[uint64]int32
	count  int32
}

func newGrouper(dimensions []codedColumn) *grouper {
	g := &grouper{dimensions: dimensions}
	if len(dimensions) == 0 {
		g.count = 1
	}
	for _, d := range dimensions {
		if n := len(g.levels); n == 0 || g.levels[n-1].keys*uint64(len(d.rows)) > math.MaxUint32 {
			g.levels = append(g.levels, groupLevel{keys: 1, sparse: map[uint64]int32{}})
		}
		level := &g.levels[len(g.levels)-1]
		level.dimensions, level.keys = append(level.dimensions, d), level.keys*uint64(len(d.rows))
	}
	if len(g.levels) > 0 && g.levels[0].keys <= maxDenseKeys {
		g.levels[0].dense = make([]int32, g.levels[0].keys)
	}
	return g
}

// pack computes a block's keys. It may run beside any other method.
func (g *grouper) pack(b *walkBlock) {
	b.keys = resized(b.keys, len(g.levels))
	for level := range g.levels {
		keys := resized(b.keys[level], len(b.rows[0]))
		clear(keys)
		for _, d := range g.levels[level].dimensions {
			radix := uint32(len(d.rows))
			for i, row := range b.rowsOf(d.object)[:len(keys)] {
				keys[i] = keys[i]*radix + uint32(d.code(row))
			}
		}
		b.keys[level] = keys
	}
}

// assign gives each row of a packed block its group.
func (g *grouper) assign(b *walkBlock) {
	b.groups = resized(b.groups, len(b.rows[0]))
	clear(b.groups)
	if len(g.levels) == 0 {
		return
	}
	for level := range g.levels {
		g.levels[level].number(b.groups, b.keys[level])
	}
	for i := 0; g.count < int(g.levels[len(g.levels)-1].count); i++ {
		if int(b.groups[i]) < g.count {
			continue
		}
		for _, d := range g.dimensions {
			g.codes = append(g.codes, d.code(b.rowsOf(d.object)[i]))
		}
		g.count++
	}
}

func (l *groupLevel) number(numbers []int32, keys []uint32) {
	numbers = numbers[:len(keys)]
	if dense := l.dense; dense != nil {
		for i, key := range keys {
			if dense[key] == 0 {
				l.count++
				dense[key] = l.count
			}
			numbers[i] = dense[key] - 1
		}
		return
	}
	for i, key := range keys {
		pair := uint64(numbers[i])<<32 | uint64(key)
		number := l.sparse[pair]
		if number == 0 {
			l.count++
			number, l.sparse[pair] = l.count, l.count
		}
		numbers[i] = number - 1
	}
}

func (g *grouper) codesOf(group int32) []int32 {
	return g.codes[int(group)*len(g.dimensions):][:len(g.dimensions)]
}

// sorted returns the groups in the order of their dimensions.
func (g *grouper) sorted() []int32 {
	order := appendRange[int32](nil, 0, g.count)
	slices.SortFunc(order, func(a, b int32) int { return slices.Compare(g.codesOf(a), g.codesOf(b)) })
	return order
}

// pairSet remembers which items, such as a parent's rows, were seen in which
// groups. Most items are only ever in one.
type pairSet struct {
	first  []int32 // an item's first group, plus one
	others map[uint64]struct{}
}

func newPairSet(items int) *pairSet {
	return &pairSet{first: make([]int32, items), others: map[uint64]struct{}{}}
}

// add reports whether the pair is new.
func (s *pairSet) add(item, group int32) bool {
	switch s.first[item] {
	case group + 1:
		return false
	case 0:
		s.first[item] = group + 1
		return true
	}
	before := len(s.others)
	s.others[uint64(item)<<32|uint64(group)] = struct{}{}
	return len(s.others) > before
}
