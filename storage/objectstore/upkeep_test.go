package objectstore_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
	"github.com/lakelift/lakelift/storage/pgcatalog"
)

func TestLakeOnS3IsCleanedRebuiltAndDropped(t *testing.T) {
	t.Parallel()
	url, ctx := strings.Replace(testenv.S3(t), "?", "/lake?", 1), t.Context()
	withNewCatalog := func(options ...storage.Option) loader.LoadPlan {
		catalog, err := pgcatalog.Open(testenv.Postgres(t))
		check(t, err)
		lake, err := storage.Open(ctx, "", append(options, storage.WithStore(openStore(t, url)), storage.WithCatalog(catalog))...)
		check(t, err)
		t.Cleanup(func() { lake.Close() })
		return loader.LoadPlan{Lake: lake, Upkeep: loader.Upkeep{Retention: time.Nanosecond}}
	}
	countFiles := func() (n int) {
		for _, err := range openStore(t, url).List(ctx, "source/") {
			check(t, err)
			n++
		}
		return n
	}
	plan, orders := withNewCatalog(), schema.Table{Name: "orders", Key: []string{"id"}}
	for n := range 11 {
		loadertest.Load(t, plan.Lake, "sales", orders, "id,n", fmt.Sprint("1,", n))
	}
	_, err := loader.Cleanup(ctx, plan)
	check(t, err)
	if n := countFiles(); n != 5 {
		t.Errorf("%d files are left, want one of data, an entry, a checkpoint, its pointer and its state", n)
	}

	plan = withNewCatalog(storage.WithRebuild())
	loadertest.Load(t, plan.Lake, "sales", orders, "id,n", "2,0")
	loadertest.Expect(t, plan.Lake, "sales.orders", "id,n", "1,10", "2,0")
	_, err = loader.Drop(ctx, plan, "sales.orders")
	check(t, err)
	if n := countFiles(); n > 0 {
		t.Errorf("the drop leaves %d files", n)
	}
}
