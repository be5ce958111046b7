package testenv_test

import (
	"testing"

	"github.com/lakelift/lakelift/internal/testenv"
)

func TestSamplesLoad(t *testing.T) {
	for name, c := range map[string]struct {
		server func(testing.TB) string
		load   func(testing.TB, string)
		table  string
		rows   int
	}{
		"Sakila on MariaDB":     {testenv.MariaDB, testenv.Sakila, "rental", 16044},
		"Chinook on MySQL":      {testenv.MySQL, testenv.Chinook, "Track", 3503},
		"Chinook on PostgreSQL": {testenv.Postgres, testenv.Chinook, "track", 3503},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := c.server(t)
			c.load(t, url)
			var rows int
			err := testenv.DB(t, url).QueryRowContext(t.Context(), "SELECT count(*) FROM "+c.table).Scan(&rows)
			if err != nil || rows != c.rows {
				t.Errorf("%s has %d rows (%v), want %d", c.table, rows, err, c.rows)
			}
		})
	}
}

func TestProxyCutsOneAnswerAndCarriesOn(t *testing.T) {
	t.Parallel()
	proxy := testenv.Proxy(t, testenv.MySQL(t))
	db := testenv.DB(t, proxy.URL())
	var text string
	query := func() error { return db.QueryRowContext(t.Context(), "SELECT repeat('x', 100000)").Scan(&text) }

	proxy.CutAfter(50_000)
	if err := query(); err == nil {
		t.Error("the answer got past the cut")
	}
	if err := query(); err != nil || proxy.Cuts() != 1 {
		t.Errorf("after %d cuts: %v", proxy.Cuts(), err)
	}
}
