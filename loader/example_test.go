package loader_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// examplePlan loads sales.orders from a source of literal rows into a new lake.
func examplePlan(ctx context.Context) (plan loader.LoadPlan, shop *loadertest.Source, remove func()) {
	dir, _ := os.MkdirTemp("", "lake")
	lake, err := storage.Open(ctx, dir)
	if err != nil {
		log.Fatal(err)
	}
	shop = loadertest.NewSource()
	plan = loader.LoadPlan{
		Lake:    lake,
		Sources: map[string]connector.Source{"shop": shop},
		Schemas: []schema.Schema{{Name: "sales", Tables: []schema.Table{{
			Name:     "orders",
			Key:      []string{"id"},
			Datasets: []schema.Dataset{{Source: "shop", Table: "orders", Incremental: true}},
		}}}},
	}
	return plan, shop, func() {
		lake.Close()
		os.RemoveAll(dir)
	}
}

// The first run loads everything, and later ones what has changed.
func ExampleRun() {
	ctx := context.Background()
	plan, shop, remove := examplePlan(ctx)
	defer remove()

	for _, rows := range [][]string{{"id,status", "1,open", "2,open"}, {"id,status", "2,paid"}, {"id,status"}} {
		shop.Add("orders", rows...)
		report, err := loader.Run(ctx, plan)
		if err != nil {
			fmt.Println(err)
			return
		}
		orders := report.Object("sales.orders")
		fmt.Printf("%s, %s: %d inserted, %d updated\n", orders.Mode, orders.Status, orders.Inserted, orders.Updated)
	}
	// Output:
	// full, loaded: 2 inserted, 0 updated
	// incremental, loaded: 0 inserted, 1 updated
	// incremental, up to date: 0 inserted, 0 updated
}

// Verify finds what incremental loads cannot see, such as a deleted row.
func ExampleVerify() {
	ctx := context.Background()
	plan, shop, remove := examplePlan(ctx)
	defer remove()
	shop.Set("orders", "id,status", "1,open", "2,open")
	if _, err := loader.Run(ctx, plan); err != nil {
		fmt.Println(err)
	}

	shop.Set("orders", "id,status", "1,open")
	tables, err := loader.Verify(ctx, plan)
	fmt.Println(err)
	fmt.Println(tables[0].Extra.Keys)
	// Output:
	// sales.orders: differs from its source: 0 missing, 1 extra, 0 different
	// [[2]]
}
