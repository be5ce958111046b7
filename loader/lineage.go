package loader

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/lakelift/lakelift/internal/laketype"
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

// Lineage returns the graph of all the plan's objects. It compiles their scripts,
// and connects only to the sources of tables that were never loaded.
func Lineage(ctx context.Context, plan LoadPlan) (Graph, error) {
	plan.Only, plan.Reset, plan.Mode, plan.DryRun, plan.Progress = nil, nil, Full, true, nil
	j, err := newJob(plan)
	if err != nil {
		return Graph{}, err
	}
	j.offline = true
	for _, l := range j.loads { // so that protected objects are compiled too
		j.plan.Reset = append(j.plan.Reset, l.object.name)
	}
	if report, err := j.run(ctx); report == nil || ctx.Err() != nil {
		return Graph{}, err
	}
	var g Graph
	for _, l := range j.loads {
		g.Objects = append(g.Objects, l.node())
	}
	for i := range g.Objects {
		g.copyAliasColumns(&g.Objects[i], len(g.Objects))
	}
	return g, nil
}

func (l *load) node() Node {
	n := Node{Name: l.object.name, Kind: l.object.kind}
	for _, d := range l.object.table.Datasets {
		if d.Source != "" && !slices.Contains(n.Sources, d.Source) {
			n.Sources = append(n.Sources, d.Source)
		}
	}
	if n.Kind == KindAlias {
		n.Inputs = []string{l.job.objects.named(objectName(l.object.of))}
	}
	for _, ref := range slices.Concat(l.fullScript.inputs, l.incrementalScript.inputs) {
		if name := l.job.objects.named(ref.name); !slices.Contains(n.Inputs, name) && !l.object.is(name) {
			n.Inputs = append(n.Inputs, name)
		}
	}
	for _, view := range l.fullScript.views {
		n.Inputs = append(n.Inputs, l.job.objects.named(view.Name))
	}
	for _, parent := range l.definition.reads {
		if !slices.Contains(n.Inputs, parent) && !l.object.is(parent) {
			n.Inputs = append(n.Inputs, parent)
		}
	}
	columns := l.shape.Schema
	if columns == nil && l.previous != nil {
		columns = l.previous.Shape.Schema
	}
	if report := l.track.report; (columns == nil || l.err != nil || l.blocked) && n.Kind != KindAlias {
		n.Note = strings.Join(slices.DeleteFunc(append(report.Notes, report.Error), func(s string) bool { return s == "" }), "; ")
	}
	for i := 0; columns != nil && i < columns.NumFields(); i++ {
		field := columns.Field(i)
		n.Columns = append(n.Columns, ColumnNode{Name: field.Name, Type: laketype.Name(field.Type), Inputs: l.columnInputs(field.Name)})
	}
	return n
}

func (l *load) columnInputs(column string) []string {
	for _, level := range l.object.table.PartitionBy {
		if level.By != "" && strings.EqualFold(level.Name(), column) {
			return []string{l.object.name + "." + level.Column}
		}
	}
	return l.lineage[strings.ToLower(column)]
}

func (g Graph) copyAliasColumns(n *Node, depth int) {
	if n.Kind != KindAlias || n.Columns != nil || depth == 0 {
		return
	}
	at := slices.IndexFunc(g.Objects, func(other Node) bool { return other.Name == n.Inputs[0] })
	if at < 0 {
		return
	}
	g.copyAliasColumns(&g.Objects[at], depth-1)
	for _, c := range g.Objects[at].Columns {
		n.Columns = append(n.Columns, ColumnNode{Name: c.Name, Type: c.Type, Inputs: []string{n.Inputs[0] + "." + c.Name}})
	}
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

// Mermaid draws edges as a Mermaid flowchart, with the names in alone as nodes
// even if no edge has them.
func Mermaid(edges []Edge, alone ...string) string {
	var chart strings.Builder
	chart.WriteString("flowchart LR\n")
	ids := map[string]int{}
	node := func(name string) int {
		key := strings.ToLower(name)
		if ids[key] == 0 {
			ids[key] = len(ids) + 1
			fmt.Fprintf(&chart, "    n%d[\"%s\"]\n", ids[key], mermaidText(name))
		}
		return ids[key]
	}
	for _, name := range alone {
		node(name)
	}
	for _, e := range edges {
		from, to := node(e.From), node(e.To)
		fmt.Fprintf(&chart, "    n%d --> n%d\n", from, to)
	}
	return chart.String()
}

// mermaidText writes anything that could be markup as an entity.
func mermaidText(name string) string {
	var text strings.Builder
	for _, r := range name {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._ ", r) {
			text.WriteRune(r)
		} else {
			fmt.Fprintf(&text, "#%d;", r)
		}
	}
	return text.String()
}
