// Quickstart loads a day's CSV file of orders into a new lake, loads the next
// day's changes on top, and prints what was deduplicated. It needs no server.
//
//	go run ./examples/quickstart          # in a temporary folder
//	go run ./examples/quickstart ./demo   # in a folder that stays
package main

import (
	"context"
	"embed"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/files"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

//go:embed data
var deliveries embed.FS

var sales = schema.Schema{
	Name: "sales",
	Tables: []schema.Table{{
		Name:     "orders",
		Key:      []string{"id"},
		Columns:  []schema.Column{{Name: "amount", Type: schema.Decimal(12, 2)}},
		Datasets: []schema.Dataset{{Source: "inbox", Files: "*.csv", Incremental: true}},
	}},
}

func main() {
	if err := run(context.Background(), os.Stdout, os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, args []string) error {
	if len(args) > 0 {
		return demonstrate(ctx, out, args[0])
	}
	dir, err := os.MkdirTemp("", "lakelift-quickstart-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return demonstrate(ctx, out, dir)
}

func demonstrate(ctx context.Context, out io.Writer, dir string) error {
	lake, err := storage.Open(ctx, filepath.Join(dir, "lake"))
	if err != nil {
		return err
	}
	defer lake.Close()
	folder := filepath.Join(dir, "inbox")
	inbox, err := files.Open(folder)
	if err != nil {
		return err
	}
	plan := loader.LoadPlan{Lake: lake, Sources: map[string]connector.Source{"inbox": inbox}, Schemas: []schema.Schema{sales}}

	// The last file comes twice, to show that running a plan again is safe.
	for _, name := range []string{"2024-05-17.csv", "2024-05-18.csv", "2024-05-18.csv"} {
		if err := deliver(name, folder); err != nil {
			return err
		}
		report, err := loader.Run(ctx, plan)
		if err != nil {
			return err
		}
		r := report.Object("sales.orders")
		fmt.Fprintf(out, "%s: %s. Read %d: inserted %d, updated %d, unchanged %d, duplicates dropped %d.\n",
			name, r.Status, r.Read, r.Inserted, r.Updated, r.Unchanged, r.Duplicates)
	}
	return printOrders(ctx, out, lake)
}

func deliver(name, folder string) error {
	data, err := deliveries.ReadFile("data/" + name)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, name), data, 0o666)
}

type order struct {
	ID     int
	Status string
	Amount string // a decimal, digit for digit
}

func printOrders(ctx context.Context, out io.Writer, lake *storage.Lake) error {
	snapshot, err := lake.Snapshot(ctx, "sales.orders")
	if err != nil {
		return err
	}
	defer snapshot.Close()
	var orders []order
	for o, err := range storage.Rows[order](ctx, snapshot) {
		if err != nil {
			return err
		}
		orders = append(orders, o)
	}
	slices.SortFunc(orders, func(a, b order) int { return a.ID - b.ID })
	fmt.Fprintf(out, "\nsales.orders, Delta version %d:\n", snapshot.Version.Number)
	for _, o := range orders {
		fmt.Fprintf(out, "%6d  %-9s  %6s\n", o.ID, o.Status, o.Amount)
	}
	return nil
}
