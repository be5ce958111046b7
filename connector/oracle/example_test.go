package oracle_test

import (
	"fmt"
	"log"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/oracle"
	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/schema"
)

// A plan that calls a procedure, and then loads the orders that have changed.
// Given a Lake, it is ready for [loader.Run].
func Example() {
	erp, err := oracle.Open("oracle://loader:secret@db.example.com:2484/erp?ssl=true", sqldb.Options{MaxConnections: 8})
	if err != nil {
		log.Fatal(err)
	}
	defer erp.Close()

	orders := schema.Table{
		Name: "orders",
		Datasets: []schema.Dataset{{
			Source: "erp",
			PreSQL: []string{"CALL sales.close_day()"},
			Table:  "sales.orders",
			Cursor: "updated_at",
		}},
		// A bare NUMBER would be a decimal(38,18).
		Columns: []schema.Column{{Name: "id", Type: schema.Long}},
	}
	plan := loader.LoadPlan{
		Sources: map[string]connector.Source{"erp": erp},
		Schemas: []schema.Schema{{Name: "sales", Tables: []schema.Table{orders}}},
	}
	fmt.Println(plan.Validate())
	// Output: <nil>
}
