// This is a host's program, built in a module of its own.
package main

import (
	"context"
	"log"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/files"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

func main() {
	ctx := context.Background()
	inbox, err := files.Open("inbox")
	if err != nil {
		log.Fatal(err)
	}
	lake, err := storage.Open(ctx, "lake")
	if err != nil {
		log.Fatal(err)
	}
	defer lake.Close()
	_, err = loader.Run(ctx, loader.LoadPlan{
		Lake:    lake,
		Sources: map[string]connector.Source{"inbox": inbox},
		Schemas: []schema.Schema{{Name: "sales", Tables: []schema.Table{{
			Name:     "orders",
			Key:      []string{"id"},
			Datasets: []schema.Dataset{{Source: "inbox", Files: "*.csv", Incremental: true}},
		}}}},
	})
	if err != nil {
		log.Panic(err)
	}
}
