package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/storage/objectstore"
)

// testBucket is an empty bucket on the S3 test server.
type testBucket struct {
	t           *testing.T
	name, query string
}

func newBucket(t *testing.T) testBucket {
	t.Helper()
	name, query, _ := strings.Cut(testenv.S3(t), "?")
	return testBucket{t, name, query}
}

func (b testBucket) url(path string) string { return b.name + "/" + path + "?" + b.query }

func (b testBucket) write(name, text string) {
	b.t.Helper()
	credentials := objectstore.Credentials{AccessKeyID: testenv.S3AccessKey, SecretAccessKey: testenv.S3SecretKey}
	store, err := objectstore.Open(b.t.Context(), b.url(""), credentials)
	check(b.t, err)
	check(b.t, store.Put(b.t.Context(), name, []byte(text)), store.Close())
}

func TestFilteredReadsOfAPartitionedTableOnS3(t *testing.T) {
	t.Parallel()
	lake := newBucket(t)
	p := newProject(t, fmt.Sprintf(`
lake:
  url: %s
  access_key_id: %s
  secret_access_key: ${LAKE_SECRET}
catalog: %s
sources: {inbox: inbox}
schemas:
  sales:
    tables:
      orders:
        source: inbox
        files: "*.csv"
        incremental: true
        key: id
        partition_by: [region, month(sold_on)]
`, lake.url("company/lake"), testenv.S3AccessKey, testenv.MySQL(t)))
	// Only the plan's own credentials can work.
	p.env = append(p.env, "AWS_SECRET_ACCESS_KEY=wrong", "LAKE_SECRET="+testenv.S3SecretKey)

	// The second file moves some keys to other partitions.
	regions, rows := []string{"A/A", "B B", "R&D", "50%", "Zürich", ""}, map[int]string{}
	for file, step := range []int{1, 7} {
		text := []string{"id,region,sold_on,amount"}
		for id := 0; id < 300; id += step {
			region, month := regions[(id+file)%len(regions)], fmt.Sprintf("2024-%02d", 1+id/100)
			rest := fmt.Sprintf("%s-%02d,%d", month, 1+id%28, id*10+file)
			text = append(text, fmt.Sprintf("%d,%s,%s", id, region, rest))
			rows[id] = fmt.Sprintf("%d,%s,%s,%s", id, cmp.Or(region, "NULL"), rest, month)
		}
		p.write(fmt.Sprintf("inbox/%d.csv", file), strings.Join(text, "\n"))
		p.run()
	}

	amount := func(row []string) int {
		n, _ := strconv.Atoi(row[3])
		return n
	}
	filters := map[string]func(row []string) bool{
		"":                          func([]string) bool { return true },
		"region IS NULL":            func(row []string) bool { return row[1] == "NULL" },
		"sold_on_month = '2024-02'": func(row []string) bool { return row[4] == "2024-02" },
		"sold_on >= '2024-03-28'":   func(row []string) bool { return row[2] >= "2024-03-28" },
		"amount >= 2941":            func(row []string) bool { return amount(row) >= 2941 },
	}
	for _, region := range regions[:len(regions)-1] {
		filters["region = '"+region+"' AND amount < 2000"] = func(row []string) bool { return row[1] == region && amount(row) < 2000 }
	}
	var reads []testenv.Read
	for where := range filters {
		reads = append(reads, testenv.Read{Table: lake.url("company/lake/source/sales/orders"), Where: where})
	}
	for i, got := range testenv.DeltaReads(t, reads...) {
		keep := filters[reads[i].Where]
		want := slices.DeleteFunc(sortedValues(rows), func(row string) bool { return !keep(strings.Split(row, ",")) })
		if len(want) == 0 {
			t.Errorf("where %s: no row would show a fault", reads[i].Where)
		}
		sameLines(t, "where "+reads[i].Where, lines(got), want)
	}
}
