package mysqlcatalog_test

import (
	"fmt"

	"github.com/lakelift/lakelift/storage/mysqlcatalog"
)

// Open checks the URL, and connects only once storage.Open is given the catalog
// through storage.WithCatalog.
func ExampleOpen() {
	catalog, err := mysqlcatalog.Open("mysql://lake:secret@db:3306/catalog")
	if err == nil {
		defer catalog.Close()
	}
	fmt.Println(err)
	// Output: <nil>
}
