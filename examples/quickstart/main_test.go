package main

import (
	"context"
	"log"
	"os"
)

func Example() {
	if err := run(context.Background(), os.Stdout, nil); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 2024-05-17.csv: loaded. Read 5: inserted 4, updated 0, unchanged 0, duplicates dropped 1.
	// 2024-05-18.csv: loaded. Read 4: inserted 1, updated 1, unchanged 1, duplicates dropped 1.
	// 2024-05-18.csv: up to date. Read 0: inserted 0, updated 0, unchanged 0, duplicates dropped 0.
	//
	// sales.orders, Delta version 1:
	//   1001  paid       120.50
	//   1002  paid        18.00
	//   1003  open        64.25
	//   1004  open         7.99
	//   1005  cancelled  249.00
}
