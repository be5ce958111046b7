package objectstore_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
	"github.com/lakelift/lakelift/storage/pgcatalog"
)

func TestAnotherReaderOpensAPartitionedTableOnS3(t *testing.T) {
	t.Parallel()
	url := strings.Replace(testenv.S3(t), "?", "/lake?", 1)
	catalog, err := pgcatalog.Open(testenv.Postgres(t))
	check(t, err)
	lake, err := storage.Open(t.Context(), "", storage.WithStore(openStore(t, url)), storage.WithCatalog(catalog))
	check(t, err)
	defer lake.Close()

	orders := schema.Table{Name: "orders", Key: []string{"id"}, PartitionBy: []schema.Partition{{Column: "region"}}}
	loadertest.Load(t, lake, "sales", orders, "id,region", "1,R&D", "2,A/A", "3,B B", "4,NULL")
	loadertest.Load(t, lake, "sales", orders, "id,region", "2,R&D", "5,50%")
	loadertest.Expect(t, lake, "sales.orders", "id,region", "1,R&D", "2,R&D", "3,B B", "4,NULL", "5,50%")

	table := strings.Replace(url, "?", "/source/sales/orders?", 1)
	got := testenv.DeltaReads(t, testenv.Read{Table: table}, testenv.Read{Table: table, Where: "region = 'R&D'"},
		testenv.Read{Table: table, Where: "region IS NULL OR id = 5"})
	const want = "[[[id region] [1 R&D] [2 R&D] [3 B B] [4 NULL] [5 50%]] [[id region] [1 R&D] [2 R&D]] [[id region] [4 NULL] [5 50%]]]"
	if fmt.Sprint(got) != want {
		t.Errorf("deltalake read %v", got)
	}
}
