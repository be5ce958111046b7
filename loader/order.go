package loader

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lakelift/lakelift/internal/fold"
)

// order sorts the job's loads so that each comes after those it reads.
func (j *job) order(ctx context.Context) error {
	if j.plan.Engine == nil {
		if err := j.checkEngine(ctx); err != nil {
			return err
		}
	}
	if err := j.checkParents(ctx); err != nil {
		return err
	}
	byName, parsed := map[string]*load{}, false
	for _, l := range j.loads {
		byName[strings.ToLower(l.object.name)] = l
		if l.object.stored() && j.objects.find(l.badRecordsName()) == nil {
			byName[strings.ToLower(l.badRecordsName())] = l
		}
		// A broken script fails its own object, when its turn comes.
		l.err = l.findInputs(ctx)
		parsed = parsed || l.err == nil && l.object.mv.SQL != "" && l.cluster() == nil
	}
	if !parsed { // A script that was parsed shows that the engine works.
		if err := j.checkEngine(ctx); err != nil {
			return err
		}
	}
	for _, l := range j.loads {
		inputs := l.likelyInputs(ctx)
		names, err := l.findParents(ctx, inputs)
		if err != nil {
			return err
		}
		for _, input := range inputs {
			names = append(names, input.object)
		}
		for _, name := range names {
			if other := byName[strings.ToLower(name)]; other != nil && other != l && !slices.Contains(l.after, other) {
				l.after = append(l.after, other)
			}
		}
	}
	j.units = unitsOf(j.loads)
	j.loads = slices.Concat(j.units...)
	return nil
}

// likelyInputs leaves out the incremental script's when it will not run, since
// two MVs may read each other only once both are loaded.
func (l *load) likelyInputs(ctx context.Context) []reference {
	if l.incrementalScript.sql == "" || l.askedForFull() {
		return l.fullScript.inputs
	}
	if _, err := l.job.plan.Lake.Latest(ctx, l.object.name); err != nil {
		return l.fullScript.inputs
	}
	return slices.Concat(l.fullScript.inputs, l.incrementalScript.inputs)
}

// unit is an object and the tables of its past, which are committed together.
type unit = []*load

// unitsOf returns the loads in units, sorted by group, then by dependency, then
// as the plan has them. It breaks each cycle by the alphabet.
func unitsOf(loads []*load) []unit {
	s := sorter{members: map[string]unit{}, visits: map[string]*visit{}}
	for _, l := range loads {
		s.members[l.object.owner()] = append(s.members[l.object.owner()], l)
	}
	for _, l := range loads {
		s.visit(l.object.owner())
	}
	for _, u := range s.sorted {
		// An input lifts its readers into its own group, so that none reads old rows.
		group := u[0].object.table.Group
		if u[0].object.kind == KindSQLTable {
			group = math.MaxInt
		}
		for _, input := range u[0].after {
			group = max(group, input.group)
		}
		for _, l := range u {
			l.group = group
		}
	}
	slices.SortStableFunc(s.sorted, func(a, b unit) int { return cmp.Compare(a[0].group, b[0].group) })
	return s.sorted
}

// sorter is Tarjan's search for cycles, which finds them with their inputs first.
type sorter struct {
	members map[string]unit
	visits  map[string]*visit
	stack   []string
	sorted  []unit
}

type visit struct {
	number, lowest int
	open           bool
}

func (s *sorter) visit(name string) *visit {
	if v := s.visits[name]; v != nil {
		return v
	}
	v := &visit{number: len(s.visits), lowest: len(s.visits), open: true}
	s.visits[name] = v
	start := len(s.stack)
	s.stack = append(s.stack, name)
	for _, input := range s.members[name][0].after {
		if other := s.visit(input.object.owner()); other.open {
			v.lowest = min(v.lowest, other.lowest)
		}
	}
	if v.lowest == v.number {
		s.close(slices.Clone(s.stack[start:]))
		s.stack = s.stack[:start]
	}
	return v
}

// close adds the units of a cycle, or a single one. Each waits for those before
// it in the alphabet, and reads the last version of the others.
func (s *sorter) close(names []string) {
	slices.SortFunc(names, fold.Compare)
	for i, name := range names {
		s.visits[name].open = false
		first := s.members[name][0]
		first.after = slices.DeleteFunc(first.after, func(l *load) bool { return slices.Contains(names[i:], l.object.owner()) })
		for _, earlier := range names[:i] {
			first.after = append(first.after, s.members[earlier][0])
		}
		if first.inCycle = len(names) > 1; first.inCycle {
			first.track.note(fmt.Sprintf("%s read each other, so they load in that order, each from the others' last version", strings.Join(names, ", ")))
		}
		s.sorted = append(s.sorted, s.members[name])
	}
}
