package spark_test

import (
	"testing"

	"github.com/lakelift/lakelift/connector/enginetest"
	"github.com/lakelift/lakelift/connector/spark"
	"github.com/lakelift/lakelift/internal/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func clusterEngine(t testing.TB) *spark.Engine {
	t.Helper()
	engine, err := spark.New(spark.Config{URL: testenv.Spark(t).URL})
	must(t, err)
	return engine
}

func TestEngineOnSpark(t *testing.T) { enginetest.Run(t, clusterEngine(t)) }
