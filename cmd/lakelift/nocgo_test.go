//go:build !cgo

package main

import (
	"strings"
	"testing"
)

func TestWithoutCgoOnlySQLIsMissing(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
lake: lake
sources: {inbox: inbox}
schemas: {sales: {tables: {orders: {source: inbox, files: "*.csv"}}, mvs: {copy: FROM orders}}}`)
	p.write("inbox/1.csv", "id\n1")
	stdout, stderr := p.expect(2, "run", "plan.yaml")
	if stdout != "" || !strings.Contains(stderr, "sales.copy") || !strings.Contains(stderr, "CGO_ENABLED=1") {
		t.Errorf("want no work, and word of the object and of cgo:\n%s%s", stdout, stderr)
	}
	p.run("--object", "sales.orders")
}
