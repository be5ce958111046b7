package planfile_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/files"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/planfile"
	"github.com/lakelift/lakelift/schema"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "orders.csv"), []byte("id,status\n1,open\n2,open\n1,paid\n"), 0o600); err != nil {
		log.Fatal(err)
	}

	// This program's plans may name folders, and nothing else.
	reader := planfile.Reader{Sources: map[string]planfile.Opener[connector.Source]{
		planfile.PathScheme: planfile.NewOpener(func(_ context.Context, dir string, _ struct{}) (connector.Source, error) {
			return files.Open(dir)
		}),
	}}
	plan, err := reader.Parse(filepath.Join(dir, "plan.yaml"), []byte(`
lake: ./lake
sources:
  here: .
schemas:
  sales:
    tables:
      orders: {source: here, files: orders.csv, key: id}
`))
	if err != nil {
		log.Fatal(err)
	}
	if err := plan.Open(ctx); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	defer plan.Close()

	report, err := loader.Run(ctx, plan.LoadPlan)
	fmt.Println(report.Object("sales.orders").Rows, err)
	// Output: 2 <nil>
}

func ExampleError() {
	_, err := planfile.Reader{}.Parse("plan.yaml", []byte("lake: ./lake\nmemory: plenty\nwokers: 4"))
	fmt.Println(err)
	// Output:
	// plan.yaml line 2: memory must be a size such as 512MiB or 2GB
	// plan.yaml line 3: unknown key "wokers"; the nearest is "workers"
}

func ExampleWriteDiscovery() {
	found := connector.Discovery{Name: "shop", Tables: []connector.DiscoveredTable{{
		Table:       schema.Table{Name: "orders", Key: []string{"id"}, Datasets: []schema.Dataset{{Table: "orders"}}},
		Columns:     []schema.Column{{Name: "id", Type: schema.Long}, {Name: "customer", Type: schema.Int}, {Name: "updated_at", Type: schema.Timestamp}},
		Cursors:     []string{"updated_at"},
		ForeignKeys: []connector.ForeignKey{{Columns: []string{"customer"}, Parent: "customers", ParentColumns: []string{"id"}}},
	}, {
		Table: schema.Table{Name: "customers", Datasets: []schema.Dataset{{Table: "customers"}}},
	}}}
	if _, err := planfile.WriteDiscovery(os.Stdout, "mysql://app:secret@db:3306/shop", found); err != nil {
		log.Fatal(err)
	}
	// Output:
	// # Set SHOP_PASSWORD in the environment.
	// # A table with a cursor loads only its new and changed rows, but does not see deleted ones.
	// lake: ./lake
	// sources:
	//   shop: mysql://app:${SHOP_PASSWORD}@db:3306/shop
	// schemas:
	//   shop:
	//     tables:
	//       orders:
	//         # id long, customer int, updated_at timestamp
	//         source: shop
	//         table: orders
	//         key: [id]
	//         # cursor: updated_at
	//         joins:
	//           customers: {parent: customers, on: "customer = id"}
	//       customers:
	//         source: shop
	//         table: customers
}
