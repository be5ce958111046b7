package loader_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/lakelift/lakelift/loader"
)

func TestJobHasSpansForItsObjectsAndPhases(t *testing.T) {
	t.Parallel()
	s, recorder := twoTables(t), tracetest.NewSpanRecorder()
	s.Job.TracerProvider = trace.NewTracerProvider(trace.WithSpanProcessor(recorder))
	s.Fail("returns", errors.New("no such luck"))
	s.fails()

	var got []string
	for _, span := range recorder.Ended() {
		parent := "the host"
		for _, other := range recorder.Ended() {
			if other.SpanContext().Equal(span.Parent()) {
				parent = other.Name()
			}
		}
		got = append(got, fmt.Sprintf("%s in %s: %s", span.Name(), parent, span.Status().Description))
	}
	slices.Sort(got)
	if want := []string{
		"lakelift.compaction in lakelift.object: ", "lakelift.extraction in lakelift.object: ", "lakelift.extraction in lakelift.object: ",
		"lakelift.job in the host: sales.returns: no such luck", "lakelift.load in lakelift.object: ",
		"lakelift.object in lakelift.job: ", "lakelift.object in lakelift.job: sales.returns: no such luck",
	}; !slices.Equal(got, want) {
		t.Errorf("the spans are %q", got)
	}
}

func TestJobsAndTheLakeAreMeasured(t *testing.T) {
	t.Parallel()
	s, reader := twoTables(t), metric.NewManualReader()
	s.Job.MeterProvider = metric.NewMeterProvider(metric.WithReader(reader))
	stop, err := loader.ObserveLake(s.Lake, s.Job.MeterProvider)
	if err != nil {
		t.Fatal(err)
	}
	s.Fail("returns", errors.New("no such luck"))
	s.fails()

	var collected metricdata.ResourceMetrics
	if err := errors.Join(reader.Collect(t.Context(), &collected), stop()); err != nil {
		t.Fatal(err)
	}
	values := map[string]int64{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		var points []metricdata.DataPoint[int64]
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			points = data.DataPoints
		case metricdata.Gauge[int64]:
			points = data.DataPoints
		case metricdata.Gauge[float64]:
			values[m.Name] = int64(len(data.DataPoints))
		}
		for _, p := range points {
			values[m.Name+" "+p.Attributes.Encoded(attribute.DefaultEncoder())] = p.Value
		}
	}
	for series, want := range map[string]int64{
		"lakelift.jobs mode=incremental,status=finished with errors": 1,
		"lakelift.rows object=sales.orders,outcome=inserted":         2,
		"lakelift.failures object=sales.orders":                      0,
		"lakelift.failures object=sales.returns":                     1,
		"lakelift.object.rows object=sales.orders":                   2,
		"lakelift.object.age":                                        1,
		"lakelift.active_jobs status=running":                        0,
	} {
		if got, ok := values[series]; !ok || got != want {
			t.Errorf("%s is not %d in %v", series, want, values)
		}
	}
}
