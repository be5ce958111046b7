package planfile_test

import (
	"strings"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/ddm/mapping"
	"github.com/lakelift/lakelift/loader/planfile"
	"github.com/lakelift/lakelift/schema"
)

func TestDiscoveryProposesJoinsFromForeignKeys(t *testing.T) {
	table := func(name string, keys ...connector.ForeignKey) connector.DiscoveredTable {
		return connector.DiscoveredTable{
			Table: schema.Table{Name: name, Datasets: []schema.Dataset{{Table: name}}}, ForeignKeys: keys,
			Columns: []schema.Column{{Name: "id", Type: schema.Long}, {Name: "flag", Type: schema.Boolean}},
		}
	}
	refers := func(columns, parent, parentColumns string) connector.ForeignKey {
		return connector.ForeignKey{Columns: strings.Split(columns, ","), Parent: parent, ParentColumns: strings.Split(parentColumns, ",")}
	}
	var text strings.Builder
	_, err := planfile.WriteDiscovery(&text, "db://db/shop", connector.Discovery{Name: "shop", Tables: []connector.DiscoveredTable{
		table("film", refers("language_id", "language", "id"), refers("OriginalId", "language", "id"), refers("sequel_of", "film", "id"),
			refers(`a "b" ${c},true`, "shelf", "row,in"), refers("flag", "shelf", "id"), refers("id", "elsewhere", "id")),
		table("language"), table("shelf"),
	}})
	equal(t, err, nil)
	plan, err := newReader().Parse("plan.yaml", []byte(text.String()))
	equal(t, err, nil)
	equal(t, plan.Schemas[0].Tables[0].Joins, []schema.Join{
		{Name: "language", Parent: "language", On: "language_id = id"},
		{Name: "Original", Parent: "language", On: "OriginalId = id"},
		{Name: "sequel_of", Parent: "film", On: "sequel_of = id"},
		{Name: "shelf", Parent: "shelf", On: `"a ""b"" ${c}" = row AND "true" = "in"`},
	})
	equal(t, mapping.Validate(plan.Schemas...), nil)
	equal(t, strings.Count(text.String(), " refers to "), 2)
}

func TestFormulasJoinsAndFiltersInAPlanFile(t *testing.T) {
	plan, err := newReader().Parse("plan.yaml", []byte(`
lake: ./lake
schemas:
  sales:
    mvs:
      returns:
        sql: SELECT 1 AS batch
        formulas: {batch10: "lpad(batch::varchar, 10, '0')"}
        joins:
          batches: batch10 = number
          rate: {parent: fx.rates, on: day >= effective}
        load_filter: batch > 0
        performance_optimized: false
`))
	equal(t, err, nil)
	equal(t, plan.Schemas[0].MVs, []schema.MV{{
		Name: "returns", SQL: "SELECT 1 AS batch",
		Formulas:   []schema.Formula{{Name: "batch10", SQL: "lpad(batch::varchar, 10, '0')"}},
		Joins:      []schema.Join{{Name: "batches", On: "batch10 = number"}, {Name: "rate", Parent: "fx.rates", On: "day >= effective"}},
		LoadFilter: "batch > 0", PerformanceOptimized: schema.Off,
	}})
}
