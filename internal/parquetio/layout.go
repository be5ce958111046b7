package parquetio

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakelift/lakelift/internal/laketype"
)

// A layout ties the Arrow fields of a file to its Parquet leaf columns.
type layout struct {
	fields []*node
	leaves []*leaf
}

// levels say which slots of a stripe belong to a node.
type levels struct {
	rep  byte // a slot with a greater repetition level continues the node's value
	slot byte // below this definition level, a list above is NULL or empty and the node has no value
	def  byte // from this definition level on, the node's value is not NULL
}

func (l levels) repeated() levels { return levels{rep: l.rep + 1, slot: l.def + 1, def: l.def + 1} }

// A node is an Arrow field. A list or map has one child, a scalar has none.
type node struct {
	levels
	name     string
	typ      arrow.DataType
	children []*node
	leaf     *leaf // the first at or below the node
}

// A leaf is a Parquet column.
type leaf struct {
	levels
	index    int
	path     []string
	physical format.Type
	width    int // see vector
	logical  format.LogicalTypeValue
	typ      arrow.DataType
}

func (l *leaf) String() string { return strings.Join(l.path, ".") }

// An element is a part of the Parquet schema with those below it.
type element struct {
	*format.SchemaElement
	path     []string
	children []*element
}

func newLayout(schema []format.SchemaElement) (*layout, error) {
	root, _, err := nest(schema, nil, 0)
	if err != nil {
		return nil, err
	}
	l := &layout{}
	l.fields, err = l.members(root, levels{})
	return l, err
}

// nest takes one element and its descendants off the front of a flat schema.
func nest(flat []format.SchemaElement, parent []string, depth int) (e *element, rest []format.SchemaElement, err error) {
	if len(flat) == 0 {
		return nil, nil, damaged("the schema ends early")
	}
	if depth > maxDepth {
		return nil, nil, fmt.Errorf("column %q is nested more than %d levels deep", parent[0], maxDepth)
	}
	e, rest = &element{SchemaElement: &flat[0]}, flat[1:]
	if depth > 0 {
		e.path = append(slices.Clip(parent), e.Name)
	}
	for range e.NumChildren.V {
		var child *element
		if child, rest, err = nest(rest, e.path, depth+1); err != nil {
			return nil, nil, err
		}
		e.children = append(e.children, child)
	}
	return e, rest, nil
}

func (l *layout) members(group *element, at levels) ([]*node, error) {
	nodes := make([]*node, len(group.children))
	for i, child := range group.children {
		var err error
		if nodes[i], err = l.field(child, at); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

// field applies the repetition of e; value does the rest.
func (l *layout) field(e *element, at levels) (*node, error) {
	switch e.RepetitionType.V {
	case format.Optional:
		at.def++
	case format.Repeated:
		item, err := l.value(e, at.repeated())
		if err != nil {
			return nil, err
		}
		return listNode(e.Name, at, item), nil
	}
	return l.value(e, at)
}

func (l *layout) value(e *element, at levels) (*node, error) {
	if len(e.children) == 0 {
		return l.scalar(e, at)
	}
	if len(e.children) == 1 && e.children[0].isRepeated() && (e.isList() || e.isMap()) {
		return l.collection(e, at)
	}
	members, err := l.members(e, at)
	if err != nil {
		return nil, err
	}
	return &node{levels: at, name: e.Name, typ: arrow.StructOf(fieldsOf(members)...), children: members, leaf: members[0].leaf}, nil
}

// collection reads a list or map by the format's rules for older writers, in
// which the repeated element may be the item itself and not its wrapper.
func (l *layout) collection(e *element, at levels) (*node, error) {
	inner := e.children[0]
	wraps := len(inner.children) == 1 && !inner.children[0].isRepeated() && inner.Name != "array" && inner.Name != e.Name+"_tuple"
	read := l.value
	if wraps {
		read, inner = l.field, inner.children[0]
	}
	item, err := read(inner, at.repeated())
	if err != nil {
		return nil, err
	}
	n := listNode(e.Name, at, item)
	if e.isMap() && !wraps && len(item.children) == 2 {
		n.typ = arrow.MapOf(item.children[0].typ, item.children[1].typ)
	}
	return n, nil
}

func (l *layout) scalar(e *element, at levels) (*node, error) {
	col := &leaf{levels: at, index: len(l.leaves), path: e.path, physical: e.Type.V, logical: logicalType(e.SchemaElement)}
	err := errors.New("a struct with no fields cannot be held in Parquet")
	if e.Type.Valid {
		col.width, err = physicalWidth(e.SchemaElement)
	}
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", col, err)
	}
	if col.typ = arrowType(col); col.typ == nil {
		return nil, fmt.Errorf("column %q: cannot read %v stored as %v", col, col.logical, col.physical)
	}
	l.leaves = append(l.leaves, col)
	return &node{levels: at, name: e.Name, typ: col.typ, leaf: col}, nil
}

func listNode(name string, at levels, item *node) *node {
	return &node{levels: at, name: name, typ: laketype.ListOf(item.typ), children: []*node{item}, leaf: item.leaf}
}

func fieldsOf(nodes []*node) []arrow.Field {
	fields := make([]arrow.Field, len(nodes))
	for i, n := range nodes {
		fields[i] = laketype.Field(n.name, n.typ)
	}
	return fields
}

func (e *element) isRepeated() bool { return e.RepetitionType.V == format.Repeated }

func (e *element) isList() bool {
	_, ok := e.LogicalType.Value.(*format.ListType)
	return ok || e.ConvertedType.V == deprecated.List
}

func (e *element) isMap() bool {
	_, ok := e.LogicalType.Value.(*format.MapType)
	return ok || e.ConvertedType.V == deprecated.Map || e.ConvertedType.V == deprecated.MapKeyValue
}
