package connector_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"time"

	"github.com/lakelift/lakelift/connector"
)

// A function that yields structs is a source. This one remembers the last
// ticket that it gave, so an incremental load brings only newer ones.
func ExampleFromRows() {
	type Ticket struct {
		Number   string
		OpenedAt time.Time `lake:",micros"`
		Assignee *string
	}
	tickets := []Ticket{{Number: "T-001", OpenedAt: time.Now()}, {Number: "T-002", OpenedAt: time.Now()}}

	source := connector.FromRows(func(_ context.Context, req connector.Request) iter.Seq2[Ticket, error] {
		return func(yield func(Ticket, error) bool) {
			for _, ticket := range tickets {
				if ticket.Number <= req.State.Get("last") {
					continue
				}
				if !yield(ticket, nil) {
					return
				}
				req.State.Set("last", ticket.Number)
			}
		}
	})

	// The source is ready for a plan's Sources. These are its columns:
	ctx := context.Background()
	session, err := source.Open(ctx, connector.Request{DryRun: true})
	if err != nil {
		log.Fatal(err)
	}
	description, err := session.Describe(ctx)
	if err := errors.Join(err, session.Close()); err != nil {
		log.Fatal(err)
	}
	for _, column := range description.Schema.Fields() {
		fmt.Println(column.Name, column.Type)
	}
	// Output:
	// number utf8
	// opened_at timestamp[us, tz=UTC]
	// assignee utf8
}

func ExampleEncodeRows() {
	type Payment struct {
		OrderID int64
		Amount  string `lake:"amount,decimal(12,2)"`
	}
	rec, err := connector.EncodeRows([]Payment{{1, "12.5"}, {2, "0.99"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rec.NumRows(), "rows of", rec.ColumnName(0), "and", rec.ColumnName(1))

	_, err = connector.EncodeRows([]Payment{{1, "12.5"}, {2, "0.999"}})
	fmt.Println(err)
	// Output:
	// 2 rows of order_id and amount
	// row 2: field Amount: "0.999" has more digits after the point than decimal(12,2) holds
}

// A struct needs only the columns that it cares about, in any type that holds
// their values.
func ExampleDecodeRows() {
	type Payment struct {
		OrderID int64
		Amount  string `lake:"amount,decimal(12,2)"`
	}
	rec, err := connector.EncodeRows([]Payment{{1, "12.5"}, {2, "0.99"}})
	if err != nil {
		log.Fatal(err)
	}

	amounts, err := connector.DecodeRows[struct{ Amount float64 }](rec)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(amounts)
	// Output: [{12.5} {0.99}]
}
