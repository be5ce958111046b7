package mapping

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lakelift/lakelift/schema"
)

// model is definitions, parsed and tied to each other. It knows nothing of
// columns or rows.
type model struct {
	nodes  []*node
	byName map[string]*node
}

// node is a stored object or an alias.
type node struct {
	*Definition
	schema, object string

	// table has the rows: the node itself, or what an alias stands for. It is nil
	// if that has no definition.
	table *node

	// formulas are the declared ones, and then those that lookups imply.
	formulas []*formula
	filter   *formula

	joins, lookups []*link

	// problems are what is wrong with the definition.
	problems []string
}

// formula is an expression whose values are stored.
type formula struct {
	expression
	node *node
	name string

	// label names it in messages, and declared says that users see it.
	label    string
	declared bool
}

// link is a join, declared or implied by a lookup.
type link struct {
	name       string
	child      *node
	parentName string
	parent     *node // nil if it has no definition
	conditions []condition

	// lookup is the first formula that implies it, or nil for a declared join.
	lookup *formula
}

func (l *link) label() string {
	if l.lookup != nil {
		return l.lookup.label + ": lookup in " + l.parentName
	}
	return fmt.Sprintf("join %q", l.name)
}

// parentTable returns the node that has the parent's rows, or nil.
func (l *link) parentTable() *node {
	if l.parent == nil {
		return nil
	}
	return l.parent.table
}

// Validate returns as [schema.Problems] all that is wrong with the formulas, joins
// and load filters of valid schemas, as far as that can be told without their
// columns: what cannot be read, and formulas that depend on each other.
func Validate(schemas ...schema.Schema) error {
	var all schema.Problems
	for _, n := range newModel(Definitions(schemas)).nodes {
		for _, problem := range n.problems {
			all = append(all, schema.Problem{Where: n.Name, What: problem})
		}
	}
	if len(all) == 0 {
		return nil
	}
	return all
}

func newModel(definitions []Definition) *model {
	m := &model{byName: map[string]*node{}}
	for i, d := range definitions {
		if d.Stored || d.Of != "" {
			n := &node{Definition: &definitions[i]}
			n.schema, n.object, _ = strings.Cut(d.Name, ".")
			m.nodes, m.byName[strings.ToLower(d.Name)] = append(m.nodes, n), n
		}
	}
	for _, n := range m.nodes {
		n.table = m.target(n)
		m.parseJoins(n)
		for _, f := range n.Formulas {
			n.formulas = append(n.formulas, &formula{node: n, name: f.Name, label: fmt.Sprintf("formula %q", f.Name), declared: true})
		}
	}
	for _, n := range m.nodes {
		m.parseFormulas(n)
	}
	m.findCycles()
	return m
}

func (m *model) find(name string) *node { return m.byName[strings.ToLower(name)] }

func (m *model) target(n *node) *node {
	for range m.nodes {
		if n == nil || n.Stored {
			return n
		}
		n = m.find(n.Of)
	}
	return nil
}

func (m *model) parseJoins(n *node) {
	for _, join := range n.Joins {
		l := m.newLink(n, join.Name, join.ParentName(n.schema))
		var err error
		if l.conditions, err = parseConditions(join.On, l); err != nil {
			n.problems = append(n.problems, fmt.Sprintf("%s: %v", l.label(), err))
		}
		n.joins = append(n.joins, l)
	}
}

func (m *model) newLink(child *node, name, parentName string) *link {
	l := &link{name: name, child: child, parentName: parentName, parent: m.find(parentName)}
	if l.parent != nil {
		l.parentName = l.parent.Name
	}
	return l
}

func (m *model) parseFormulas(n *node) {
	parse := func(f *formula, sql string) {
		var err error
		if f.expression, err = m.parseExpression(f, sql); err != nil {
			n.problems = append(n.problems, fmt.Sprintf("%s: %v", f.label, err))
		}
	}
	for i, f := range n.Formulas {
		if strings.HasPrefix(strings.ToLower(f.Name), reservedPrefix) {
			n.problems = append(n.problems, fmt.Sprintf("formula %q: a name cannot start with %s", f.Name, reservedPrefix))
		}
		parse(n.formulas[i], f.SQL)
	}
	if strings.TrimSpace(n.LoadFilter) != "" {
		n.filter = &formula{node: n, name: FilterColumn, label: "load_filter"}
		parse(n.filter, n.LoadFilter)
	}
}

// formula returns the one of a name, or nil. The node may be nil.
func (n *node) formula(name string) *formula {
	if n == nil {
		return nil
	}
	if at := slices.IndexFunc(n.formulas, func(f *formula) bool { return strings.EqualFold(f.name, name) }); at >= 0 {
		return n.formulas[at]
	}
	return nil
}

// mapped reports whether there is anything to build for the node.
func (n *node) mapped() bool { return len(n.formulas)+len(n.joins) > 0 || n.filter != nil }

// siblings returns the formulas of the same row that f uses.
func (f *formula) siblings() (used []*formula) {
	for _, name := range f.names {
		if other := f.node.formula(name); other != nil {
			used = append(used, other)
		}
	}
	return used
}

// beforehand returns the formulas that must be stored before f can be computed:
// those of its parents, and those that its joins are on.
func (f *formula) beforehand() (needed []*formula) {
	for _, r := range f.reaches {
		for _, l := range r.path {
			for _, c := range l.conditions {
				needed = append(needed, l.child.table.formula(c.child), l.parentTable().formula(c.parent))
			}
		}
		needed = append(needed, r.last().parentTable().formula(r.column))
	}
	return slices.DeleteFunc(needed, func(f *formula) bool { return f == nil })
}

// linksOf returns the joins and lookups that formulas go through, also by way of
// other formulas.
func linksOf(formulas ...*formula) (links []*link) {
	seen := map[*formula]bool{}
	for queue := slices.Clone(formulas); len(queue) > 0; queue = queue[1:] {
		if f := queue[0]; !seen[f] {
			seen[f] = true
			queue = append(append(queue, f.siblings()...), f.beforehand()...)
			for _, r := range f.reaches {
				links = append(links, r.path...)
			}
		}
	}
	return links
}

// column describes a formula that is on no cycle.
func (f *formula) column() FormulaColumn {
	return FormulaColumn{Name: f.name, Reads: parentsOf(linksOf(f)), Paths: f.paths(map[*formula][][]Hop{})}
}

// paths returns each chain of joins that the formula's value comes through. The
// formula may be nil.
func (f *formula) paths(known map[*formula][][]Hop) [][]Hop {
	all, found := known[f]
	if found || f == nil {
		return all
	}
	add := func(start []Hop, rests ...[]Hop) {
		for _, rest := range rests {
			path := slices.Concat(start, rest)
			if !slices.ContainsFunc(all, func(other []Hop) bool { return slices.Equal(other, path) }) {
				all = append(all, path)
			}
		}
	}
	for _, sibling := range f.siblings() {
		add(nil, sibling.paths(known)...)
	}
	for _, r := range f.reaches {
		var hops []Hop
		for _, l := range r.path {
			hops = append(hops, Hop{Entry: l.child.Name, Join: l.name})
			for _, c := range l.conditions {
				add(hops[:len(hops)-1], l.child.table.formula(c.child).paths(known)...)
				add(hops, l.parentTable().formula(c.parent).paths(known)...)
			}
		}
		add(nil, hops)
		add(hops, r.last().parentTable().formula(r.column).paths(known)...)
	}
	known[f] = all
	return all
}

// paths returns each chain of joins that the values which the link compares come
// through, from its child. Its formulas must be on no cycle.
func (l *link) paths() (all [][]Hop) {
	known := map[*formula][][]Hop{}
	for _, c := range l.conditions {
		all = append(all, l.child.table.formula(c.child).paths(known)...)
		for _, rest := range l.parentTable().formula(c.parent).paths(known) {
			all = append(all, slices.Concat([]Hop{{Entry: l.child.Name, Join: l.name}}, rest))
		}
	}
	return all
}

// parentsOf returns the names of the links' parents, and of the tables that
// aliases among them stand for, sorted.
func parentsOf(links []*link) (names []string) {
	for _, l := range links {
		if names = append(names, l.parentName); l.parentTable() != nil {
			names = append(names, l.parentTable().Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (m *model) findCycles() {
	var (
		path  []*formula
		done  = map[*formula]bool{}
		visit func(f *formula)
	)
	visit = func(f *formula) {
		if at := slices.Index(path, f); at >= 0 {
			reportCycle(path[at:])
			return
		}
		if !done[f] {
			done[f], path = true, append(path, f)
			for _, needed := range slices.Concat(f.siblings(), f.beforehand()) {
				visit(needed)
			}
			path = path[:len(path)-1]
		}
	}
	for _, n := range m.nodes {
		for _, f := range n.formulas {
			visit(f)
		}
	}
}

func reportCycle(cycle []*formula) {
	var names []string
	for _, f := range cycle {
		if f.declared {
			names = append(names, f.node.Name+"."+f.name)
		}
	}
	first := cycle[max(slices.IndexFunc(cycle, func(f *formula) bool { return f.declared }), 0)]
	problem := fmt.Sprintf("%s depends on itself: %s", first.label, strings.Join(append(names, first.node.Name+"."+first.name), " → "))
	if len(cycle) == 1 {
		problem += "; a formula needs a name that no column has"
	}
	if !slices.Contains(first.node.problems, problem) {
		first.node.problems = append(first.node.problems, problem)
	}
}

// neighbours returns the names of the nodes whose entries the node's refers to.
func (n *node) neighbours() []string {
	return append(parentsOf(slices.Concat(n.joins, n.lookups)), cmp.Or(n.table, n).Name)
}
