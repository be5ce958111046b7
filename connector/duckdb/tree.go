//go:build cgo

package duckdb

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
)

// node is an object in the JSON that DuckDB prints for a syntax tree or a plan.
// It is untyped so that a walk misses no part, not even one that a later DuckDB
// adds. A field that is absent reads as empty.
type node map[string]any

// serialize calls json_serialize_sql or json_serialize_plan. What DuckDB says
// against the SQL is in the tree.
func serialize(ctx context.Context, db *database, function, sql string) (node, error) {
	text, err := db.text(ctx, "SELECT "+function+"($1::VARCHAR, skip_null := true)::VARCHAR", sql)
	if err != nil {
		return nil, err
	}
	var tree node
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return nil, fmt.Errorf("the script is too complex to check: %w", err)
	}
	return tree, nil
}

func (n node) text(key string) string {
	text, _ := n[key].(string)
	return text
}

func (n node) flag(key string) bool { return n[key] == true }

// number returns -1 for a field that is absent, or DuckDB's mark for "none".
func (n node) number(key string) int { return toIndex(n[key]) }

func toIndex(value any) int {
	if f, ok := value.(float64); ok && f <= math.MaxInt32 {
		return int(f)
	}
	return -1
}

func (n node) child(key string) node {
	child, _ := n[key].(map[string]any)
	return child
}

func (n node) list(key string) []any {
	list, _ := n[key].([]any)
	return list
}

// nodes returns the objects in a field, however deep in arrays they are.
func (n node) nodes(key string) []node { return appendNodes(nil, n[key]) }

func appendNodes(dst []node, value any) []node {
	switch v := value.(type) {
	case map[string]any:
		return append(dst, v)
	case []any:
		for _, element := range v {
			dst = appendNodes(dst, element)
		}
	}
	return dst
}

func (n node) texts(key string) []string {
	var texts []string
	for _, element := range n.list(key) {
		text, _ := element.(string)
		texts = append(texts, text)
	}
	return texts
}

// children yields every object directly below n with its field's name, in a fixed order.
func (n node) children() iter.Seq2[string, node] {
	return func(yield func(string, node) bool) {
		for _, key := range slices.Sorted(maps.Keys(n)) {
			for _, child := range n.nodes(key) {
				if !yield(key, child) {
					return
				}
			}
		}
	}
}

// visit calls f for n and all below it, but for the private data of bound
// functions and the bodies of lambdas, which number their columns their own way.
func (n node) visit(f func(node)) {
	f(n)
	for key, child := range n.children() {
		if key != "function_data" && key != "lambda_expr" {
			child.visit(f)
		}
	}
}
