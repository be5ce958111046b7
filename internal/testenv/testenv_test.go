package testenv_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/internal/testenv"
)

func TestSamplesLoad(t *testing.T) {
	for name, c := range map[string]struct {
		server func(testing.TB) string
		load   func(testing.TB, string)
		table  string
		rows   int
	}{
		"Sakila on MariaDB":     {testenv.MariaDB, testenv.Sakila, "rental", 16044},
		"Chinook on MySQL":      {testenv.MySQL, testenv.Chinook, "Track", 3503},
		"Chinook on PostgreSQL": {testenv.Postgres, testenv.Chinook, "track", 3503},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := c.server(t)
			c.load(t, url)
			var rows int
			err := testenv.DB(t, url).QueryRowContext(t.Context(), "SELECT count(*) FROM "+c.table).Scan(&rows)
			if err != nil || rows != c.rows {
				t.Errorf("%s has %d rows (%v), want %d", c.table, rows, err, c.rows)
			}
		})
	}
}

func TestProxyCutsOneAnswerAndCarriesOn(t *testing.T) {
	t.Parallel()
	proxy := testenv.Proxy(t, testenv.MySQL(t))
	db := testenv.DB(t, proxy.URL())
	var text string
	query := func() error { return db.QueryRowContext(t.Context(), "SELECT repeat('x', 100000)").Scan(&text) }

	proxy.CutAfter(50_000)
	if err := query(); err == nil {
		t.Error("the answer got past the cut")
	}
	if err := query(); err != nil || proxy.Cuts() != 1 {
		t.Errorf("after %d cuts: %v", proxy.Cuts(), err)
	}
}

func TestDeltaRowsReadsWhatAnotherWriterWrote(t *testing.T) {
	t.Parallel()
	local := t.TempDir()
	bucket, query, _ := strings.Cut(testenv.S3(t), "?")
	testenv.Python(t, `
import datetime, decimal, os, sys, deltalake, pyarrow as pa
rows = pa.table({
    "region": ["west", "east"],
    "amount": [decimal.Decimal("12.50"), None],
    "at": [datetime.datetime(2024, 5, 17, 10)] * 2,
    "tags": [[{"name": "a"}], []],
})
deltalake.write_deltalake(sys.argv[1], rows, partition_by=["region"])
deltalake.write_deltalake(sys.argv[2], rows, storage_options={"AWS_ENDPOINT_URL": os.environ["LAKELIFT_TEST_S3"], "AWS_ALLOW_HTTP": "true"})
`, local, bucket+"/sales")

	header := []string{"region", "amount", "at", "tags"}
	east := []string{"east", "NULL", "2024-05-17 10:00:00", "[]"}
	west := []string{"west", "12.50", "2024-05-17 10:00:00", `[{"name":"a"}]`}
	got := testenv.DeltaReads(t,
		testenv.Read{Table: local},
		testenv.Read{Table: local, Where: "amount > 100"},
		testenv.Read{Table: bucket + "/sales?" + query, Where: "amount > 10"})
	if want := [][][]string{{header, east, west}, {header}, {header, west}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
