package mapping

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/delta"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/sqltoken"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// layerOf names a layer. Stage 0 holds the formulas that depend on their row
// alone, so a file's are computed once. Each later stage needs only earlier ones,
// of its own table and of others, so tables may use each other's formulas.
type layerOf struct {
	node  *node
	stage int
}

// stages returns a node's formulas by stage, but for those that have to wait.
func (b *build) stages(ctx context.Context, n *node) (stages [][]*formula, err error) {
	for _, f := range n.formulas {
		r, err := b.recipe(ctx, f)
		if b.waits(n, f.label, err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		for len(stages) <= r.stage {
			stages = append(stages, nil)
		}
		stages[r.stage] = append(stages[r.stage], f)
	}
	return stages, nil
}

// layer returns the one that holds a node's formulas up to a stage, or nil if there are none.
func (b *build) layer(ctx context.Context, n *node, stage int) (*Layer, error) {
	if stage < 0 {
		return nil, nil //nolint:nilnil // no formulas
	}
	return b.layers.once(layerOf{n, stage}, func() (*Layer, error) {
		stages, err := b.stages(ctx, n)
		if err != nil {
			return nil, err
		}
		below, err := b.layer(ctx, n, stage-1)
		if err != nil || stage >= len(stages) || len(stages[stage]) == 0 {
			return below, err
		}
		work := &layerBuild{build: b, node: n, formulas: stages[stage], keepsBelow: true}
		if work.below, err = b.extended(ctx, n, stage-1); err != nil {
			return nil, err
		}
		if below == nil {
			return work.run(ctx, "")
		}
		return work.run(ctx, below.Digest)
	})
}

// extended returns a stored node with its formulas up to a stage, hidden ones too.
func (b *build) extended(ctx context.Context, n *node, stage int) (Extended, error) {
	s, err := b.snapshot(ctx, n)
	if err != nil {
		return Extended{}, err
	}
	l, err := b.layer(ctx, n, stage)
	if err != nil || l == nil {
		return Extended{Snapshot: s}, err
	}
	if b.describing {
		return l.Extend(nil, s)
	}
	set, err := b.pin(ctx, false)
	if err != nil {
		return Extended{}, err
	}
	return l.Extend(set, s)
}

// having returns a stored node with as few formulas as give it the columns.
func (b *build) having(ctx context.Context, n *node, columns []string) (Extended, error) {
	stage := -1
	for _, name := range columns {
		if f := n.formula(name); f != nil {
			r, err := b.recipe(ctx, f)
			if err != nil {
				return Extended{}, err
			}
			stage = max(stage, r.stage)
		}
	}
	return b.extended(ctx, n, stage)
}

// filterLayer returns nil for a node that holds all its rows in memory, or none.
func (b *build) filterLayer(ctx context.Context, n *node) (l *Layer, err error) {
	if n.filter == nil || n.PerformanceOptimized == schema.Off {
		return nil, nil //nolint:nilnil // no filter
	}
	if _, err = b.recipe(ctx, n.filter); b.waits(n, n.filter.label, err) {
		return nil, nil //nolint:nilnil // no filter yet
	}
	if err != nil {
		return nil, err
	}
	work := &layerBuild{build: b, node: n, formulas: []*formula{n.filter}}
	if work.below, err = b.having(ctx, n, n.filter.names); err != nil {
		return nil, err
	}
	return work.run(ctx, "")
}

// layerBuild is the computing of one layer.
type layerBuild struct {
	*build
	node     *node
	formulas []*formula

	// below has the formulas of earlier stages, which the layer repeats if keepsBelow.
	below      Extended
	keepsBelow bool

	// levels holds the formulas by depth, and fetches what they need from parents.
	levels  [][]*formula
	fetches []*fetch
}

func (w *layerBuild) run(ctx context.Context, belowDigest string) (_ *Layer, err error) {
	digests := []string{belowDigest}
	for _, f := range w.formulas {
		r, err := w.recipe(ctx, f)
		if err != nil {
			return nil, err
		}
		for len(w.levels) <= r.depth {
			w.levels = append(w.levels, nil)
		}
		w.levels[r.depth], digests = append(w.levels[r.depth], f), append(digests, r.digest)
		if err := w.checkNames(f); err != nil {
			return nil, fmt.Errorf("%s: %w", f.label, err)
		}
	}
	if err := w.planFetches(ctx); err != nil {
		return nil, err
	}
	l := &Layer{Digest: digestOf(digests...), Files: map[string]string{}}
	if l.Columns, err = w.columns(ctx, l.Digest); err != nil || w.describing {
		return l, err
	}
	return l, w.fill(ctx, l)
}

func (w *layerBuild) checkNames(f *formula) error {
	own := w.below.Snapshot.Schema()
	if laketype.Index(own, f.name) >= 0 {
		return errors.New("the table has a column of that name; rename the formula")
	}
	for _, r := range f.reaches {
		if at := laketype.Index(own, r.path[0].name); at >= 0 && own.Field(at).Type.ID() == arrow.STRUCT {
			return fmt.Errorf("%s.%s could be in the column or in the join of that name; rename the join", r.path[0].name, r.column)
		}
	}
	return nil
}

// columns returns the layer's, as a Delta schema.
func (w *layerBuild) columns(ctx context.Context, digest string) (string, error) {
	if e := w.old.Entry(w.node.Name); e != nil && !w.options.Rebuild {
		for _, l := range e.allLayers() {
			if l.Digest == digest {
				return l.Columns, nil
			}
		}
	}
	columns, err := w.describe(ctx, w.levels)
	if err != nil {
		return "", w.blame(ctx, err, func(levels [][]*formula) error {
			_, err := w.describe(ctx, levels)
			return err
		})
	}
	if dt := columns.Field(0).Type; !w.keepsBelow && dt.ID() != arrow.BOOL {
		return "", fmt.Errorf("load_filter: it must be a condition, but its type is %s", laketype.Name(dt))
	}
	return delta.MarshalSchema(columns)
}

// notOneRow matches what DuckDB says of an aggregate, a window or unnest in a WHERE clause.
var notOneRow = regexp.MustCompile(`WHERE clause cannot contain|in the GROUP BY clause|UNNEST not supported here`)

func (w *layerBuild) describe(ctx context.Context, levels [][]*formula) (*arrow.Schema, error) {
	q, err := w.query(levels, connector.Input{Columns: w.below.Snapshot.Schema()})
	if err != nil {
		return nil, err
	}
	// No engine takes an aggregate, a window or a function that yields rows here.
	var tests []string
	for _, f := range slices.Concat(levels...) {
		tests = append(tests, "("+f.sql+") IS NULL")
	}
	q.SQL += " WHERE " + strings.Join(tests, " OR ")
	shape, err := w.options.Engine.Describe(ctx, q)
	switch {
	case err != nil && notOneRow.MatchString(err.Error()):
		return nil, errors.New("it must yield one value from one row; for aggregates, windows and unnest write an MV")
	case err != nil:
		return nil, err
	}
	return shape.Columns, nil
}

// blame finds the first formula with which an attempt fails, and returns its error.
func (w *layerBuild) blame(ctx context.Context, whole error, attempt func(levels [][]*formula) error) error {
	all := slices.Concat(w.levels...)
	if ctx.Err() != nil || errors.Is(whole, ErrNeedsEngine) {
		return whole
	}
	good, bad := 0, len(all)
	for good+1 < bad {
		half := (good + bad) / 2
		if err := attempt(firstOf(w.levels, half)); err != nil {
			bad, whole = half, err
		} else {
			good = half
		}
	}
	return fmt.Errorf("%s: %w", all[bad-1].label, whole)
}

func firstOf(levels [][]*formula, n int) (first [][]*formula) {
	for _, level := range levels {
		first = append(first, level[:min(len(level), n)])
		n -= len(first[len(first)-1])
	}
	return first
}

// query computes some of the layer's formulas over rows.
func (w *layerBuild) query(levels [][]*formula, rows connector.Input) (q connector.Query, err error) {
	if w.options.Engine == nil {
		return q, ErrNeedsEngine
	}
	rows.Name, rows.Formulas = connector.ObjectName{Schema: w.node.schema, Object: reservedPrefix + "rows"}, w.sideColumns()
	q = connector.Query{Schema: w.node.schema, Inputs: []connector.Input{rows}}
	var names []string
	if w.keepsBelow && w.below.Formulas != nil {
		for _, field := range w.below.Formulas.Fields() {
			names = append(names, sqltoken.QuoteName(field.Name))
		}
	}
	from := rows.Name.Object
	for _, level := range levels {
		if len(level) > 0 {
			from = "(SELECT *, " + selectList(level) + "\nFROM " + from + ") AS " + rows.Name.Object
		}
		for _, f := range level {
			names = append(names, sqltoken.QuoteName(f.name))
		}
	}
	q.SQL = "SELECT " + strings.Join(names, ", ") + " FROM " + from
	q.Variables, err = w.variables()
	return q, err
}

// selectList gives each formula a line, which is what an engine's message quotes.
func selectList(formulas []*formula) string {
	items := make([]string, len(formulas))
	for i, f := range formulas {
		if items[i] = "\n(" + f.sql + ") AS " + sqltoken.QuoteName(f.name); f == f.node.filter {
			items[i] = "\ncoalesce((" + f.sql + "), false) AS " + FilterColumn
		}
	}
	return strings.Join(items, ",")
}

// variables returns the job's, if they are those that the formulas were declared with.
func (w *layerBuild) variables() (map[string]connector.Value, error) {
	values := map[string]connector.Value{}
	for _, f := range w.formulas {
		for _, name := range f.variables {
			if declared := w.node.Variables[name]; declared != "" {
				value := w.options.Variables[name]
				if digestOf(name, value) != declared {
					return nil, fmt.Errorf("it needs :%s as the plan has it that declares %s; run that plan, or give this one the variable", name, w.node.Name)
				}
				values[name] = connector.Value{Text: value}
			}
		}
	}
	return values, nil
}

// sideColumns returns those that the engine gets beside the table's own, or nil.
func (w *layerBuild) sideColumns() *arrow.Schema {
	var fields []arrow.Field
	if w.below.Formulas != nil {
		fields = w.below.Formulas.Fields()
	}
	for _, f := range w.fetches {
		fields = append(fields, f.as...)
	}
	if len(fields) == 0 {
		return nil
	}
	return arrow.NewSchema(fields, nil)
}

// fill gives the layer a file for each of the table's: an old one where it can.
func (w *layerBuild) fill(ctx context.Context, l *Layer) error {
	set, err := w.pin(ctx, false)
	if err != nil {
		return err
	}
	var missing []storage.File
	w.withShelf(func(s shelf) {
		for _, file := range w.below.Snapshot.Files {
			key := formulaKey(s.layers[l.Digest], file)
			if name, found := s.layers[l.Digest][key]; found {
				l.Files[key] = name
			} else {
				missing = append(missing, file)
			}
		}
	})
	for len(missing) > 0 {
		n := runLength(missing)
		if err := w.evaluate(ctx, set, l, missing[:n]); err != nil {
			return err
		}
		w.withShelf(func(s shelf) { s.addLayer(*l) })
		missing = missing[n:]
	}
	return nil
}
