package storage_test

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

// Read a table as it was before its last load, as Go structs.
func ExampleRows() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "lake")
	defer os.RemoveAll(dir)
	lake, err := storage.Open(ctx, dir)
	check(err)
	defer lake.Close()
	loadOrders(ctx, lake, "id,status", "1,open")
	loadOrders(ctx, lake, "id,status", "1,paid")

	type Order struct {
		ID     int64
		Status string
	}
	first, err := lake.SnapshotAt(ctx, "sales.orders", 0)
	check(err)
	defer first.Close()
	for order, err := range storage.Rows[Order](ctx, first) {
		check(err)
		fmt.Printf("%+v\n", order)
	}
	// Output: {ID:1 Status:open}
}

// List an object's versions, and read one column of the latest as Arrow batches.
func ExampleLake_History() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "lake")
	defer os.RemoveAll(dir)
	lake, err := storage.Open(ctx, dir)
	check(err)
	defer lake.Close()
	loadOrders(ctx, lake, "id,status", "1,open")
	loadOrders(ctx, lake, "id,status", "1,paid", "2,open")

	versions, err := lake.History(ctx, "sales.orders")
	check(err)
	for _, v := range versions {
		fmt.Printf("version %d, rows: %d\n", v.Number, v.Rows)
	}
	latest, err := lake.Snapshot(ctx, "sales.orders")
	check(err)
	defer latest.Close()
	for batch, err := range latest.Batches(ctx, "status") {
		check(err)
		fmt.Println(batch.Column(0))
	}
	// Output:
	// version 0, rows: 1
	// version 1, rows: 2
	// ["paid" "open"]
}

func loadOrders(ctx context.Context, lake *storage.Lake, lines ...string) {
	shop := loadertest.NewSource()
	shop.Set("orders", lines...)
	orders := schema.Table{Name: "orders", Datasets: []schema.Dataset{{Source: "shop", Table: "orders"}}}
	_, err := loader.Run(ctx, loader.LoadPlan{
		Lake:    lake,
		Sources: map[string]connector.Source{"shop": shop},
		Schemas: []schema.Schema{{Name: "sales", Tables: []schema.Table{orders}}},
	})
	check(err)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
