package scheduler_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/loader/scheduler"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	dir, _ := os.MkdirTemp("", "lake")
	defer os.RemoveAll(dir)
	lake, err := storage.Open(ctx, dir)
	if err != nil {
		log.Panic(err)
	}
	defer lake.Close()
	shop := loadertest.NewSource()
	shop.Set("orders", "id", "1", "2")

	s, err := scheduler.New(loader.LoadPlan{
		Lake:    lake,
		Sources: map[string]connector.Source{"shop": shop},
		Schemas: []schema.Schema{{Name: "sales", Tables: []schema.Table{{
			Name: "orders", Datasets: []schema.Dataset{{Source: "shop", Table: "orders"}},
		}}}},
		Progress: func(e loader.Event) {
			if e.Status == loader.Loaded {
				fmt.Println(e.Object, e.Status)
				stop() // a service would run on
			}
		},
	},
		scheduler.Schedule{Name: "fresh", Every: time.Second, Schemas: []string{"sales"}},
		scheduler.Schedule{Name: "tidy", Cron: "30 2 * * sun", TimeZone: "Europe/Zurich", Cleanup: true},
	)
	if err != nil {
		log.Panic(err)
	}
	_ = s.Run(ctx)
	// Output: sales.orders loaded
}
