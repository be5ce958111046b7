package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lakelift/lakelift/internal/testenv"
)

func TestAKilledFullLoadCarriesOnFromItsChunks(t *testing.T) {
	t.Parallel()
	database := testenv.MySQL(t)
	testenv.Exec(t, database, "CREATE TABLE orders (id INT PRIMARY KEY, note INT, changed DATE)", `INSERT INTO orders
		WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 80) SELECT i, 0, MAKEDATE(1940 + i, 1) FROM n`)
	// Order 55, in the sixth chunk, cannot be read while the test holds the lock.
	p := newProject(t, fmt.Sprintf(`
lake: lake
sources: {shop: %q}
schemas:
  sales:
    tables:
      orders:
        source: shop
        query: SELECT *, IF(id = 55, GET_LOCK(DATABASE(), 600) + RELEASE_LOCK(DATABASE()), 2) AS gate FROM orders
        key: id
        cursor: changed
        chunks: 8
`, database))
	pool := testenv.DB(t, database)
	gate, err := pool.Conn(t.Context())
	check(t, err)
	defer gate.Close()
	_, err = gate.ExecContext(t.Context(), "DO GET_LOCK(DATABASE(), 0)")
	check(t, err)

	load := p.command("run", "plan.yaml")
	check(t, load.Start())
	for waiting, deadline := 0, time.Now().Add(time.Minute); waiting == 0 && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		check(t, pool.QueryRow("SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User lock'").Scan(&waiting))
	}
	check(t, load.Process.Kill())
	if load.Wait() == nil {
		t.Fatal("the load ended before it was killed")
	}
	_, err = gate.ExecContext(t.Context(), "DO RELEASE_LOCK(DATABASE())")
	check(t, err)

	testenv.Exec(t, database, "DELETE FROM orders WHERE id IN (1, 80)", "UPDATE orders SET note = 1, changed = '2024-01-01' WHERE id IN (2, 79)",
		"INSERT INTO orders VALUES (0, 2, NULL)")
	if stdout, stderr := p.expect(0, "run", "plan.yaml"); !strings.Contains(stdout+stderr, "from its 5 finished chunks") {
		t.Errorf("the next run says:\n%s%s", stdout, stderr)
	}
	p.expect(0, "verify", "plan.yaml")
	if rows := testenv.DeltaRows(t, p.table("sales.orders"), "")[1:]; len(rows) != 79 {
		t.Errorf("got %d rows", len(rows))
	}
}
