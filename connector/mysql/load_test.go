package mysql_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// A process reads its time zone once, so each load runs in one of its own.
func TestEveryTypeReadsBackWhateverTheHostsZone(t *testing.T) {
	if url := os.Getenv("TEST_SOURCE"); url != "" {
		loadTable(t, url, os.Getenv("TEST_LAKE"))
		return
	}
	t.Parallel()
	url := testenv.MySQL(t)
	_, want := createEveryType(t, url)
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
		expectRows(t, got[1:], want)
	}
}

func loadTable(t *testing.T, url, dir string) {
	lake, err := storage.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer lake.Close()
	plan := loader.LoadPlan{
		Lake:    lake,
		Sources: map[string]connector.Source{"db": open(t, url)},
		Schemas: []schema.Schema{{Name: "s", Tables: []schema.Table{{Name: "t", Datasets: []schema.Dataset{{Source: "db", Table: "t"}}}}}},
	}
	loadertest.Run(t, plan)
	if _, err := loader.Verify(t.Context(), plan); err != nil {
		t.Error(err)
	}
}
