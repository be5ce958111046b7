package ddm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lakelift/lakelift/ddm/mapping"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/schema"
)

// ErrNeedsFilter says that an object is made from rows that a security filter
// guards, and has no filter of its own to say who may see it.
var ErrNeedsFilter = errors.New("not served")

// Caller is whoever asks. The host vouches for it.
type Caller struct {
	// Name is :user in a security filter.
	Name string

	// Attributes are a filter's other variables, by their names in any letter
	// case. One that has several values, or none, can be used only as IN (:name).
	Attributes map[string][]string
}

// clone returns a copy in which all the variables are attributes, in lower case.
func (c *Caller) clone() *Caller {
	if c == nil {
		return nil
	}
	own := &Caller{Name: c.Name, Attributes: map[string][]string{}}
	for name, values := range c.Attributes {
		name = strings.ToLower(name)
		own.Attributes[name] = append(own.Attributes[name], values...)
	}
	if delete(own.Attributes, schema.CallerName); c.Name != "" {
		own.Attributes[schema.CallerName] = []string{c.Name}
	}
	return own
}

// securityRule is a filter, and the object or alias that declares it.
type securityRule struct {
	object string
	filter schema.SecurityFilter
}

// rules returns the filters that a name's rows must all pass: its own and those
// of what it is an alias or the past of. The plan and the lake both count, since
// either may be the older.
func (g *generation) rules(name string) (rules []securityRule) {
	names := []string{strings.ToLower(name)}
	also := func(name string) {
		if name = strings.ToLower(name); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if e := g.manifest.Entry(name); e != nil {
		also(e.Table)
	}
	for done := 0; done != len(names); done++ { // names grows
		for _, d := range g.definitions(names[done]) {
			if rule := (securityRule{names[done], d.SecurityFilter}); rule.filter != "" && !slices.Contains(rules, rule) {
				rules = append(rules, rule)
			}
			also(d.Of)
			also(d.PastOf)
		}
	}
	return rules
}

// filteredSource returns an object that a name's stored rows come from, which may
// be itself, and that has a filter. One that is gone may have had one, and counts
// too. If there is none, it returns "".
func (g *generation) filteredSource(name string, seen map[string]bool) string {
	if seen[strings.ToLower(name)] {
		return ""
	}
	seen[strings.ToLower(name)] = true
	if rules := g.rules(name); len(rules) > 0 {
		return rules[0].object
	}
	if len(g.definitions(name)) == 0 {
		if owner, ok := strings.CutSuffix(strings.ToLower(name), schema.BadRecordsSuffix); ok {
			return g.filteredSource(owner, seen)
		}
		return name
	}
	e, err := g.entry(name)
	if err != nil {
		return ""
	}
	return g.filteredAmong(g.tableOf(e).Inputs, seen)
}

func (g *generation) filteredAmong(names []string, seen map[string]bool) string {
	for _, name := range names {
		if source := g.filteredSource(name, seen); source != "" {
			return source
		}
	}
	return ""
}

// servedEntry returns an entry, unless it needs a filter that it lacks.
func (g *generation) servedEntry(name string) (*mapping.Entry, error) {
	e, err := g.entry(name)
	if err != nil || len(g.rules(e.Table)) > 0 {
		return e, err
	}
	source := g.filteredAmong(g.tableOf(e).Inputs, map[string]bool{})
	if source == "" {
		return e, nil
	}
	reason := "has a security filter"
	if len(g.definitions(source)) == 0 {
		reason = "is gone, and may have had a security filter"
	}
	return nil, fmt.Errorf("%s is %w: it is computed from %s, which %s; give %s a security_filter of its own",
		e.Name, ErrNeedsFilter, source, reason, e.Table)
}

// sight is what a caller may not see of an entry, as rows of its files. Every
// way of reading starts from it, so they all agree.
type sight struct {
	hidden *roaring.Bitmap

	// blanked holds, by the index of a formula's column, the rows in which it is
	// NULL because it tells of a hidden parent.
	blanked map[int]*roaring.Bitmap
}

func (s *Snapshot) sight(ctx context.Context, e *mapping.Entry) (sight, error) {
	if s.unfiltered {
		return sight{hidden: roaring.New()}, nil
	}
	if _, err := s.gen.servedEntry(e.Name); err != nil {
		return sight{}, err
	}
	v, err := s.gen.version(ctx, e)
	if err != nil {
		return sight{}, err
	}
	hidden, err := s.hiddenRows(ctx, e)
	if err != nil {
		return sight{}, err
	}
	blanked := map[int]*roaring.Bitmap{}
	for _, f := range v.entry.Formulas {
		rows, err := s.blankedRows(ctx, v, f)
		if err != nil {
			return sight{}, err
		}
		if !rows.IsEmpty() {
			blanked[laketype.Index(v.columns, f.Name)] = rows
		}
	}
	return sight{hidden, blanked}, nil
}

// hiddenRows returns the rows that fail one of an entry's filters, or all rows
// if it needs a filter.
func (s *Snapshot) hiddenRows(ctx context.Context, e *mapping.Entry) (*roaring.Bitmap, error) {
	return s.hidden.get(ctx, e.Name, func() (*roaring.Bitmap, error) {
		v, err := s.gen.version(ctx, e)
		if err != nil {
			return nil, err
		}
		if _, err := s.gen.servedEntry(e.Name); errors.Is(err, ErrNeedsFilter) {
			return v.every(), nil
		}
		hidden := roaring.New()
		for _, rule := range s.gen.rules(e.Name) {
			failing, err := s.failingRows(ctx, v, rule)
			if err != nil {
				return nil, fmt.Errorf("%s: security filter: %w", rule.object, err)
			}
			if !hidden.IsEmpty() {
				failing = roaring.Or(hidden, failing)
			}
			hidden = failing
		}
		return hidden, nil
	})
}

func (s *Snapshot) blankedRows(ctx context.Context, v *tableVersion, f mapping.FormulaColumn) (*roaring.Bitmap, error) {
	if s.gen.filteredAmong(f.Reads, map[string]bool{}) == "" {
		return roaring.New(), nil
	}
	if len(f.Paths) == 0 {
		return v.every(), nil
	}
	blanked, err := s.reachingAnyHidden(ctx, f.Paths)
	if err != nil {
		return nil, fmt.Errorf("%s: formula %q: %w", v.entry.Name, f.Name, err)
	}
	return blanked, nil
}

func (s *Snapshot) reachingAnyHidden(ctx context.Context, paths [][]mapping.Hop) (*roaring.Bitmap, error) {
	all := roaring.New()
	for _, path := range paths {
		rows, err := s.reachingHidden(ctx, path)
		if err != nil {
			return nil, err
		}
		all.Or(rows)
	}
	return all, nil
}

// reachingHidden returns the rows from which a path passes through a hidden row.
// Where some are hidden, a row with no parent counts too: otherwise a formula
// would tell the caller which rows have a hidden one.
func (s *Snapshot) reachingHidden(ctx context.Context, path []mapping.Hop) (*roaring.Bitmap, error) {
	if len(path) == 0 {
		return roaring.New(), nil
	}
	return s.hidden.get(ctx, fmt.Sprintf("%q", path), func() (*roaring.Bitmap, error) {
		parent, parents, err := s.hop(ctx, path[0])
		if err != nil {
			return nil, err
		}
		hidden, err := s.hiddenRows(ctx, parent)
		if err != nil {
			return nil, err
		}
		further, err := s.reachingHidden(ctx, path[1:])
		if err != nil {
			return nil, err
		}
		children := roaring.New()
		if avoided := denseRows(roaring.Or(hidden, further)); avoided != nil {
			for child, row := range parents {
				if row == mapping.NoParent || avoided.has(row) {
					children.Add(uint32(child))
				}
			}
		}
		return children, nil
	})
}

// hop returns the parent of a join or a lookup, and its map.
func (s *Snapshot) hop(ctx context.Context, hop mapping.Hop) (*mapping.Entry, []int32, error) {
	child, err := s.gen.entry(hop.Entry)
	if err != nil {
		return nil, nil, err
	}
	join, ok := findJoinMap(slices.Concat(child.Joins, child.Lookups), hop.Join)
	if !ok {
		return nil, nil, fmt.Errorf("%s has no join %q", child.Name, hop.Join)
	}
	parent, err := s.gen.entry(join.Parent)
	if err != nil {
		return nil, nil, err
	}
	rows, err := s.resident(ctx, child)
	if err != nil {
		return nil, nil, err
	}
	parents, err := rows.joinMap(ctx, s.gen.set, join)
	return parent, parents, err
}

// rowBits is a set of rows that is quick to test. It is nil if empty.
type rowBits []uint64

func denseRows(rows *roaring.Bitmap) rowBits {
	if rows == nil || rows.IsEmpty() {
		return nil
	}
	return rows.ToDense()
}

func (b rowBits) has(row int32) bool {
	word := uint(uint32(row) / 64)
	return word < uint(len(b)) && b[word]>>(uint32(row)%64)&1 != 0
}
