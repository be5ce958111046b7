//go:build cgo

package duckdb

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakelift/lakelift/connector"
)

var (
	// tableFunctions compute their rows. All others read files or DuckDB's own state.
	tableFunctions = []string{
		"generate_series", "json_each", "json_tree", "pg_timezone_names", "range", "repeat", "repeat_row", "unnest",
	}

	// pryingFunctions show settings, variables, definitions or the statistics
	// of hidden rows, run SQL of their own, or act on the database.
	pryingFunctions = []string{
		"current_query", "current_setting", "currval", "format_type", "get_block_size", "getvariable", "index_key",
		"json_serialize_plan", "json_serialize_sql", "json_deserialize_sql", "duckdb_format_sql", "nextval",
		"pg_get_constraintdef", "pg_get_viewdef", "pg_sleep", "setval", "sleep_ms", "stats", "write_log",
	}

	// clockWords need no brackets, so the parser takes them for columns.
	clockWords = []string{"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}

	volatileFunctions = []string{
		"ago", "current_connection_id", "current_localtime", "current_localtimestamp", "current_query_id",
		"current_transaction_id", "gen_random_uuid", "get_current_time", "get_current_timestamp", "now",
		"pg_conf_load_time", "pg_postmaster_start_time", "random", "today", "transaction_timestamp",
		"txid_current", "uuid", "uuidv4", "uuidv7",
	}

	arithmetic = []string{"+", "-", "*", "/", "//", "%", "**", "^"}
)

// usage is all that a syntax tree reaches for.
type usage struct {
	tables     []tableUse  // in the script's order
	parameters []parameter // in the script's order
	ctes       []string
	volatile   bool
}

type tableUse struct {
	name      connector.ObjectName
	qualified bool
	start     int
}

// parameter is one mention of a variable.
type parameter struct {
	name       string
	start, end int
	operand    bool // of arithmetic
	cast       bool // by the script
}

// scope is the chain of CTE names that a part of a query can see.
type scope struct {
	name      string
	recursing bool // this is the CTE's own recursive half
	outer     *scope
}

func (s *scope) find(name string) *scope {
	for s != nil && s.name != lowerASCII(name) {
		s = s.outer
	}
	return s
}

// usageOf walks a query, and refuses whatever could reach past its inputs.
func usageOf(root node, schema string) (usage, error) {
	w := walker{schema: schema}
	if err := w.walk(root, nil, nil); err != nil {
		return usage{}, err
	}
	slices.SortStableFunc(w.tables, func(a, b tableUse) int { return a.start - b.start })
	slices.SortStableFunc(w.parameters, func(a, b parameter) int { return a.start - b.start })
	return w.usage, nil
}

type walker struct {
	usage
	schema string
}

// walk takes in n and all below it. The parent is the expression that holds n.
func (w *walker) walk(n, parent node, visible *scope) error {
	for _, cte := range n.child("cte_map").nodes("map") {
		if err := w.walk(cte.child("value"), nil, visible); err != nil {
			return err
		}
		w.ctes = append(w.ctes, cte.text("key"))
		visible = &scope{name: lowerASCII(cte.text("key")), outer: visible}
	}
	if n.text("class") != "" {
		if err := w.expression(n, parent); err != nil {
			return err
		}
		parent = n
	} else if err := w.relation(n, visible); err != nil {
		return err
	}
	for key, child := range n.children() {
		if key == "cte_map" {
			continue
		}
		inner := visible
		if key == "right" && n.text("type") == "RECURSIVE_CTE_NODE" {
			inner = &scope{name: lowerASCII(n.text("cte_name")), recursing: true, outer: visible}
		}
		if err := w.walk(child, parent, inner); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) relation(n node, visible *scope) error {
	if sample := n.child("sample"); sample != nil && sample.number("seed") < 0 {
		w.volatile = true
	}
	switch kind := n.text("type"); kind {
	case "BASE_TABLE":
		return w.table(n, visible)
	case "TABLE_FUNCTION":
		if name := n.child("function").text("function_name"); !slices.Contains(tableFunctions, lowerASCII(name)) {
			return notAllowed(name)
		}
	case "SHOW_REF":
		if n.child("query") == nil {
			return errors.New("a script can read only the lake's objects, so it cannot use SHOW")
		}
	case "SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE":
	default:
		if strings.HasSuffix(kind, "_NODE") {
			return errNotAQuery
		}
	}
	return nil
}

func (w *walker) table(n node, visible *scope) error {
	path := n.child("qualified_name").texts("path")
	use := tableUse{start: n.number("query_location")}
	switch len(path) {
	case 1:
		if visible.find(path[0]) != nil {
			return nil
		}
		if w.schema == "" {
			return fmt.Errorf("%q needs its schema: write schema.object", path[0])
		}
		use.name = connector.ObjectName{Schema: w.schema, Object: path[0]}
	case 2:
		if cte := visible.find(path[1]); cte != nil && cte.recursing && lowerASCII(path[0]) == "recurring" {
			return nil
		}
		use.name, use.qualified = connector.ObjectName{Schema: path[0], Object: path[1]}, true
	default:
		return fmt.Errorf("%s is not the name of an object: write schema.object", strings.Join(path, "."))
	}
	w.tables = append(w.tables, use)
	return nil
}

func (w *walker) expression(n, parent node) error {
	switch n.text("class") {
	case "PARAMETER":
		start := n.number("query_location")
		w.parameters = append(w.parameters, parameter{
			name:    n.text("identifier"),
			start:   start,
			end:     start + n.number("query_location_length"),
			operand: slices.Contains(arithmetic, parent.text("function_name")),
			cast:    parent.text("class") == "CAST",
		})
	case "COLUMN_REF":
		if names := n.texts("column_names"); len(names) == 1 && slices.Contains(clockWords, lowerASCII(names[0])) {
			w.volatile = true
		}
	}
	name := lowerASCII(n.text("function_name"))
	if slices.Contains(pryingFunctions, name) || strings.HasPrefix(name, "__internal") {
		return notAllowed(name)
	}
	sinceToday := name == "age" && len(n.nodes("arguments")) < 2
	if sinceToday || slices.Contains(volatileFunctions, name) || slices.Contains(clockWords, name) {
		w.volatile = true
	}
	return nil
}

func notAllowed(function string) error {
	return fmt.Errorf("a script can read only the lake's objects, so it cannot call %s", function)
}
