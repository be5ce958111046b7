package loader

import (
	"context"
	"slices"
	"strings"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/laketype"
)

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
		n.Inputs = []string{l.job.objects.named(connector.ParseObjectName(l.object.of))}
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
