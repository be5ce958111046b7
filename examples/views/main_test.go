//go:build cgo

package main

import (
	"context"
	"log"
	"os"
)

func Example() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// After monday.csv:
	//   sales.orders           loaded, rows: 3
	//   sales.orders_history   loaded, rows: 3
	//   sales.revenue          loaded, rows: 3
	//   sales.large_customers  loaded, rows: 1
	// After tuesday.csv:
	//   sales.orders           loaded, rows: 4
	//   sales.orders_history   loaded, rows: 5
	//   sales.revenue          loaded, rows: 3
	//   sales.large_customers  loaded, rows: 2
	// After no new file:
	//   sales.orders           up to date, rows: 4
	//   sales.orders_history   up to date, rows: 5
	//   sales.revenue          up to date, rows: 3
	//   sales.large_customers  up to date, rows: 2
	// Large customers:
	//   south 180.00
	//   north 128.49
	// Lineage:
	//   sales.large_customers.total <- sales.revenue.total
	//   sales.revenue.total <- sales.orders.amount
}
