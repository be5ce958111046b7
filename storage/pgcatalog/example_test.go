package pgcatalog_test

import (
	"fmt"

	"github.com/lakelift/lakelift/storage/pgcatalog"
)

// Open checks the URL, and connects only once storage.Open is given the catalog
// through storage.WithCatalog.
func ExampleOpen() {
	catalog, err := pgcatalog.Open("postgres://lake:secret@db:5432/catalog")
	if err == nil {
		defer catalog.Close()
	}
	fmt.Println(err)
	// Output: <nil>
}
