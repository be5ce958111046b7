package objectstore_test

import (
	"context"
	"fmt"

	"github.com/lakelift/lakelift/storage/objectstore"
)

// The store goes to storage.Open with storage.WithStore, beside a catalog on a server.
func Example() {
	store, err := objectstore.Open(context.Background(), "s3://analytics/lake?endpoint=http://127.0.0.1:8333&use_path_style=true",
		objectstore.Credentials{AccessKeyID: "an-id", SecretAccessKey: "a-secret"})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer store.Close()
	fmt.Println(store.Location("source/sales/orders"))
	// Output: s3://analytics/lake/source/sales/orders
}
