package loader

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/sqltoken"
	"github.com/lakelift/lakelift/schema"
)

// script is SQL, and what the engine's parser found in it.
type script struct {
	sql      string
	volatile bool

	// program is set in place of sql, and digest stands for its code.
	program *schema.Program
	digest  string

	// inputs are those of its views too.
	inputs []reference
	views  []connector.Input

	// unseen names the objects that its inputs' formulas must do without.
	unseen []string
}

// text returns all the SQL that the script runs.
func (s script) text() string {
	queries := []string{s.sql}
	for _, view := range s.views {
		queries = append(queries, view.View)
	}
	return strings.Join(queries, "\n;")
}

func (j *job) inspect(ctx context.Context, engine connector.Engine, schemaName, sql string) (script, error) {
	s := script{sql: sql}
	if sql == "" {
		return s, nil
	}
	if engine == nil {
		return s, errNoEngine
	}
	err := j.addNeeds(ctx, engine, &s, connector.Query{SQL: sql, Schema: schemaName})
	return s, err
}

// addNeeds adds to a script what one of its queries reads.
func (j *job) addNeeds(ctx context.Context, engine connector.Engine, s *script, q connector.Query) error {
	needs, err := engine.Inspect(ctx, q)
	s.volatile = s.volatile || needs.Volatile
	for _, name := range needs.Objects {
		same := func(other connector.ObjectName) bool { return strings.EqualFold(other.String(), name.String()) }
		ref := j.objects.refer(name)
		switch o := j.objects.find(ref.object); {
		case slices.ContainsFunc(s.inputs, func(r reference) bool { return same(r.name) }):
		case slices.ContainsFunc(s.views, func(v connector.Input) bool { return same(v.Name) }):
		case o == nil || o.kind != KindView:
			s.inputs = append(s.inputs, ref)
		case ref.aspect != currentRows:
			return fmt.Errorf("%s: a view has no versions or changes", name)
		default:
			view := connector.Input{Name: name, View: o.view, ViewVariables: j.variables()}
			if !o.is(name.String()) {
				view.View = "SELECT * FROM " + sqltoken.QuoteName(o.schema) + "." + sqltoken.QuoteName(o.table.Name)
			}
			s.views = append(s.views, view)
			if err := j.addNeeds(ctx, engine, s, connector.Query{SQL: view.View, Schema: name.Schema}); err != nil {
				return fmt.Errorf("view %s: %w", o.name, err)
			}
		}
	}
	return err
}

// findInputs learns what the object reads.
func (l *load) findInputs(ctx context.Context) (err error) {
	o := l.object
	switch {
	case o.keepsPast():
		l.fullScript.inputs = []reference{l.job.objects.refer(connector.ParseObjectName(o.of))}
		l.incrementalScript = l.fullScript
	case o.kind == KindAnalyzerTable:
		l.fullScript.inputs, err = l.analysisInputs(ctx)
	case o.kind == KindView && l.job.plan.DryRun && l.engine() != nil:
		l.fullScript, err = l.job.inspect(ctx, l.engine(), o.schema, o.view)
	case o.mv.Program != nil:
		l.fullScript, err = l.programScript()
	case o.mv.Func != nil:
		for _, name := range o.mv.Func.Inputs {
			l.fullScript.inputs = append(l.fullScript.inputs, l.job.objects.refer(connector.ParseObjectName(qualify(o.schema, name))))
		}
		l.fullScript.volatile = o.mv.Func.Version == ""
	default:
		if l.fullScript, err = l.job.inspect(ctx, l.scriptEngine(), o.schema, o.mv.SQL); err != nil {
			return fmt.Errorf("sql: %w", err)
		}
		if l.incrementalScript, err = l.job.inspect(ctx, l.scriptEngine(), o.schema, o.mv.IncrementalSQL); err != nil {
			return fmt.Errorf("incremental_sql: %w", err)
		}
	}
	return err
}

// checkScriptColumns makes sure that an incremental script yields every column
// of its MV. One that it misspelt would turn NULL in the rows that it merges.
func (l *load) checkScriptColumns(yielded *arrow.Schema) error {
	if l.full || l.object.mv.IncrementalSQL == "" {
		return nil
	}
	for _, name := range laketype.Names(withoutColumns(l.previous.Shape.Schema, l.derived)) {
		if laketype.Index(yielded, name) < 0 {
			return l.needsFullLoad(fmt.Errorf("incremental_sql must yield all of the MV's columns, but has no %q among %s", name, tuple(laketype.Names(yielded))))
		}
	}
	return nil
}
