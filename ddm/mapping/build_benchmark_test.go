//go:build cgo

package mapping_test

import (
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/lakelift/lakelift/connector/duckdb"
	"github.com/lakelift/lakelift/ddm/mapping"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
)

// BenchmarkPostLoad rebuilds what two million children need of 200,000 parents.
func BenchmarkPostLoad(b *testing.B) {
	const children = 2_000_000
	plan := loader.LoadPlan{Lake: loadertest.NewLake(b), Engine: duckdb.New(), Schemas: []schema.Schema{{Name: "sales", MVs: []schema.MV{
		{Name: "children", SQL: "SELECT range AS id, range * 7919 % 200000 AS ref, range % 1000 AS g FROM range(2000000)"},
		{Name: "parents", Key: []string{"id"}, SQL: "SELECT range AS id, range % 1000 AS g, range + 999 AS last, 'n' || range AS name FROM range(200000)"},
	}}}}
	loadertest.Run(b, plan)
	for name, table := range map[string]schema.Table{
		"key join":       joinedBy(schema.Table{}, "parents: ref = id"),
		"range join":     joinedBy(schema.Table{}, "parents: g = g AND ref BETWEEN id AND last"),
		"formula":        computing(schema.Table{}, "padded: lpad(id::varchar, 10, '0')"),
		"parent formula": computing(schema.Table{}, "name: lookup(parents.name, id, ref)"),
	} {
		b.Run(name, func(b *testing.B) {
			mv := &plan.Schemas[0].MVs[0]
			mv.Joins, mv.Formulas = table.Joins, table.Formulas
			for b.Loop() {
				builder := mapping.NewBuilder(mapping.Options{
					Lake: plan.Lake, Engine: plan.Engine, Schemas: plan.Schemas, Started: time.Now(), Rebuild: true, Workers: runtime.GOMAXPROCS(0),
				})
				outcomes, err := builder.Publish(b.Context(), []string{"sales.children"}, nil)
				orFatal(b, errors.Join(err, builder.Close()))
				orFatal(b, outcomes[0].Err)
			}
			b.ReportMetric(float64(b.N)*children/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
