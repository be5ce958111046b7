// Views keeps a table, its history and two views of it up to date through three
// runs, and prints what each run did, a query's answer and a column's lineage.
// It needs no server, but a C compiler for the embedded engine.
//
//	go run ./examples/views
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/duckdb"
	"github.com/lakelift/lakelift/connector/files"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// The order of loading comes from the scripts, not from this list.
var sales = schema.Schema{
	Name: "sales",
	MVs: []schema.MV{{
		Name: "large_customers",
		SQL:  "SELECT customer, total FROM revenue WHERE total >= :least",
	}, {
		Name: "revenue",
		Key:  []string{"customer"},
		SQL:  "SELECT customer, sum(amount) AS total FROM orders GROUP BY customer",
		// Adds what came to the view's own rows, and takes away what left.
		IncrementalSQL: `
			WITH change AS (
				SELECT customer, amount FROM orders$changed
				UNION ALL SELECT customer, -amount FROM orders$removed)
			SELECT customer, coalesce(any_value(total), 0) + sum(amount) AS total
			FROM change LEFT JOIN revenue USING (customer) GROUP BY customer`,
	}},
	Tables: []schema.Table{{
		Name:     "orders",
		Key:      []string{"id"},
		Columns:  []schema.Column{{Name: "amount", Type: schema.Decimal(12, 2), NotNull: true}},
		Checks:   schema.Checks{Rows: map[string]string{"positive": "amount > 0"}},
		History:  true,
		Datasets: []schema.Dataset{{Source: "inbox", Files: "*.csv", Incremental: true}},
	}},
}

var deliveries = []struct{ name, text string }{
	{"monday.csv", "id,customer,amount\n1,north,120.50\n2,south,18.00\n3,west,64.25\n"},
	{"tuesday.csv", "id,customer,amount\n2,south,180.00\n4,north,7.99\n"},
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	dir, err := os.MkdirTemp("", "lakelift-views-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	lake, err := storage.Open(ctx, filepath.Join(dir, "lake"))
	if err != nil {
		return err
	}
	defer lake.Close()
	inbox, err := files.Open(dir)
	if err != nil {
		return err
	}
	plan := loader.LoadPlan{
		Lake:      lake,
		Sources:   map[string]connector.Source{"inbox": inbox},
		Engine:    duckdb.New(),
		Schemas:   []schema.Schema{sales},
		Variables: map[string]string{"least": "100"},
	}
	for _, d := range deliveries {
		if err := os.WriteFile(filepath.Join(dir, d.name), []byte(d.text), 0o666); err != nil {
			return err
		}
		if err := load(ctx, out, plan, d.name); err != nil {
			return err
		}
	}
	if err := load(ctx, out, plan, "no new file"); err != nil {
		return err
	}
	if err := printLargeCustomers(ctx, out, plan); err != nil {
		return err
	}
	return printLineage(ctx, out, plan)
}

func load(ctx context.Context, out io.Writer, plan loader.LoadPlan, title string) error {
	report, err := loader.Run(ctx, plan)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "After %s:\n", title)
	for _, o := range report.Objects {
		fmt.Fprintf(out, "  %-22s %s, rows: %d\n", o.Object, o.Status, o.Rows)
	}
	return nil
}

func printLargeCustomers(ctx context.Context, out io.Writer, plan loader.LoadPlan) error {
	answer, err := loader.Query(ctx, plan, "SELECT customer, total FROM large_customers ORDER BY total DESC")
	if err != nil {
		return err
	}
	defer answer.Close()
	fmt.Fprintln(out, "Large customers:")
	for rows, err := range answer.Batches() {
		if err != nil {
			return err
		}
		for row := range int(rows.NumRows()) {
			fmt.Fprintf(out, "  %s %s\n", loader.Text(rows.Column(0), row), loader.Text(rows.Column(1), row))
		}
	}
	return nil
}

func printLineage(ctx context.Context, out io.Writer, plan loader.LoadPlan) error {
	graph, err := loader.Lineage(ctx, plan)
	if err != nil {
		return err
	}
	edges, err := graph.Upstream("sales.large_customers.total")
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "Lineage:")
	for _, e := range edges {
		fmt.Fprintf(out, "  %s <- %s\n", e.To, e.From)
	}
	return nil
}
