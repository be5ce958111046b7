//go:build cgo

package spark_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/duckdb"
	"github.com/lakelift/lakelift/connector/spark/internal/connect"
	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/loader/metastore"
	"github.com/lakelift/lakelift/schema"
)

// The scripts that Spark runs use nvl, and all other SQL uses //, which only DuckDB has.
func TestOneSettingMovesTheScriptsOnSpark(t *testing.T) {
	source := loadertest.NewSource()
	plan := loader.LoadPlan{
		Lake: loadertest.NewLake(t), Engine: duckdb.New(), Cluster: clusterEngine(t),
		Sources: map[string]connector.Source{"shop": source}, Variables: map[string]string{"least": "10.5"},
		Schemas: []schema.Schema{{
			Name: "sales",
			Tables: []schema.Table{{
				Name: "orders", Key: []string{"id"}, Engine: schema.EmbeddedEngine,
				Datasets: []schema.Dataset{{Source: "shop", Table: "orders", Incremental: true}},
			}},
			Views: []schema.View{{Name: "large", SQL: "SELECT * FROM revenue WHERE total > :least"}},
			MVs: []schema.MV{{
				Name: "revenue", Key: []string{"customer"}, History: true,
				SQL: "SELECT customer, nvl(sum(amount), 0) AS total FROM orders GROUP BY customer",
				IncrementalSQL: `WITH change AS (SELECT customer, amount FROM orders$changed UNION ALL SELECT customer, -amount FROM sales.orders$removed)
					SELECT customer, nvl(any_value(total), 0) + sum(amount) AS total FROM change LEFT JOIN revenue USING (customer) GROUP BY customer`,
				Columns:  []schema.Column{{Name: "tens", Generated: "total // 10"}},
				Checks:   schema.Checks{Rows: map[string]string{"positive": "total // 1 >= 0"}},
				Formulas: []schema.Formula{{Name: "half", SQL: "total // 2"}},
			}, {
				Name: "here", SQL: "SELECT sum(total) // 1 AS total FROM revenue", Engine: schema.EmbeddedEngine,
			}},
			SQLTables: []schema.SQLTable{{Name: "best", SQL: "SELECT customer, nvl(half, 0) AS half FROM large"}},
		}},
	}
	source.Set("orders", "id,customer,amount", "1,north,20", "2,south,10", "3,north,4")
	loadertest.Run(t, plan)
	loadertest.Expect(t, plan.Lake, "sales.best", "customer,half", "north,12")

	source.Add("orders", "id,customer,amount", "2,south,30", "4,west,1")
	loadertest.Run(t, plan)
	loadertest.Expect(t, plan.Lake, "sales.revenue", "customer,total,tens", "north,24,2", "south,30,3", "west,1,0")
	loadertest.Expect(t, plan.Lake, "sales.revenue_history", "customer,total", "north,24", "south,10", "south,30", "west,1")
	loadertest.Expect(t, plan.Lake, "sales.best", "customer,half", "north,12", "south,15")
	loadertest.Expect(t, plan.Lake, "sales.here", "total", "55")

	graph, err := loader.Lineage(t.Context(), plan)
	must(t, err)
	part, err := graph.Trace(loader.Trace{Name: "sales.best.half", NoDownstream: true, Columns: true})
	if must(t, err); !strings.Contains(fmt.Sprint(part), "sales.orders.amount") {
		t.Errorf("the lineage does not reach the orders: %+v", part)
	}
}

func TestRegisteredViewsShowNoDeadFileOnSpark(t *testing.T) {
	engine, lake, name := clusterEngine(t), loadertest.NewLake(t), "test"+strings.ToLower(rand.Text())
	server, err := connect.Parse(testenv.Spark(t).URL)
	must(t, err)
	reader, err := server.Open(t.Context(), nil)
	must(t, err)
	defer reader.Close()
	defer func() { must(t, engine.Exec(t.Context(), "DROP SCHEMA IF EXISTS "+name+" CASCADE")) }()
	register := func(dialect metastore.Dialect) error {
		statements, err := metastore.Statements(t.Context(), lake, dialect)
		must(t, err)
		return engine.Exec(t.Context(), statements...)
	}
	read := func() (string, error) {
		rows, err := reader.Texts(t.Context(), connect.SQL("SELECT * FROM "+name+".orders WHERE id < 3 ORDER BY id", nil))
		return fmt.Sprint(rows), err
	}

	orders := schema.Table{Name: "orders", Key: []string{"id"}, PartitionBy: []schema.Partition{{Column: "shop"}}}
	loadertest.Load(t, lake, name, orders, "id:int,shop", `1,"a, {b}"`, "2,c")
	loadertest.Load(t, lake, name, orders, "id,shop,note", "2,c,paid")
	mustFail(t, register(metastore.Spark), "DATA_SOURCE_NOT_FOUND") // Spark takes the statement, but lacks Delta's jar.
	must(t, register(metastore.SparkViews))
	if got, err := read(); err != nil || got != "[[1 a, {b} ] [2 c paid]]" {
		t.Errorf("got %s, %v", got, err)
	}

	loadertest.Load(t, lake, name, orders, "id,shop,note", "2,c,sent")
	_, err = read()
	mustFail(t, err, "register it again")
}
