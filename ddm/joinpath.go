package ddm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/ddm/mapping"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// joinGraph holds each object's joins, with all names of objects in lower case.
type joinGraph map[string][]joinEdge

type joinEdge struct{ child, name, parent string }

func graphOfDefinitions(definitions []mapping.Definition) joinGraph {
	g := joinGraph{}
	for _, d := range definitions {
		if d.View == "" {
			g[strings.ToLower(d.Name)] = nil
		}
		for _, j := range d.Joins {
			g.connect(d.Name, j.Name, j.ParentName(connector.ParseObjectName(d.Name).Schema))
		}
	}
	return g
}

func graphOfEntries(entries []mapping.Entry) joinGraph {
	g := joinGraph{}
	for _, e := range entries {
		g[strings.ToLower(e.Name)] = nil
		for _, j := range e.Joins {
			g.connect(e.Name, j.Name, j.Parent)
		}
	}
	return g
}

func (g joinGraph) connect(child, name, parent string) {
	child = strings.ToLower(child)
	g[child] = append(g[child], joinEdge{child, name, strings.ToLower(parent)})
}

func (g joinGraph) has(name string) bool {
	_, ok := g[name]
	return ok
}

// object returns the full name of an object. One without a schema is looked for
// in schemaName, or in all schemas if that is empty.
func (g joinGraph) object(schemaName, name string) (string, error) {
	switch {
	case strings.Contains(name, "."):
	case schemaName == "":
		return onlyObject(slices.Sorted(maps.Keys(g)), name)
	default:
		name = schemaName + "." + name
	}
	if !g.has(strings.ToLower(name)) {
		return "", fmt.Errorf("%s is %w as a table or an alias", name, storage.ErrNotFound)
	}
	return strings.ToLower(name), nil
}

// objectColumn is a column of an object.
type objectColumn struct{ object, column string }

func (g joinGraph) column(schemaName, name string) (c objectColumn, err error) {
	if parts := strings.SplitN(name, ".", 3); len(parts) == 3 {
		if c = (objectColumn{strings.ToLower(parts[0] + "." + parts[1]), parts[2]}); g.has(c.object) {
			return c, nil
		}
	}
	c.object, c.column, _ = strings.Cut(name, ".")
	if c.object, err = g.object(schemaName, c.object); err != nil {
		return c, fmt.Errorf("column %s: %w", name, err)
	}
	return c, nil
}

// reach returns all that a start leads to without one join, each with the last
// join of a shortest way there.
func (g joinGraph) reach(start string, avoid joinEdge) map[string]joinEdge {
	last := map[string]joinEdge{start: {}}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		for _, edge := range g[queue[0]] {
			if _, seen := last[edge.parent]; !seen && edge != avoid {
				last[edge.parent], queue = edge, append(queue, edge.parent)
			}
		}
	}
	return last
}

func (g joinGraph) reachesAll(start string, objects []string) bool {
	reached := g.reach(start, joinEdge{})
	return !slices.ContainsFunc(objects, func(o string) bool { _, ok := reached[o]; return !ok })
}

func (g joinGraph) shortestPath(from, to string, avoid joinEdge) (path []joinEdge, found bool) {
	last := g.reach(from, avoid)
	if _, found = last[to]; !found {
		return nil, false
	}
	for ; to != from; to = last[to].child {
		path = append(path, last[to])
	}
	slices.Reverse(path)
	return path, true
}

// onlyPath returns the one chain of joins that leads from an object to another
// and passes through none twice. Any second chain lacks a join of the first.
func (g joinGraph) onlyPath(from, to string) ([]joinEdge, error) {
	path, found := g.shortestPath(from, to, joinEdge{})
	if !found {
		return nil, fmt.Errorf("no joins lead from %s to %s", from, to)
	}
	for _, edge := range path {
		if other, found := g.shortestPath(from, to, edge); found {
			return nil, fmt.Errorf("the path from %s to %s is ambiguous: it may be %s or %s; point one of these joins at an alias, and name the alias",
				from, to, spellJoinPath(path), spellJoinPath(other))
		}
	}
	return path, nil
}

func spellJoinPath(path []joinEdge) string {
	names := []string{path[0].child}
	for _, edge := range path {
		names = append(names, edge.name)
	}
	return strings.Join(names, ".")
}

// base returns the nearest object that leads to all of some objects.
func (g joinGraph) base(objects []string) (string, error) {
	for _, o := range objects {
		if g.reachesAll(o, objects) {
			return o, nil
		}
	}
	children := slices.DeleteFunc(slices.Sorted(maps.Keys(g)), func(o string) bool { return !g.reachesAll(o, objects) })
	nearest := slices.DeleteFunc(slices.Clone(children), func(o string) bool {
		return slices.ContainsFunc(children, func(other string) bool {
			return g.reachesAll(o, []string{other}) && !g.reachesAll(other, []string{o})
		})
	})
	list := strings.Join(slices.Compact(slices.Sorted(slices.Values(objects))), ", ")
	switch len(nearest) {
	case 0:
		return "", fmt.Errorf("no object is joined to all of %s; declare the joins that connect them", list)
	case 1:
		return nearest[0], nil
	}
	return "", fmt.Errorf("the path between %s is ambiguous: it may start at %s; choose one with from", list, strings.Join(nearest, " or "))
}

// analysisPlan is an analysis with its names and paths found.
type analysisPlan struct {
	schema.Analysis
	dimensions, measures, filters []objectColumn
	walks                         []*analysisWalk
}

// analysisWalk is one pass over an object's rows, for some of the measures.
type analysisWalk struct {
	// objects start with the one that is walked. Each later one is reached by the
	// join of the same index, whose child comes before it.
	objects []string
	joins   []joinEdge

	measures []int
}

func (g joinGraph) plan(schemaName string, a schema.Analysis) (*analysisPlan, error) {
	if err := a.Validate(); err != nil {
		return nil, err
	}
	p := &analysisPlan{Analysis: a}
	if err := p.findColumns(g, schemaName); err != nil {
		return nil, err
	}
	var shared []string
	for _, c := range slices.Concat(p.dimensions, p.filters) {
		shared = append(shared, c.object)
	}
	if len(p.measures) == 0 {
		_, err := p.walkTo(g, schemaName, shared)
		return p, err
	}
	for i, m := range p.measures {
		w, err := p.walkTo(g, schemaName, append([]string{m.object}, shared...))
		if err != nil {
			return nil, err
		}
		w.measures = append(w.measures, i)
	}
	return p, nil
}

func (p *analysisPlan) findColumns(g joinGraph, schemaName string) (err error) {
	find := func(list *[]objectColumn, name string) {
		if err == nil {
			var c objectColumn
			c, err = g.column(schemaName, name)
			*list = append(*list, c)
		}
	}
	for _, d := range p.Dimensions {
		find(&p.dimensions, d.Column)
	}
	for _, m := range p.Measures {
		find(&p.measures, m.Column)
	}
	for _, f := range p.Filters {
		find(&p.filters, f.Column)
	}
	return err
}

// walkTo returns a walk that reaches some objects.
func (p *analysisPlan) walkTo(g joinGraph, schemaName string, objects []string) (_ *analysisWalk, err error) {
	var base string
	if p.From != "" {
		base, err = g.object(schemaName, p.From)
	} else {
		base, err = g.base(objects)
	}
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(p.walks, func(w *analysisWalk) bool { return w.objects[0] == base })
	if at < 0 {
		at, p.walks = len(p.walks), append(p.walks, &analysisWalk{objects: []string{base}, joins: make([]joinEdge, 1)})
	}
	w := p.walks[at]
	for _, object := range objects {
		path, err := g.onlyPath(base, object)
		if err != nil {
			return nil, err
		}
		for _, edge := range path {
			if !slices.Contains(w.objects, edge.parent) {
				w.objects, w.joins = append(w.objects, edge.parent), append(w.joins, edge)
			}
		}
	}
	return w, nil
}

// AnalysisInputs returns, in lower case, the objects and aliases that an Analyzer
// table of a schema reads, those that its paths only pass through included.
func AnalysisInputs(definitions []mapping.Definition, schemaName string, a schema.Analysis) ([]string, error) {
	p, err := graphOfDefinitions(definitions).plan(schemaName, a)
	if err != nil {
		return nil, err
	}
	var inputs []string
	for _, w := range p.walks {
		inputs = append(inputs, w.objects...)
	}
	slices.Sort(inputs)
	return slices.Compact(inputs), nil
}

// AnalysisColumns returns the columns that an Analyzer table of a schema names, by
// their object or alias in lower case.
func AnalysisColumns(definitions []mapping.Definition, schemaName string, a schema.Analysis) (map[string][]string, error) {
	p := &analysisPlan{Analysis: a}
	if err := p.findColumns(graphOfDefinitions(definitions), schemaName); err != nil {
		return nil, err
	}
	columns := map[string][]string{}
	for _, c := range slices.Concat(p.dimensions, p.measures, p.filters) {
		if c.column != "*" {
			columns[c.object] = append(columns[c.object], c.column)
		}
	}
	return columns, nil
}
