package main

import (
	"strings"
	"testing"

	"github.com/lakelift/lakelift/internal/testenv"
)

func TestSecondRunLoadsTheChanges(t *testing.T) {
	url, lake := testenv.MySQL(t), t.TempDir()
	var out strings.Builder
	for _, statements := range [][]string{{
		"CREATE TABLE orders (id INT PRIMARY KEY, status TEXT, updated_at TIMESTAMP(6) DEFAULT NOW(6) ON UPDATE NOW(6))",
		"INSERT INTO orders (id, status) VALUES (1, 'open'), (2, 'open')",
	}, {
		"UPDATE orders SET status = 'paid' WHERE id = 1",
		"INSERT INTO orders (id, status) VALUES (3, 'open')",
	}} {
		testenv.Exec(t, url, statements...)
		if err := run(t.Context(), &out, url, lake, "orders", "updated_at"); err != nil {
			t.Fatal(err)
		}
	}
	const want = "shop.orders: full load, 2 inserted, 0 updated, 2 rows\nshop.orders: incremental load, 1 inserted, 1 updated, 3 rows\n"
	if out.String() != want {
		t.Errorf("it printed\n%s", &out)
	}
}
