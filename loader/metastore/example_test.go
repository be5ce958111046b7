package metastore_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lakelift/lakelift/loader/metastore"
	"github.com/lakelift/lakelift/storage"
)

// Print what makes the tables of the schema sales known to Trino.
func ExampleStatements() {
	ctx := context.Background()
	lake, err := storage.Open(ctx, "./lake")
	if err != nil {
		log.Fatal(err)
	}
	defer lake.Close()

	statements, err := metastore.Statements(ctx, lake, metastore.Trino, "sales")
	if err != nil {
		log.Print(err)
	}
	for _, statement := range statements {
		fmt.Println(statement + ";")
	}
}
