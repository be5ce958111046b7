package spark

import (
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
)

var _ connector.Deduplicator = (*Engine)(nil)

// Comparable implements [connector.Deduplicator].
func (*Engine) Comparable(column string, t arrow.DataType) string {
	switch {
	case arrow.IsFloating(t.ID()):
		return "CAST(" + column + " AS string)"
	case isComparable(t):
		return column
	}
	return ""
}

// isComparable is false where Spark has no equality, or takes -0 for 0.
func isComparable(t arrow.DataType) bool {
	nested, ok := t.(arrow.NestedType)
	if !ok {
		return !arrow.IsFloating(t.ID())
	}
	return t.ID() != arrow.MAP && !slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return !isComparable(f.Type) })
}
