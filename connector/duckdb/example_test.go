//go:build cgo

package duckdb_test

import (
	"context"
	"fmt"
	"log"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/duckdb"
)

// A plan names the engine as Engine: duckdb.New(). A host can also ask it about
// a script before there is any data.
func Example() {
	ctx, engine := context.Background(), duckdb.New()
	q := connector.Query{
		SQL:       "SELECT sum(units) AS sold FROM orders WHERE units > :least",
		Schema:    "sales",
		Variables: map[string]connector.Value{"least": {Text: "2"}},
	}
	needs, err := engine.Inspect(ctx, q)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(needs.Objects, needs.Variables)

	q.Inputs = []connector.Input{{
		Name:    needs.Objects[0],
		Columns: arrow.NewSchema([]arrow.Field{{Name: "units", Type: arrow.PrimitiveTypes.Int64}}, nil),
	}}
	shape, err := engine.Describe(ctx, q)
	if err != nil {
		log.Fatal(err)
	}
	sold := shape.Columns.Field(0)
	fmt.Println(sold.Name, sold.Type, shape.Lineage[0])
	// Output:
	// [sales.orders] [least]
	// sold decimal(38, 0) [sales.orders.units]
}
