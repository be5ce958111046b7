//go:build cgo

package loader_test

import (
	"context"
	"fmt"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/duckdb"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/schema"
)

func ExampleQuery() {
	ctx := context.Background()
	plan, shop, remove := examplePlan(ctx)
	defer remove()
	plan.Engine = duckdb.New()
	shop.Set("orders", "id,status", "1,open", "2,paid", "3,open")
	orExit(loader.Run(ctx, plan))

	type Count struct {
		Status string
		Orders int64
	}
	answer := orExit(loader.Query(ctx, plan, "SELECT status, count(*) AS orders FROM sales.orders GROUP BY 1 ORDER BY 1"))
	defer answer.Close()
	for batch, err := range answer.Batches() {
		fmt.Println(orExit(connector.DecodeRows[Count](orExit(batch, err))))
	}
	// Output: [{open 2} {paid 1}]
}

// Which columns depend on a table's column?
func ExampleLineage() {
	ctx := context.Background()
	plan, shop, remove := examplePlan(ctx)
	defer remove()
	shop.Set("orders", "id,amount", "1,10")
	plan.Engine = duckdb.New()
	plan.Schemas[0].MVs = []schema.MV{{Name: "revenue", SQL: "SELECT sum(amount) AS total FROM sales.orders"}}

	graph := orExit(loader.Lineage(ctx, plan))
	for _, edge := range orExit(graph.Downstream("sales.orders.amount")) {
		fmt.Println(edge.From, "->", edge.To)
	}
	// Output: sales.orders.amount -> sales.revenue.total
}
