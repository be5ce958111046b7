package loader

import (
	"fmt"
	"slices"
	"strings"
)

// Graph says what each object, and each of its columns, is computed from.
type Graph struct {
	// Objects are in the order of loading.
	Objects []Node `json:"objects"`
}

// Node is an object of a [Graph].
type Node struct {
	// Name is schema.object.
	Name string `json:"name"`
	Kind Kind   `json:"kind"`

	// Sources names those of a table, and Inputs the objects that it reads, by
	// a script or by formulas.
	Sources []string `json:"sources,omitempty"`
	Inputs  []string `json:"inputs,omitempty"`

	// Columns is empty where they cannot be told, and Note then says why.
	Columns []ColumnNode `json:"columns,omitempty"`
	Note    string       `json:"note,omitempty"`
}

// ColumnNode is a column of a [Node].
type ColumnNode struct {
	Name string `json:"name"`
	Type string `json:"type"`

	// Inputs name the columns that its values come from, as schema.object.column.
	Inputs []string `json:"inputs,omitempty"`
}

// Edge says that To is computed from From. Both are objects, or both columns.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Edges returns the edges between objects.
func (g Graph) Edges() (edges []Edge) {
	for _, n := range g.Objects {
		for _, input := range n.Inputs {
			edges = append(edges, Edge{input, n.Name})
		}
	}
	return edges
}

// ColumnEdges returns the edges between columns.
func (g Graph) ColumnEdges() (edges []Edge) {
	for _, n := range g.Objects {
		for _, c := range n.Columns {
			for _, input := range c.Inputs {
				edges = append(edges, Edge{input, n.Name + "." + c.Name})
			}
		}
	}
	return edges
}

// Upstream returns the edges that lead, however indirectly, to an object
// (schema.object) or a column (schema.object.column), the nearest first.
func (g Graph) Upstream(name string) ([]Edge, error) {
	return g.trace(name, func(e Edge) (near, far string) { return e.To, e.From })
}

// Downstream is [Graph.Upstream] for the edges that lead from it.
func (g Graph) Downstream(name string) ([]Edge, error) {
	return g.trace(name, func(e Edge) (near, far string) { return e.From, e.To })
}

func (g Graph) trace(name string, ends func(Edge) (near, far string)) (found []Edge, err error) {
	edges, err := g.edgesFor(name)
	byNearEnd := map[string][]Edge{}
	for _, e := range edges {
		near, _ := ends(e)
		byNearEnd[strings.ToLower(near)] = append(byNearEnd[strings.ToLower(near)], e)
	}
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		key := strings.ToLower(queue[0])
		for _, e := range byNearEnd[key] {
			_, far := ends(e)
			found, queue = append(found, e), append(queue, far)
		}
		delete(byNearEnd, key)
	}
	return found, err
}

func (g Graph) edgesFor(name string) ([]Edge, error) {
	for _, n := range g.Objects {
		if strings.EqualFold(n.Name, name) {
			return g.Edges(), nil
		}
		if slices.ContainsFunc(n.Columns, func(c ColumnNode) bool { return strings.EqualFold(n.Name+"."+c.Name, name) }) {
			return g.ColumnEdges(), nil
		}
	}
	return nil, planError(fmt.Errorf("it has no object or column %q; write schema.object or schema.object.column", name))
}
