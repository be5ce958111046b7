package sqldb_test

import (
	"crypto/rand"
	"flag"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/connectortest"
	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/schema"
)

// TestMain runs more tests at once than a small machine has cores, since they
// mostly wait for a server. The command line can still set another number.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

func TestConformance(t *testing.T) {
	for name, fresh := range map[string]func(testing.TB) string{"mysql": testenv.MySQL, "mariadb": testenv.MariaDB, "postgres": testenv.Postgres} {
		t.Run(name, func(t *testing.T) { connectortest.Run(t, harness{fresh(t)}) })
	}
}

type harness struct{ url string }

func (h harness) Create(t *testing.T, rows []connectortest.Row) (connector.Source, schema.Dataset) {
	db := database{t, h.url}
	dataset := schema.Dataset{Table: "t" + strings.ToLower(rand.Text()), Cursor: "id", Chunks: 3}
	db.exec("CREATE TABLE " + dataset.Table + " (id BIGINT PRIMARY KEY, name TEXT)" + db.either(" CHARSET utf8mb4", ""))
	h.Add(t, dataset, rows)
	return db.source(), dataset
}

func (h harness) Add(t *testing.T, dataset schema.Dataset, rows []connectortest.Row) {
	db := database{t, h.url}
	if len(rows) == 0 {
		return
	}
	db.fill(dataset.Table, len(rows), func(i int) string {
		row := rows[i-1]
		if row.Name == nil {
			return fmt.Sprintf("%d, NULL", row.ID)
		}
		return fmt.Sprintf(db.either("%d, X'%x'", `%d, convert_from('\x%x', 'UTF8')`), row.ID, *row.Name)
	})
}

func (h harness) Traits() connectortest.Traits {
	const wrong = "not-the-p@ssword"
	return connectortest.Traits{
		Incremental: true,
		Chunks:      true,
		Missing: func(t *testing.T) (connector.Source, schema.Dataset) {
			return database{t, h.url}.source(), schema.Dataset{Table: "missing"}
		},
		Denied: func(t *testing.T) (connector.Source, schema.Dataset) {
			scheme, _, _ := strings.Cut(h.url, "://")
			_, address, _ := strings.Cut(h.url, "@")
			return database{t, scheme + "://nobody:" + wrong + "@" + address}.source(), schema.Dataset{Table: "any"}
		},
		Secrets: []string{wrong},
	}
}
