package files_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/files"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// Each file that arrives in a folder is loaded once, however it was saved.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	must(err)
	defer os.RemoveAll(dir)
	lake, err := storage.Open(ctx, filepath.Join(dir, "lake"))
	must(err)
	defer lake.Close()

	inbox, err := files.Open(dir)
	must(err)
	plan := loader.LoadPlan{
		Lake:    lake,
		Sources: map[string]connector.Source{"inbox": inbox},
		Schemas: []schema.Schema{{Name: "sales", Tables: []schema.Table{{
			Name:     "returns",
			Key:      []string{"id"},
			Datasets: []schema.Dataset{{Source: "inbox", Files: "*.csv", Incremental: true}},
		}}}},
	}
	for i, content := range []string{
		"id,refund\n1,12.50\n2,8.00\n",
		"Returns in May\n\nRefund;ID\n9,75;2\n1.200,00;3\n",
	} {
		must(os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".csv")), []byte(content), 0o644))
		report, err := loader.Run(ctx, plan)
		must(err)
		returns := report.Object("sales.returns")
		fmt.Println("inserted", returns.Inserted, "updated", returns.Updated)
	}
	// Output:
	// inserted 2 updated 0
	// inserted 1 updated 1
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
