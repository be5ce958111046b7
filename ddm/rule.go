package ddm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/ddm/mapping"
	"github.com/lakelift/lakelift/internal/sqltoken"
	"github.com/lakelift/lakelift/storage"
)

// The names under which a filter's query reads the rows that it judges.
const (
	judgedObject = "lakelift judged"
	judgedFile   = "lakelift file"
	judgedRow    = "lakelift row"
)

// errRuleFailed stands for an error of the engine that may quote a hidden row.
var errRuleFailed = errors.New("it could not be applied to the rows; the server's log says why")

// failingRows returns the rows that a filter keeps from the snapshot's caller.
func (s *Snapshot) failingRows(ctx context.Context, v *tableVersion, rule securityRule) (*roaring.Bitmap, error) {
	if s.caller == nil {
		return v.every(), nil
	}
	q := rule.query(s.caller)
	needs, err := s.gen.store.inspect(ctx, q.Schema, q.SQL)
	if err != nil {
		return nil, err
	}
	for _, name := range needs.Variables {
		if _, bound := q.Variables[name]; bound {
			continue
		}
		values, has := s.caller.Attributes[strings.ToLower(name)]
		if !has {
			return v.every(), nil
		}
		if len(values) != 1 {
			return nil, fmt.Errorf("the attribute %s has %d values, so it can be used only as IN (:%[1]s)", name, len(values))
		}
		q.Variables[name] = connector.Value{Text: values[0]}
	}
	judge := func() (*roaring.Bitmap, error) { return s.gen.judge(ctx, v, q, needs.Objects) }
	// What a view depends on is not known here.
	if needs.Volatile || slices.ContainsFunc(needs.Objects, func(o connector.ObjectName) bool { return s.gen.view(o.String()) != nil }) {
		return judge()
	}
	return s.gen.hidden.get(ctx, fmt.Sprintf("%q %q %q %#v", v.entry.Name, q.Schema, q.SQL, q.Variables), judge)
}

// query returns the query for the rows that pass. It binds each value of the
// attributes that are used as IN (:name), and leaves the other variables unbound.
func (r securityRule) query(caller *Caller) connector.Query {
	name, filter := connector.ParseObjectName(r.object), string(r.filter)
	q := connector.Query{Schema: name.Schema, Variables: map[string]connector.Value{}}
	var condition strings.Builder
	done := 0
	for t := sqltoken.Split(filter); len(t) >= 5; t = t[1:] {
		values, has := caller.Attributes[strings.ToLower(t[3].Text)]
		if !has || !t[0].Is("in") || !t[1].Is("(") || !t[2].Is(":") || !t[4].Is(")") {
			continue
		}
		items := []string{"NULL"}
		for i, value := range values {
			variable := fmt.Sprint("lakelift_item_", len(q.Variables))
			q.Variables[variable], items = connector.Value{Text: value}, append(items[:i], " :"+variable)
		}
		condition.WriteString(filter[done:t[2].Start] + strings.Join(items, ","))
		done = t[3].End()
	}
	condition.WriteString(filter[done:])
	quote := sqltoken.QuoteName
	q.SQL = fmt.Sprintf("SELECT %s, %s FROM %s AS %s WHERE (\n%s\n)",
		quote(judgedFile), quote(judgedRow), quote(judgedObject), quote(name.Object), &condition)
	return q
}

// judge runs a filter's query, whose subqueries see all rows.
func (g *generation) judge(ctx context.Context, v *tableVersion, q connector.Query, objects []connector.ObjectName) (*roaring.Bitmap, error) {
	answer, err := g.store.newAnswer()
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	in := g.newInputs(func(ctx context.Context, e *mapping.Entry) (connector.Input, error) {
		other, err := g.version(ctx, e)
		if err != nil {
			return connector.Input{}, err
		}
		return other.Input(ctx, g.store.options.Engine, answer.dir, other.Snapshot.All()...)
	})
	judged, err := in.rows(ctx, v.entry)
	if err != nil {
		return nil, err
	}
	judged.Name, judged.FileColumn, judged.RowColumn = connector.ObjectName{Schema: q.Schema, Object: judgedObject}, judgedFile, judgedRow
	in.put(judged)
	if err := in.add(ctx, objects...); err != nil {
		return nil, err
	}
	q.Inputs = in.all
	if err := g.store.run(ctx, q, answer); err != nil {
		return nil, g.store.withoutValues(ctx, q, err)
	}
	passing, err := answer.rowNumbers(ctx, v.Snapshot)
	if err != nil {
		return nil, err
	}
	passing.FlipInt(0, v.total())
	passing.RunOptimize()
	return passing, nil
}

// withoutValues returns an error about a filter that a caller may read.
func (s *Store) withoutValues(ctx context.Context, q connector.Query, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// Compiling reads no row.
	if _, err := s.options.Engine.Describe(ctx, q); err != nil {
		return err
	}
	s.options.Logger.ErrorContext(ctx, "security filter failed", "error", err)
	return errRuleFailed
}

// rowNumbers reads an answer whose rows are the index of one of a snapshot's
// files and a place in it.
func (a *Answer) rowNumbers(ctx context.Context, s *storage.Snapshot) (*roaring.Bitmap, error) {
	places := make([]roaring.Bitmap, len(s.Files))
	for rec, err := range a.Batches() {
		if err != nil {
			return nil, err
		}
		found := rec.Column(1).(*array.Int64).Int64Values()
		for i, file := range rec.Column(0).(*array.Int64).Int64Values() {
			places[file].Add(uint32(found[i]))
		}
	}
	rows, first := roaring.New(), int64(0)
	for i, file := range s.Files {
		positions, err := s.Positions(ctx, file, &places[i])
		if err != nil {
			return nil, err
		}
		rows.Or(roaring.AddOffset64(positions, first))
		first += file.Rows
	}
	return rows, nil
}
