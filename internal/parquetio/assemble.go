package parquetio

import (
	"bytes"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/internal/laketype"
)

var errMisaligned = damaged("the parts of a nested column disagree")

// An assembler builds the arrays of a node from the stripes of its leaves.
// Each array borrows buffers that the next one reuses.
type assembler struct {
	*node
	parts  []*assembler // one for each child
	stripe *stripe      // that of the node's first leaf

	cursor    *cursor // of a scalar
	converter converter

	present, validity []byte
	offsets           []int32
}

func (f *File) newAssembler(group int, n *node, d *decoder) *assembler {
	a := &assembler{node: n}
	if n.children == nil {
		a.stripe = &stripe{values: newVector(n.leaf.width)}
		a.cursor = &cursor{}
		a.cursor.start(f, group, n.leaf, d)
		a.converter = converter{leaf: n.leaf, calendar: f.calendar}
		return a
	}
	for _, child := range n.children {
		a.parts = append(a.parts, f.newAssembler(group, child, d))
	}
	a.stripe = a.parts[0].stripe
	return a
}

// cursors appends those of the node's leaves.
func (a *assembler) cursors(dst []*cursor) []*cursor {
	if a.cursor != nil {
		return append(dst, a.cursor)
	}
	for _, part := range a.parts {
		dst = part.cursors(dst)
	}
	return dst
}

// next returns the node's values in the next rows.
func (a *assembler) next(rows int) (arrow.ArrayData, error) {
	if a.cursor != nil {
		a.stripe.reset()
		if err := a.cursor.read(a.stripe, rows); err != nil {
			return nil, err
		}
		present, validity, _ := a.presence()
		if bytes.Count(present, []byte{1}) != a.stripe.values.len() {
			return nil, errMisaligned
		}
		return a.converter.convert(&a.stripe.values, present, validity)
	}
	children := make([]arrow.ArrayData, len(a.parts))
	for i, part := range a.parts {
		var err error
		if children[i], err = part.next(rows); err != nil {
			return nil, err
		}
	}
	if a.typ.ID() == arrow.STRUCT {
		return a.structOf(children)
	}
	return a.listOf(children[0])
}

// starts reports whether slot i begins a value, NULL or not, at levels l.
func (s *stripe) starts(i int, l levels) bool {
	return s.def[i] >= l.slot && (len(s.rep) == 0 || s.rep[i] <= l.rep)
}

// presence returns 1 for each value of the node and 0 for each NULL, then the
// same as a bitmap if there are NULLs, and their number.
func (a *assembler) presence() (present []byte, validity *memory.Buffer, nulls int) {
	if present = a.stripe.def; a.leaf.levels != (levels{def: 1}) || a.def != 1 {
		a.present = a.present[:0]
		for i, def := range a.stripe.def {
			if a.stripe.starts(i, a.levels) {
				a.present = append(a.present, flag(def >= a.def))
			}
		}
		present = a.present
	}
	if nulls = bytes.Count(present, []byte{0}); nulls == 0 {
		return present, nil, 0
	}
	a.validity = packBits(a.validity[:0], present)
	return present, memory.NewBufferBytes(a.validity), nulls
}

func flag(b bool) byte {
	if b {
		return 1
	}
	return 0
}

func (a *assembler) structOf(members []arrow.ArrayData) (arrow.ArrayData, error) {
	present, validity, nulls := a.presence()
	fields := fieldsOf(a.children)
	for i, member := range members {
		if member.Len() != len(present) {
			return nil, errMisaligned
		}
		fields[i].Type = member.DataType()
	}
	return array.NewData(arrow.StructOf(fields...), len(present), []*memory.Buffer{validity}, members, nulls, 0), nil
}

func (a *assembler) listOf(items arrow.ArrayData) (arrow.ArrayData, error) {
	present, validity, nulls := a.presence()
	a.offsets = a.offsets[:0]
	var count int32
	for i := range a.stripe.def {
		if a.stripe.starts(i, a.levels) {
			a.offsets = append(a.offsets, count)
		}
		count += int32(flag(a.stripe.starts(i, a.children[0].levels)))
	}
	if a.offsets = append(a.offsets, count); a.offsets[0] != 0 {
		return nil, errMisaligned
	}
	typ := laketype.ListOf(items.DataType())
	if a.typ.ID() == arrow.MAP {
		pair := items.Children()
		m := arrow.MapOf(pair[0].DataType(), pair[1].DataType())
		typ, items = m, array.NewData(m.Elem(), items.Len(), items.Buffers(), pair, 0, 0)
	}
	buffers := []*memory.Buffer{validity, memory.NewBufferBytes(bytesOf(a.offsets))}
	return array.NewData(typ, len(present), buffers, []arrow.ArrayData{items}, nulls, 0), nil
}
