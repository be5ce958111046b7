package connector

import "github.com/apache/arrow/go/v15/arrow"

// Sink takes what a session reads from one chunk. It is not safe for
// concurrent use, and it blocks while the lake is busy.
type Sink interface {
	// Write takes a batch, and is done with its memory on return, so the
	// caller may release or reuse it.
	Write(batch Batch) error

	// Count adds n to a figure of the table's report, such as "zero dates".
	Count(name string, n int64)

	// SetAside stores a record that could not be loaded in the table's
	// bad-records table, in the same commit as the rows.
	SetAside(record BadRecord) error
}

// Batch is some rows, and what to do with them.
type Batch struct {
	// Rows has the described columns, with the described types. In an Upsert,
	// a column that is left out keeps the value that the key's row had, and
	// is NULL otherwise.
	Rows arrow.Record

	Op Op

	// Locate, if set, says where a row of Rows came from, for messages:
	// "may.csv line 812". By default a row is named by its key.
	Locate func(row int) string
}

// Op is what a batch does to its table.
type Op int

const (
	// Upsert adds rows, each replacing the row with its key.
	Upsert Op = iota

	// Delete removes the rows with the batch's keys. It needs only the key
	// columns, and takes its turn among the Upserts in source order.
	Delete

	// Retract removes the rows from earlier loads of this dataset that equal
	// a row of the batch in the columns that the batch has. It needs no key.
	Retract

	// Refresh brings rows that were loaded before again, to fill in a new
	// column. They yield to any Upsert, and to rows of other datasets.
	Refresh

	// Keep lists keys that exist. When a load has Keep batches, even empty
	// ones, the earlier rows of this dataset that none of them lists are removed.
	Keep
)

// BadRecord is input that could not become a row.
type BadRecord struct {
	File   string
	Line   int64 // from 1; zero where the format has no lines
	Text   string
	Reason string
}
