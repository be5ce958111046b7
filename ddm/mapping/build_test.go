package mapping_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/ddm/mapping"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// site is a plan, and the source of its tables.
type site struct {
	loader.LoadPlan
	*loadertest.Source
	t *testing.T
}

// newSite has the tables in schema sales.
func newSite(t *testing.T, tables ...schema.Table) *site {
	t.Helper()
	t.Parallel()
	s := &site{t: t, Source: loadertest.NewSource()}
	s.Lake, s.Sources = loadertest.NewLake(t), map[string]connector.Source{"site": s.Source}
	s.Schemas = []schema.Schema{{Name: "sales", Tables: tables}}
	return s
}

// sourced returns an incremental table with a key, if one is given.
func sourced(name string, key ...string) schema.Table {
	return schema.Table{Name: name, Key: key, Append: len(key) == 0, Datasets: []schema.Dataset{{Source: "site", Table: name, Incremental: true}}}
}

// joinedBy adds joins, each written as "name parent: condition".
func joinedBy(t schema.Table, joins ...string) schema.Table {
	for _, join := range joins {
		names, on, _ := strings.Cut(join, ": ")
		name, parent, _ := strings.Cut(names, " ")
		t.Joins = append(t.Joins, schema.Join{Name: name, Parent: parent, On: on})
	}
	return t
}

func (s *site) load() *loader.Report {
	s.t.Helper()
	return loadertest.Run(s.t, s.LoadPlan)
}

// fails runs the plan, whose error must hold each of the texts.
func (s *site) fails(texts ...string) *loader.Report {
	s.t.Helper()
	report, err := loader.Run(s.t.Context(), s.LoadPlan)
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			s.t.Errorf("the error is %v, want one with %q", err, text)
		}
	}
	return report
}

// newestSet is the lake's, read without a Store.
type newestSet struct {
	*mapping.Manifest
	t    testing.TB
	lake *storage.Lake
	set  *storage.DDMSet
}

func withNewestSet(t testing.TB, lake *storage.Lake, use func(newestSet)) {
	t.Helper()
	set, err := lake.OpenDDM(context.Background())
	orFatal(t, err)
	defer set.Close()
	m, err := mapping.ParseManifest(set.Manifest)
	orFatal(t, err)
	use(newestSet{m, t, lake, set})
}

func orFatal(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// values returns a column of an entry, by row number.
func (n newestSet) values(name, column string) (values []string) {
	n.t.Helper()
	if n.Entry(name) == nil {
		n.t.Fatalf("the set has no %s", name)
	}
	e := n.Entry(n.Entry(name).Table)
	snapshot, err := n.lake.SnapshotAt(context.Background(), e.Name, e.Version)
	orFatal(n.t, err)
	defer snapshot.Close()
	x, err := e.Extend(n.set, snapshot)
	if column == mapping.FilterColumn {
		x, err = e.Filter.Extend(n.set, snapshot)
	}
	orFatal(n.t, err)
	fields, found := x.Schema().FieldsByName(column)
	if !found {
		n.t.Fatalf("%s has no column %s", name, column)
	}
	for rows, err := range x.Read(context.Background(), arrow.NewSchema(fields, nil), snapshot.All()...) {
		orFatal(n.t, err)
		for i := range int(rows.NumRows()) {
			values = append(values, literal.Format(rows.Column(0), i))
		}
	}
	return values
}

// parents reads a join map with Arrow's own reader, and checks its offset.
func (n newestSet) parents(m mapping.JoinMap) []int32 {
	n.t.Helper()
	r, err := n.set.Open(context.Background(), m.File)
	orFatal(n.t, err)
	defer r.Close()
	file, err := ipc.NewFileReader(io.NewSectionReader(r, 0, r.Size()))
	orFatal(n.t, err)
	rows, err := file.RecordAt(0)
	orFatal(n.t, err)
	parents := rows.Column(0).(*array.Int32).Int32Values()
	mapped := make([]int32, len(parents))
	_, err = r.ReadAt(arrow.Int32Traits.CastToBytes(mapped), m.Offset)
	if err != nil || m.Offset%8 != 0 || !slices.Equal(mapped, parents) {
		n.t.Fatalf("at offset %d the map has %v (%v), but Arrow reads %v", m.Offset, mapped, err, parents)
	}
	return parents
}

// rows returns the sorted rows of an entry. A column may be a parent's, as join.column.
func (n newestSet) rows(name, header string) (lines []string) {
	n.t.Helper()
	for i, column := range strings.Split(header, ",") {
		for row, value := range n.reached(name, column) {
			if i == 0 {
				lines = append(lines, value)
			} else {
				lines[row] += "," + value
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func (n newestSet) reached(name, column string) (values []string) {
	n.t.Helper()
	join, rest, through := strings.Cut(column, ".")
	if !through {
		return n.values(name, column)
	}
	at := slices.IndexFunc(n.Entry(name).Joins, func(m mapping.JoinMap) bool { return m.Name == join })
	if at < 0 {
		n.t.Fatalf("%s has no join %s", name, join)
	}
	m := n.Entry(name).Joins[at]
	theirs := append([]string{"NULL"}, n.reached(m.Parent, rest)...)
	for _, parent := range n.parents(m) {
		values = append(values, theirs[parent+1])
	}
	return values
}

// serves checks the rows that the newest set has for an object.
func (s *site) serves(name, header string, want ...string) {
	s.t.Helper()
	withNewestSet(s.t, s.Lake, func(n newestSet) {
		s.t.Helper()
		if got := n.rows(name, header); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			s.t.Errorf("%s (%s) has\n\t%s\nwant\n\t%s", name, header, strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
		}
	})
}

// counted spells the counts of an object's joins.
func counted(report *loader.Report, name string) string {
	var joins []string
	for _, j := range report.Object(name).Mapping.Joins {
		joins = append(joins, fmt.Sprintf("%s: %d rows, %d orphans, %d ambiguous", j.Name, j.Rows, j.Orphans, j.Ambiguous))
	}
	return strings.Join(joins, "; ")
}

func mustEqual[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
