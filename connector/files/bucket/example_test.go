package bucket_test

import (
	"context"
	"fmt"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/files/bucket"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// A table that takes each new file of a bucket once, and learns of it from a queue.
func Example() {
	inbox, err := bucket.Open(context.Background(), "s3://partners/inbox?endpoint=http://127.0.0.1:8333&use_path_style=true",
		bucket.Credentials{AccessKeyID: "an-id", SecretAccessKey: "a-secret"})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer inbox.Close()

	plan := loader.LoadPlan{
		Lake:    new(storage.Lake), // from storage.Open, for a plan that is run
		Sources: map[string]connector.Source{"inbox": inbox},
		Schemas: []schema.Schema{{Name: "sales", Tables: []schema.Table{{
			Name: "returns",
			Datasets: []schema.Dataset{{
				Source:      "inbox",
				Files:       "returns/**/*.csv",
				FileOptions: schema.FileOptions{Queue: "http://127.0.0.1:9324/123456789012/returns"},
			}},
		}}}},
	}
	fmt.Println("valid:", plan.Validate() == nil)
	// Output: valid: true
}
