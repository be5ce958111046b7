package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// script is an MV over the table t.
type script struct {
	name, title, sql string
	columns          []column
}

func scripts() []script {
	return []script{{
		"mv-rows", "an MV of most rows", "SELECT *, amount * quantity AS total FROM t WHERE status <> 'cancelled'",
		append(orders(0).columns, column{Name: "total", Type: "DECIMAL(38,2)"}),
	}, {
		"mv-groups", "an MV of sums", "SELECT customer_id, status, count(*) AS n, sum(amount) AS total, max(order_date) AS latest FROM t GROUP BY ALL",
		[]column{
			{Name: "customer_id", Type: integer}, {Name: "status", Type: varchar}, {Name: "n", Type: bigint},
			{Name: "total", Type: "DECIMAL(38,2)"}, {Name: "latest", Type: date},
		},
	}}
}

// view races an MV against DuckDB alone, which reads the same files of the lake.
func (b *bench) view(t table, s script) work {
	return work{t.name + "/" + s.name, s.title, func(ctx context.Context) ([]contender, error) {
		file, err := b.file(t, t.all(), csvFormat)
		if err != nil {
			return nil, err
		}
		folder := b.scratch("lake")
		text := fmt.Sprintf("lake: %q\nsources: {data: %q}\nschemas: {bench: {mvs: {v: %q}, tables: {t: {source: data, key: id, files: %q, columns: {amount: %q}}}}}\n",
			folder, filepath.Dir(file), s.sql, filepath.Base(file), decimal)
		if err := os.WriteFile(folder+".yaml", []byte(text), 0o600); err != nil {
			return nil, err
		}
		load := func(ctx context.Context, object string) (sample, error) {
			_, cost, err := execute(exec.CommandContext(ctx, b.command, "run", folder+".yaml", "--object", object))
			return cost, err
		}
		if _, err := load(ctx, "bench.t"); err != nil {
			return nil, err
		}
		j := newJob(t, file)
		j.SQL, j.Result, j.Lake = s.sql, s.columns, filepath.Join(folder+".start", "source", "bench", "t")
		ours := contender{
			name: "Lakelift", folder: folder, result: filepath.Join(folder, "source", "bench", "v"), want: j,
			run: func(ctx context.Context) (sample, error) { return load(ctx, "bench.v") },
		}
		return []contender{ours, b.peer("DuckDB to bare Parquet", "duckdb_view", j, target{1 / 1.3, 1 / 1.3})}, ours.keep()
	}}
}
