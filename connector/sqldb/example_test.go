package sqldb_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/schema"
)

// sqlite differs from the standard in how it limits a result.
type sqlite struct{ sqldb.Standard }

func (sqlite) Nth(query string, skip int64) string {
	return fmt.Sprintf("%s LIMIT 1 OFFSET %d", query, skip)
}

// Any database/sql driver becomes a source, given a dialect.
func Example() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	source, err := sqldb.New(db, sqlite{})
	if err != nil {
		log.Fatal(err)
	}

	// The loader makes these calls for each dataset of a plan.
	session, err := source.Open(ctx, request(schema.Dataset{
		PreSQL: []string{"CREATE TABLE cities (name TEXT)", "INSERT INTO cities VALUES ('Oslo'), ('Lima')"},
		Table:  "cities",
	}))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := session.Describe(ctx); err != nil {
		log.Fatal(err)
	}
	chunks, err := session.Chunks(ctx)
	if err != nil {
		log.Fatal(err)
	}
	err = session.Read(ctx, chunks[0], sink(func(batch connector.Batch) error {
		fmt.Println(batch.Rows.Column(0))
		return nil
	}))
	fmt.Println(err, session.Close(), source.Close())
	// Output:
	// ["Oslo" "Lima"]
	// <nil> <nil> <nil>
}
