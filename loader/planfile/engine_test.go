package planfile_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/loader/planfile"
)

// namedEngine is one that runs no programs.
type namedEngine struct {
	connector.Engine
	url string
}

func TestEngines(t *testing.T) {
	reader := planfile.Reader{
		LookupEnv: func(name string) (string, bool) { return "a;b=", name == "TOKEN" },
		Engines: map[string]planfile.Opener[connector.Engine]{"sc": planfile.NewOpener(func(_ context.Context, url string, _ struct{}) (connector.Engine, error) {
			return namedEngine{url: url}, nil
		})},
	}
	dir := t.TempDir()
	open := func(mv string) (*planfile.Plan, error) {
		plan, err := reader.Parse(filepath.Join(dir, "plan.yaml"), []byte(`
lake: ./lake
engine: sc://127.0.0.1/;token=${TOKEN}
engines: {large: "sc://127.0.0.1:2"}
schemas: {s: {mvs: {m: `+mv+`}}}`))
		if err == nil {
			err = plan.Open(t.Context())
			t.Cleanup(func() { plan.Close() })
		}
		return plan, err
	}

	plan, err := open("{sql: SELECT 1, engine: large}")
	if err != nil {
		t.Fatal(err)
	}
	if plan.Cluster != (namedEngine{url: "sc://127.0.0.1/;token=a%3Bb%3D"}) || plan.Clusters["large"] != (namedEngine{url: "sc://127.0.0.1:2"}) || plan.Engine != nil {
		t.Errorf("got %v, %v and the embedded %v", plan.Cluster, plan.Clusters, plan.Engine)
	}
	if plan, err = open("{program: {file: m.py}}"); err == nil || !strings.Contains(err.Error(), "s.m: a program needs Spark") {
		t.Errorf("got %v", err)
	} else if file := plan.Schemas[0].MVs[0].Program.File; file != filepath.Join(dir, "m.py") {
		t.Errorf("the program is at %s", file)
	}
	for mv, want := range map[string]string{
		`{sql: SELECT 1, engine: "sc://127.0.0.1/;token=hush"}`:   "none of the plan's: large, embedded",
		`{sql: SELECT 1, program: {file: m.py}}`:                  "either program or sql",
		`{program: {file: m.sh}}`:                                 ".py, .R, .scala or .jar",
		`{program: {file: m.py, executors: 3, max_executors: 2}}`: "max_executors",
	} {
		if _, err := open(mv); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", mv, err, want)
		}
	}
}
