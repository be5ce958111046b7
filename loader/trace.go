package loader

import (
	"slices"
	"strings"
)

// Trace picks a part of a [Graph]. Its zero value picks all objects, without
// their columns.
type Trace struct {
	// Name picks an object (schema.object) or a column (schema.object.column),
	// with all that it is computed from and all that is computed from it.
	Name                     string
	NoUpstream, NoDownstream bool

	// Columns traces the columns too, as the name of one always does.
	Columns bool
}

// Trace returns a part of the graph, in which no input lies outside that part.
func (g Graph) Trace(t Trace) (Graph, error) {
	picked, err := g.pick(t)
	if err != nil {
		return Graph{}, err
	}
	left := func(name string) bool { return t.Name != "" && !picked[strings.ToLower(name)] }
	withColumns := t.Columns || t.Name != "" && g.node(t.Name) == nil
	part := Graph{Objects: []Node{}}
	for _, n := range g.Objects {
		n.Columns = slices.DeleteFunc(slices.Clone(n.Columns), func(c ColumnNode) bool { return !withColumns || left(n.Name+"."+c.Name) })
		for i, c := range n.Columns {
			n.Columns[i].Inputs = slices.DeleteFunc(slices.Clone(c.Inputs), left)
		}
		if !left(n.Name) || len(n.Columns) > 0 {
			part.Objects = append(part.Objects, n)
		}
	}
	for i, n := range part.Objects {
		part.Objects[i].Inputs = slices.DeleteFunc(slices.Clone(n.Inputs), func(name string) bool { return left(name) && part.node(name) == nil })
	}
	return part, nil
}

// pick returns the lower-case names of the objects and columns that t reaches.
func (g Graph) pick(t Trace) (map[string]bool, error) {
	if t.Name == "" {
		return map[string]bool{}, nil
	}
	starts := []string{t.Name}
	if n := g.node(t.Name); n != nil && t.Columns {
		for _, c := range n.Columns {
			starts = append(starts, n.Name+"."+c.Name)
		}
	}
	var directions []func(string) ([]Edge, error)
	if !t.NoUpstream {
		directions = append(directions, g.Upstream)
	}
	if !t.NoDownstream {
		directions = append(directions, g.Downstream)
	}
	picked := map[string]bool{}
	for _, start := range starts {
		picked[strings.ToLower(start)] = true
		for _, follow := range directions {
			edges, err := follow(start)
			if err != nil {
				return nil, err
			}
			for _, e := range edges {
				picked[strings.ToLower(e.From)], picked[strings.ToLower(e.To)] = true, true
			}
		}
	}
	return picked, nil
}

func (g Graph) node(name string) *Node {
	if at := slices.IndexFunc(g.Objects, func(n Node) bool { return strings.EqualFold(n.Name, name) }); at >= 0 {
		return &g.Objects[at]
	}
	return nil
}
