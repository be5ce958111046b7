//go:build cgo

package duckdb

import (
	"slices"
	"strings"
	"testing"
)

// A new DuckDB may bring functions that read its state or the clock. Each must
// be judged before scripts can call it.
func TestEveryImpureFunctionIsJudged(t *testing.T) {
	db, err := openDatabase(t.Context(), limits{})
	if err != nil {
		t.Fatal(err)
	}
	defer db.close()
	names, err := db.text(t.Context(), `SELECT string_agg(DISTINCT function_name, ' ') FROM duckdb_functions()
		WHERE stability <> 'CONSISTENT'
		   OR function_type = 'macro' AND regexp_matches(macro_definition, '(?i)\bfrom\b|current_|random|now\(|getvariable')`)
	if err != nil {
		t.Fatal(err)
	}
	harmless := []string{
		"current_catalog", "current_database", "current_schema", "current_schemas", "error", "in_search_path",
		"setseed", "user", "vector_type",
	}
	judged := slices.Concat(harmless, pryingFunctions, volatileFunctions, clockWords)
	for name := range strings.FieldsSeq(names) {
		if !slices.Contains(judged, name) {
			t.Errorf("%s is in none of the lists", name)
		}
	}
}
