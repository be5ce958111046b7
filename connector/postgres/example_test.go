package postgres_test

import (
	"fmt"
	"log"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/postgres"
	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/schema"
)

// Orders and their lines are read as of one moment, so that they balance.
func Example() {
	shop, err := postgres.Open("postgres://app:secret@db:5432/shop", sqldb.Options{SharedSnapshot: true})
	if err != nil {
		log.Fatal(err)
	}
	defer shop.Close()

	plan := loader.LoadPlan{
		Sources: map[string]connector.Source{"shop": shop},
		Schemas: []schema.Schema{{Name: "sales", Tables: []schema.Table{
			{Name: "orders", Datasets: []schema.Dataset{{Source: "shop", Table: "orders", Cursor: "updated_at"}}},
			{Name: "lines", Datasets: []schema.Dataset{{Source: "shop", Table: "order_lines", Cursor: "id"}}},
		}}},
	}
	fmt.Println(plan.Validate()) // given a Lake, it is ready for loader.Run
	// Output: <nil>
}
