// Package connectortest tests a [connector.Source]. [Run] holds one to the
// contract that the loader relies on, and [Read] reads a dataset for tests of
// what is particular to the source. Neither needs a lake.
package connectortest

import (
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/schema"
)

// Row is a row of the datasets that [Run] asks for. They have the columns id
// and name, in any letter case, and may have others.
type Row struct {
	// ID is unique, and greater than that of any earlier row, so it can be
	// both key and cursor.
	ID int64

	// Name is any text of up to 1,000 characters other than NUL. Nil is NULL.
	Name *string
}

// Harness makes datasets for [Run], which uses one at a time.
type Harness interface {
	// Create returns a source, and a new dataset in it that holds rows. There
	// may be none. It frees both through t.Cleanup.
	Create(t *testing.T, rows []Row) (connector.Source, schema.Dataset)

	// Add adds rows to the dataset that Create returned last.
	Add(t *testing.T, dataset schema.Dataset, rows []Row)

	Traits() Traits
}

// Traits says what a source supports. A check that needs more is skipped.
type Traits struct {
	// Incremental says that Create's datasets can be loaded by their changes.
	Incremental bool

	// Chunks says that Create's datasets of thousands of rows are read in
	// several chunks.
	Chunks bool

	// EmptyIsNull says that the source has no empty string, as in Oracle.
	EmptyIsNull bool

	// Missing returns a dataset that does not exist.
	Missing func(t *testing.T) (connector.Source, schema.Dataset)

	// Denied returns a source that is turned away, as for a wrong password.
	Denied func(t *testing.T) (connector.Source, schema.Dataset)

	// Secrets are the passwords and tokens of those sources. None may show in
	// an error, a note, the log or the state.
	Secrets []string
}
