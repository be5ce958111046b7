package main

import (
	"strings"
	"testing"

	"github.com/lakelift/lakelift/internal/testenv"
)

func TestExampleOnSpark(t *testing.T) {
	cluster := testenv.Spark(t)
	t.Setenv("LAKE", t.TempDir())
	t.Setenv("SPARK_URL", cluster.URL)
	t.Setenv("SPARK_SUBMIT", cluster.Submit)
	for _, status := range []string{"loaded", "up to date"} {
		var out strings.Builder
		if err := run(t.Context(), &out); err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{"sales.shares: " + status + "\n", "north 66.7%\n", "west 33.3%\n"} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("the output lacks %q:\n%s", want, &out)
			}
		}
	}
}
