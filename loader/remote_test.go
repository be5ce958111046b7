//go:build cgo

package loader_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/schema"
)

func TestRemoteTablesAreReadWhereTheyAre(t *testing.T) {
	s := newViews(t, schema.MV{Name: "joined", SQL: "SELECT * FROM delta JOIN hive USING (id)"})
	dir := t.TempDir()
	const write = `
import sys, deltalake, pyarrow as pa, pyarrow.parquet as pq
id = int(sys.argv[2])
deltalake.write_deltalake(sys.argv[1] + "/delta", pa.table({"id": [id], "region": ["A/B"]}), partition_by=["region"], mode="append")
pq.write_to_dataset(pa.table({"id": pa.array([id], pa.uint32()), "year": [2023 + id], "zip": ["01220"]}), sys.argv[1] + "/hive", partition_cols=["year", "zip"])`
	testenv.Python(t, write, dir, "1")
	s.Schemas[0].RemoteTables = []schema.RemoteTable{{Name: "delta", Location: filepath.Join(dir, "delta")}, {Name: "hive", Location: filepath.Join(dir, "hive")}}
	s.Only = []string{"sales.joined"}
	s.run()
	s.expectOutcome("joined up to date")
	testenv.Python(t, write, dir, "2")
	s.run()
	s.expectIn("joined", "id,region,year,zip", "1,A/B,2024,01220", "2,A/B,2025,01220")
	if got := s.query("SELECT sum(year) FROM hive"); !slices.Equal(got, []string{"4049"}) {
		t.Errorf("rows %q", got)
	}
}
