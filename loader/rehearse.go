package loader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/storage"
)

// rehearseAll is a dry run: it takes no lease and writes nothing.
func (j *job) rehearseAll(ctx context.Context) {
	j.schedule(singly(j.loads), func(u unit) {
		l := u[0]
		if !l.heldBack() {
			err := l.err
			if err == nil {
				err = guarded(func() error { return l.rehearse(ctx) })
			}
			if l.settle(ctx, err); l.status == prepared {
				l.status = Planned
			}
		}
		l.finish(ctx)
	})
}

// rehearse goes as far along the road as it can with columns alone.
func (l *load) rehearse(ctx context.Context) error {
	if l.object.kind == KindRemote {
		in := l.job.newInputs(nil)
		defer in.close()
		s, err := in.latest(ctx, l.object.name)
		if err != nil {
			return err
		}
		l.shape = s.Version.Shape
	}
	if err := l.decide(ctx); err != nil {
		return err
	}
	if !l.full {
		s, err := l.job.plan.Lake.Snapshot(ctx, l.object.name)
		if err != nil {
			return err
		}
		defer s.Close()
		l.stored, l.shape = s.Files, s.Version.Shape
	}
	if err := l.rehearseRows(ctx); err != nil || len(l.yields) == 0 {
		return err
	}
	if err := l.settleShape(ctx); err != nil {
		return err
	}
	if sql, names := l.selectViolations(); len(names) > 0 {
		if _, err := l.describeOwn(ctx, sql, withoutColumns(l.shape.Schema, l.derivesPartition)); err != nil {
			return fmt.Errorf("checks: %w", err)
		}
	}
	return nil
}

func (l *load) rehearseRows(ctx context.Context) error {
	switch o := l.object; {
	case o.kind == KindTable && l.job.offline && l.previous != nil:
		return l.acceptColumns(withoutColumns(l.previous.Shape.Schema, l.derived), l.previous.Shape.Key)
	case o.kind == KindTable:
		return l.extract(ctx, func(source string) connector.Source { return l.job.sources[source] })
	case o.keepsPast():
		columns, err := l.columnsOf(ctx, l.fullScript.inputs[0])
		if err == nil {
			l.shape.Schema = withFields(columns, l.pastColumns()...)
			l.lineage = copiedFrom(o.of, columns)
		}
		return err
	case o.mv.Func != nil:
		if l.previous != nil {
			l.shape = l.previous.Shape // only running it would tell more
		}
		return nil
	default:
		return l.compileScripts(ctx)
	}
}

func (l *load) acceptColumns(columns *arrow.Schema, key []string) error {
	l.yields = []*yield{{label: "the script", definition: &l.definition.Datasets[0]}}
	return l.accept(l.yields[0], connector.Description{Schema: columns, Key: key})
}

func (l *load) compileScripts(ctx context.Context) error {
	var columns *arrow.Schema
	for i, s := range []script{l.fullScript, l.incrementalScript} {
		if s.sql == "" {
			continue
		}
		shape, err := l.compile(ctx, s, columns)
		if errors.Is(err, errUnknownColumns) || errors.Is(err, connector.ErrColumnsFromData) {
			l.track.note(err.Error())
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s: %w", []string{"sql", "incremental_sql"}[i], err)
		}
		if l.noteLineage(shape); i == 0 || !l.full {
			columns = shape.Columns
		}
	}
	return l.acceptColumns(columns, nil)
}

// compile describes a script. Own holds the MV's columns, if they are known.
func (l *load) compile(ctx context.Context, s script, own *arrow.Schema) (connector.Shape, error) {
	q := connector.Query{SQL: s.sql, Schema: l.object.schema, Variables: l.variables()}
	for _, ref := range s.inputs {
		columns, err := l.columnsOf(ctx, ref)
		if l.object.is(ref.object) && l.full && own != nil {
			columns, err = own, nil
		}
		if err != nil {
			return connector.Shape{}, err
		}
		q.Inputs = append(q.Inputs, connector.Input{Name: ref.name, Columns: columns})
	}
	return l.engine().Describe(ctx, q)
}

var errUnknownColumns = errors.New("it cannot be compiled yet")

// columnsOf returns the columns that an input will have when this load reads it.
func (l *load) columnsOf(ctx context.Context, ref reference) (*arrow.Schema, error) {
	at := slices.IndexFunc(l.after, func(other *load) bool { return other.object.is(ref.object) })
	if at >= 0 && l.after[at].shape.Schema != nil {
		return l.after[at].shape.Schema, nil
	}
	in := l.job.newInputs(l)
	defer in.close()
	s, err := in.latest(ctx, ref.object)
	if errors.Is(err, storage.ErrNotFound) {
		inJob := slices.ContainsFunc(l.job.loads, func(other *load) bool { return other.object.is(ref.object) })
		if s, err = in.standIn(ref, err); err != nil && inJob && !l.inCycle {
			return nil, fmt.Errorf("%w: the columns of %s are known only once that is loaded", errUnknownColumns, ref.object)
		}
	}
	if err != nil {
		return nil, err
	}
	return s.Schema(), nil
}

func (l *load) noteLineage(shape connector.Shape) {
	if l.lineage == nil {
		l.lineage = map[string][]string{}
	}
	for i, sources := range shape.Lineage {
		column := strings.ToLower(shape.Columns.Field(i).Name)
		for _, source := range sources {
			name := l.job.objects.named(source.Input) + "." + source.Column
			if !slices.Contains(l.lineage[column], name) && !strings.EqualFold(name, l.object.name+"."+column) {
				l.lineage[column] = append(l.lineage[column], name)
			}
		}
	}
}

// copiedFrom returns the lineage of columns that are another object's.
func copiedFrom(object string, columns *arrow.Schema) map[string][]string {
	lineage := map[string][]string{}
	for _, name := range fieldNames(columns) {
		lineage[strings.ToLower(name)] = []string{object + "." + name}
	}
	return lineage
}
