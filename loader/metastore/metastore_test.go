package metastore_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/loader/metastore"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

func TestStatements(t *testing.T) {
	dir := t.TempDir()
	lake, err := storage.Open(t.Context(), filepath.Join(dir, "it's"))
	if err != nil {
		t.Fatal(err)
	}
	defer lake.Close()
	loadertest.Load(t, lake, "Sales", schema.Table{Name: "orders"}, "id", "1")
	marked := schema.Table{Name: "marked", Key: []string{"id"}, DeletionVectors: true}
	loadertest.Load(t, lake, "other", marked, "id,n", "1,0", "2,0", "3,0", "4,0", "5,0", "6,0", "7,0", "8,0", "9,0", "10,0", "11,0", "12,0")
	loadertest.Load(t, lake, "other", marked, "id,n", "1,1")

	for _, c := range []struct {
		dialect    metastore.Dialect
		only, want string
	}{
		{metastore.Spark, "sales", "[CREATE SCHEMA IF NOT EXISTS `sales` CREATE TABLE IF NOT EXISTS `sales`.`orders` USING delta LOCATION 'file://DIR/it\\'s/source/Sales/orders']"},
		{metastore.Trino, "sales.orders", `(schema_name => 'sales', table_name => 'orders', table_location => 'file://DIR/it''s/source/Sales/orders')]`},
		{metastore.Athena, "sales", "Athena reads S3 only"},
		{metastore.SparkViews, "other", "other.marked: it has deletion vectors"},
		{metastore.Spark, "sale", `no schema or object "sale"`},
		{"hive", "sales", "unknown dialect"},
	} {
		statements, err := metastore.Statements(t.Context(), lake, c.dialect, c.only)
		if got := strings.ReplaceAll(fmt.Sprint(statements, err), dir, "DIR"); !strings.Contains(got, c.want) {
			t.Errorf("%s of %s: got %s, want %s", c.dialect, c.only, got, c.want)
		}
	}
}
