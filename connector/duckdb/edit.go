//go:build cgo

package duckdb

import (
	"slices"
	"strings"
)

// edit replaces the bytes from start to end of a script.
type edit struct {
	start, end int
	text       string
}

// applyEdits makes edits that do not overlap.
func applyEdits(sql string, edits []edit) string {
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })
	var b strings.Builder
	done := 0
	for _, e := range edits {
		b.WriteString(sql[done:e.start])
		b.WriteString(e.text)
		done = e.end
	}
	b.WriteString(sql[done:])
	return b.String()
}
