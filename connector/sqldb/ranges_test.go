package sqldb_test

import (
	"fmt"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/connectortest"
	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/schema"
)

func TestChunksAreBalancedAndHoldEachRowOnce(t *testing.T) {
	const rows, chunks = 240, 6
	onEachServer(t, func(t *testing.T, db database) {
		db.exec(`CREATE TABLE t (id INT PRIMARY KEY, skewed BIGINT, word VARCHAR(20), day DATE, at $instant, wide DECIMAL(30,2),
			raw ` + db.either("VARBINARY(8)", "bytea") + `, ratio ` + db.either("FLOAT", "real") + `, region INT, holey INT)`)
		db.fill("t", rows, func(i int) string {
			holey := fmt.Sprint(i)
			if i%40 == 0 {
				holey = "NULL"
			}
			return fmt.Sprintf(`%d, %d, '%s%d', '%d-03-01', '2024-01-01 00:00:00.%06d', 1234567890123456789012%03d.5, %s, 0.%d1, %d, %s`,
				i, int64(i)*int64(i)*int64(i)*int64(i)*int64(i)*int64(i)*int64(i), []string{"0000", "aaaa", "ZZZZ", "Émile"}[i%4], i, 1900+i, i, i,
				fmt.Sprintf(db.either("X'%02xff'", `'\x%02xff'`), i), i, i%2, holey)
		})
		source := db.source(sqldb.Options{MaxConnections: 1})
		for _, by := range [][]string{nil, {"skewed"}, {"word"}, {"day"}, {"at"}, {"wide"}, {"raw"}, {"ratio"}, {"holey"}, {"region", "word"}, {"region", "holey", "id"}} {
			dataset := schema.Dataset{Table: "t", Chunks: chunks, ChunkBy: by}
			session, all := start(t, source, dataset)
			var ids [][]string
			for _, chunk := range all {
				before := len(ids)
				err := session.Read(t.Context(), chunk, sink(func(b connector.Batch) error {
					for row := range int(b.Rows.NumRows()) {
						ids = append(ids, []string{b.Rows.Column(0).ValueStr(row)})
					}
					return nil
				}))
				if n := len(ids) - before; err != nil || len(all) != chunks || n < rows/chunks-8 || n > rows/chunks+8 {
					t.Errorf("by %v: chunk %d of %d has %d rows (%v)", by, chunk.Index, len(all), n, err)
				}
			}
			expectIDs(t, ids, upTo(rows)...)
			must(t, session.Close())
		}
	})
}

func TestMoreChunksThanValues(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE t (id INT, flag INT)", "INSERT INTO t VALUES (1, 0), (2, 0), (3, 0), (4, NULL), (5, 1)")
		for _, by := range [][]string{nil, {"flag"}, {"id"}} {
			expectIDs(t, read(t, db.source(), schema.Dataset{Table: "t", Chunks: 8, ChunkBy: by}).Rows, upTo(5)...)
		}
	})
}

func TestLargeTablesAreDividedByThemselves(t *testing.T) {
	onEachServer(t, func(t *testing.T, db database) {
		db.exec("CREATE TABLE n (i INT)", "CREATE TABLE t (id INT PRIMARY KEY)")
		db.fill("n", 500, func(i int) string { return fmt.Sprint(i) })
		db.exec("INSERT INTO t SELECT a.i * 500 + b.i FROM n a, n b ORDER BY 1", db.either("ANALYZE TABLE t", "ANALYZE t"))
		session, chunks := start(t, db.source(), schema.Dataset{Table: "t"})
		for _, chunk := range chunks {
			if n, err := countRows(t, session, chunk); n != 125_000 {
				t.Errorf("chunk %d of %d has %d rows (%v)", chunk.Index, len(chunks), n, err)
			}
		}
		if small := connectortest.Read(t, db.source(), connector.Request{Dataset: schema.Dataset{Table: "n"}}); small.Chunks != 1 {
			t.Errorf("a small table has %d chunks", small.Chunks)
		}
	})
}
