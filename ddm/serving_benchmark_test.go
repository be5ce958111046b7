//go:build cgo

package ddm_test

import (
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/lakelift/lakelift/ddm"
	"github.com/lakelift/lakelift/internal/sqltoken"
	"github.com/lakelift/lakelift/schema"
)

var servedRows = flag.Int("served-rows", 200_000, "child rows of BenchmarkServing")

var generatedTables = []string{"lines", "orders", "customers"}

// BenchmarkServing sets the store against DuckDB on the same Parquet files. Each
// of the store's results says how many times faster it is than the one before.
func BenchmarkServing(b *testing.B) {
	m, ctx := generatedMarket(b, *servedRows), b.Context()
	db := duckDBOver(b, m)
	random := rand.New(rand.NewPCG(1, 2))
	byRegion := schema.Analysis{
		Dimensions: groupedBy("customers.region"),
		Measures:   []schema.Measure{{Column: "lines.amount"}, {Column: "lines.*", Aggregate: schema.Count}},
	}

	start := time.Now()
	store := m.serve(ddm.StoreOptions{})
	r := readAs(b, store, nil)
	lines := r.table("lines")
	sure(lines.Lookup(ctx, 0))(b)
	r.analyze(byRegion)
	b.Logf("the first lookup and analysis, which build their images: %v", time.Since(start))

	versus(b, "open", "parquet", func() {
		for _, name := range generatedTables {
			table := sure(m.lake.Snapshot(ctx, "sales."+name))(b)
			for rec, err := range table.Batches(ctx) {
				sure(rec, err)(b)
			}
			sure(0, table.Close())(b)
		}
	}, func() { openAllColumns(b, store) })

	// A new store maps the images that are on disk, and pins the versions in the catalog.
	versus(b, "restart", "", nil, func() {
		restarted := sure(ddm.OpenStore(ctx, m.lake, ddm.StoreOptions{}))(b)
		openAllColumns(b, restarted)
		sure(0, restarted.Close())(b)
	})

	lookup := sure(db.PrepareContext(ctx, "SELECT day FROM lines LEFT JOIN orders ON orders.id = order_id WHERE lines.id = ?"))(b)
	defer lookup.Close()
	versus(b, "lookup", "duckdb", func() {
		var day sql.NullTime
		sure(0, lookup.QueryRowContext(ctx, random.IntN(*servedRows)).Scan(&day))(b)
	}, func() {
		line, err := lines.Lookup(ctx, random.IntN(*servedRows))
		if err == nil {
			_, err = line.Value(ctx, "sale.day")
		}
		if err != nil {
			b.Fatal(err)
		}
	})

	versus(b, "analysis", "duckdb", func() {
		sure(db.ExecContext(ctx, `SELECT region, sum(amount), count(*) FROM lines LEFT JOIN orders ON orders.id = order_id
			LEFT JOIN customers ON customers.id = customer_id GROUP BY region ORDER BY region`))(b)
	}, func() { sure(r.Analyze(ctx, byRegion))(b) })
}

// versus measures a rival, if there is one, and then the store. Both run once beforehand.
func versus(b *testing.B, job, rivalName string, rival, ours func()) {
	var rivalTime float64
	measure := func(name string, work func()) {
		b.Run(job+"/"+name, func(b *testing.B) {
			work()
			for b.Loop() {
				work()
			}
			if each := b.Elapsed().Seconds() / float64(b.N); name == rivalName {
				rivalTime = each
			} else if rivalTime > 0 {
				b.ReportMetric(rivalTime/each, "times-faster")
			}
		})
	}
	if rival != nil {
		measure(rivalName, rival)
	}
	measure("store", ours)
}

// openAllColumns opens a snapshot, and has the first batch of each of its tables in hand.
func openAllColumns(b *testing.B, store *ddm.Store) {
	snapshot, err := store.Snapshot(b.Context(), nil)
	sure(0, err)(b)
	for _, name := range generatedTables {
		for _, failed := range sure(snapshot.Table(b.Context(), "sales."+name))(b).Scan(b.Context()) {
			err = errors.Join(err, failed)
			break
		}
	}
	sure(0, errors.Join(err, snapshot.Close()))(b)
}

// duckDBOver returns a DuckDB that stays open and keeps the files' footers.
func duckDBOver(b *testing.B, m *market) *sql.DB {
	db := sure(sql.Open("duckdb", "?autoinstall_known_extensions=false&autoload_known_extensions=false"))(b)
	b.Cleanup(func() { sure(0, db.Close())(b) })
	db.SetMaxOpenConns(1)
	sure(db.ExecContext(b.Context(), "SET parquet_metadata_cache = true"))(b)
	for _, name := range generatedTables {
		table := sure(m.lake.Snapshot(b.Context(), "sales."+name))(b)
		var paths []string
		for _, file := range table.Files {
			paths = append(paths, sqltoken.QuoteText(table.FileLocation(file)))
		}
		sure(db.ExecContext(b.Context(), fmt.Sprintf("CREATE VIEW %s AS FROM read_parquet([%s])", name, strings.Join(paths, ", "))))(b)
		sure(0, table.Close())(b)
	}
	return db
}
