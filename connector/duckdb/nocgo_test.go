//go:build !cgo

package duckdb_test

import (
	"errors"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/duckdb"
)

func TestEveryCallSaysWhatIsMissing(t *testing.T) {
	q := connector.Query{SQL: "SELECT 1"}
	_, inspectErr := duckdb.New().Inspect(t.Context(), q)
	_, describeErr := duckdb.New().Describe(t.Context(), q)
	_, runErr := duckdb.New().Run(t.Context(), q, connector.Output{Folder: t.TempDir()})
	for _, err := range []error{inspectErr, describeErr, runErr} {
		if !errors.Is(err, duckdb.ErrUnavailable) {
			t.Errorf("got %v", err)
		}
	}
}
