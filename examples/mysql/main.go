// Mysql keeps a lake in step with one table of a MySQL database: in full the
// first time, and by its cursor column from then on.
//
//	export MYSQL_URL=mysql://app:secret@localhost/sakila
//	go run ./examples/mysql -table rental -cursor last_update
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/mysql"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

func main() {
	dir := flag.String("lake", "./lake", "the lake's folder")
	table := flag.String("table", "orders", "the table to load; its primary key becomes the key")
	cursor := flag.String("cursor", "updated_at", "a column that grows whenever a row is written")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, os.Getenv("MYSQL_URL"), *dir, *table, *cursor); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, url, dir, table, cursor string) error {
	shop, err := mysql.Open(url)
	if err != nil {
		return fmt.Errorf("MYSQL_URL: %w", err)
	}
	defer shop.Close()
	lake, err := storage.Open(ctx, dir)
	if err != nil {
		return err
	}
	defer lake.Close()

	report, err := loader.Run(ctx, loader.LoadPlan{
		Lake:    lake,
		Sources: map[string]connector.Source{"shop": shop},
		Schemas: []schema.Schema{{
			Name: "shop",
			Tables: []schema.Table{{
				Name:     table,
				Datasets: []schema.Dataset{{Source: "shop", Table: table, Cursor: cursor}},
			}},
		}},
	})
	if err != nil {
		return err
	}
	r := report.Objects[0]
	fmt.Fprintf(out, "%s: %s load, %d inserted, %d updated, %d rows\n", r.Object, r.Mode, r.Inserted, r.Updated, r.Rows)
	return nil
}
