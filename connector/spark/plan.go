package spark

import (
	"regexp"
	"strings"
)

// planNode is an operator in the text of one of Spark's logical plans.
type planNode struct {
	kind, arguments string

	// inner holds the plans within the arguments: subqueries, and those of a WITH.
	children, inner []*planNode

	parent *planNode
	depth  int
}

var planLine = regexp.MustCompile(`^((?:[:+ ][- ] )*)[!']?(\w+) ?(.*)`)

// parsePlan reads the tree under a heading of EXPLAIN EXTENDED, past skip lines.
// It returns nil if there is none.
func parsePlan(explained, heading string, skip int) *planNode {
	_, text, _ := strings.Cut(explained, "== "+heading+" ==\n")
	text, _, _ = strings.Cut(text, "\n\n== ")
	lines := strings.Split(strings.TrimSpace(text), "\n")
	var root, last *planNode
	for _, line := range lines[min(skip, len(lines)):] {
		m := planLine.FindStringSubmatch(line)
		if m == nil {
			return nil
		}
		n := &planNode{kind: m[2], arguments: m[3], depth: len(m[1]) / 3, parent: last}
		for n.parent != nil && n.parent.depth >= n.depth {
			n.parent = n.parent.parent
		}
		switch last = n; {
		case root == nil:
			root = n
		case n.parent == nil:
			return nil
		case n.depth == n.parent.depth+1:
			n.parent.children = append(n.parent.children, n)
		default:
			n.parent.inner = append(n.parent.inner, n)
		}
	}
	return root
}

// splitList cuts text at the commas that no bracket encloses.
func splitList(text string) (items []string) {
	depth, start := 0, 0
	for i, c := range []byte(text) {
		switch c {
		case '(', '[':
			depth++
		case ')', ']':
			depth--
		case ',':
			if depth == 0 {
				items, start = append(items, strings.TrimSpace(text[start:i])), i+1
			}
		}
	}
	if text != "" {
		items = append(items, strings.TrimSpace(text[start:]))
	}
	return items
}

// bracketed returns the items of a list such as [a, b].
func bracketed(list string) []string {
	return splitList(strings.TrimSuffix(strings.TrimPrefix(list, "["), "]"))
}
