package loader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakelift/lakelift/ddm/mapping"
	"github.com/lakelift/lakelift/storage"
)

// anyColumn stands for the script of a reader that may use all columns.
const anyColumn = "SELECT *"

// sql returns all that the load may run on its inputs.
func (l *load) sql() string {
	if l.fullScript.sql == "" {
		return anyColumn
	}
	return l.fullScript.text() + "\n;" + l.incrementalScript.text()
}

// findParents returns the objects that the formulas of the load's inputs read,
// since it must come after them too. It leaves out those that are computed from
// the load's own rows, and the load does not see the formulas that need them.
func (l *load) findParents(ctx context.Context, inputs []reference) (parents []string, err error) {
	if l.object.keepsPast() {
		return nil, nil
	}
	for _, ref := range inputs {
		names, err := l.job.builder().Parents(ctx, ref.object, l.object.kind == KindAnalyzerTable)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if l.job.computedFrom(ctx, name, l.object, map[*object]bool{}) {
				l.fullScript.unseen = append(l.fullScript.unseen, name)
			} else {
				parents = append(parents, name)
			}
		}
	}
	return parents, nil
}

// computedFrom reports whether the named object is the origin, or reads it however indirectly.
func (j *job) computedFrom(ctx context.Context, name string, origin *object, seen map[*object]bool) bool {
	o := j.objects.find(name)
	if o == nil || o == origin || seen[o] {
		return o == origin
	}
	seen[o] = true
	l := j.loadOf(name)
	if l == nil {
		l = &load{job: j, object: o}
		_ = l.findInputs(ctx) // a broken script reads nothing
	}
	return slices.ContainsFunc(slices.Concat(l.fullScript.inputs, l.incrementalScript.inputs), func(ref reference) bool {
		return j.computedFrom(ctx, ref.object, origin, seen)
	})
}

// sees hides from open the objects that formulas must do without for this load,
// which is nil for a query.
func (l *load) sees(own string, open mapping.Opener) mapping.Opener {
	return func(ctx context.Context, name string) (*storage.Snapshot, error) {
		if l != nil && !strings.EqualFold(name, own) && slices.Contains(l.fullScript.unseen, name) {
			return nil, storage.ErrNotFound
		}
		return open(ctx, name)
	}
}

// withFormulas returns a version of an input with its formulas. Those that use
// other objects are computed from the versions that the reader sees. A load gets
// only those that it is marked with, so that none can go stale or be served unfiltered.
func (in *inputs) withFormulas(ctx context.Context, name string, s *storage.Snapshot) (mapping.Computed, error) {
	plain := mapping.Computed{Extended: mapping.Extended{Snapshot: s}}
	if s.Version.Object == "" || in.reader != nil && (in.reader.object.keepsPast() || in.job.builder().Needless(ctx, name, in.sql)) {
		return plain, nil
	}
	if c, found := in.computed[s]; found {
		return c, nil
	}
	c, err := in.job.builder().Compute(ctx, name, in.reader.sees(name, func(ctx context.Context, other string) (*storage.Snapshot, error) {
		if strings.EqualFold(other, name) {
			return s, nil
		}
		return in.latest(ctx, other)
	}))
	if err != nil {
		if ctx.Err() != nil || !in.job.builder().Needless(ctx, name, in.sql) {
			return c, fmt.Errorf("%s: %w", name, err)
		}
		c = plain
	}
	if in.reader != nil {
		c = c.For(in.sql)
	}
	in.computed[s] = c
	return c, nil
}

// markFormulas notes what the formulas that the load may use of an input stand on.
func (l *load) markFormulas(ctx context.Context, in *inputs, name string, s *storage.Snapshot) error {
	if l.object.kind == KindAnalyzerTable {
		return nil
	}
	c, err := in.withFormulas(ctx, name, s)
	var digests []string
	for _, origin := range c.Origins {
		digests = append(digests, origin.Digest)
		l.definition.reads = append(l.definition.reads, origin.Reads...)
	}
	if len(digests) > 0 {
		l.definition.Formulas[strings.ToLower(name)] = hash(digests)
	}
	return err
}

// formulasChanged reports whether an input's rows may have other values in the
// formulas that the load uses than when it last read them.
func (l *load) formulasChanged(name string) bool {
	key := strings.ToLower(name)
	_, read := l.saved.Inputs[key]
	return !l.full && read && l.definition.Formulas[key] != l.saved.Formulas[key]
}

// followFormulas makes every row of an input a changed one when its formulas have
// changed, for a reader that merges. What their values were is not kept.
func (in *inputs) followFormulas(i *input) error {
	switch l := in.reader; {
	case !l.formulasChanged(i.object) || l.object.table.Append:
	case i.aspect == removedRows:
		return l.needsFullLoad(errors.New("it reads " + i.name.String() + ", but formulas of that have changed for rows that have not"))
	default:
		i.rows = i.snapshot.All()
	}
	return nil
}
