package dbtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// LoadInEachZone has create make a database with the table t, loads that under
// several time zones of the host, and expects an independent reader to find the
// rows that create returned.
//
// A process reads its time zone once, so each load runs the calling test again in
// a process of its own.
func LoadInEachZone(t *testing.T, open func(testing.TB, string) *sqldb.Source, create func() (url string, rows [][]string)) {
	if url := os.Getenv("TEST_SOURCE"); url != "" {
		loadTable(t, open(t, url), os.Getenv("TEST_LAKE"))
		return
	}
	t.Parallel()
	url, want := create()
	var reads []testenv.Read
	for _, zone := range []string{"UTC", "America/Los_Angeles", "Pacific/Chatham"} {
		dir := t.TempDir()
		load := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		load.Env = append(os.Environ(), "TZ="+zone, "TEST_SOURCE="+url, "TEST_LAKE="+dir)
		if output, err := load.CombinedOutput(); err != nil {
			t.Fatalf("in %s: %v\n%s", zone, err, output)
		}
		reads = append(reads, testenv.Read{Table: filepath.Join(dir, "source", "s", "t")})
	}
	for _, got := range testenv.DeltaReads(t, reads...) {
		ExpectRows(t, got[1:], want)
	}
}

func loadTable(t *testing.T, source connector.Source, dir string) {
	lake, err := storage.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer lake.Close()
	plan := loader.LoadPlan{
		Lake:    lake,
		Sources: map[string]connector.Source{"db": source},
		Schemas: []schema.Schema{{Name: "s", Tables: []schema.Table{{Name: "t", Datasets: []schema.Dataset{{Source: "db", Table: "t"}}}}}},
	}
	loadertest.Run(t, plan)
	if _, err := loader.Verify(t.Context(), plan); err != nil {
		t.Error(err)
	}
}
