package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/loader/notify"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

func TestJobIsStoppedFromAnotherProcessAndNotified(t *testing.T) {
	t.Parallel()
	var hookWorks atomic.Bool
	reading, told := make(chan struct{}, 1), make(chan notify.Message, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m notify.Message
		switch {
		case r.Method == http.MethodGet:
			reading <- struct{}{}
			<-r.Context().Done()
		case hookWorks.Load() && json.NewDecoder(r.Body).Decode(&m) == nil:
			told <- m
		default:
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer server.Close()
	p := newProject(t, "lake: lake\nsources: {api: '"+server.URL+"', inbox: .}\n"+
		"schemas: {sales: {tables: {orders: {source: api, endpoint: orders}, returns: {source: inbox, files: returns.csv}}}}\n"+
		"notifications: {ops: {url: '"+server.URL+"/hunter2', events: failed}}")
	p.write("returns.csv", "id\n1\n")

	var output strings.Builder
	run := p.command("run", "plan.yaml", "--object", "sales.orders")
	run.Stderr = &output
	check(t, run.Start())
	<-reading
	listed, _ := p.expect(0, "jobs", "plan.yaml", "--status", "running", "--json")
	var jobs []storage.Job
	check(t, json.Unmarshal([]byte(listed), &jobs))
	if stopped, _ := p.expect(0, "jobs", "stop", "plan.yaml", jobs[0].ID, "--wait"); stopped != jobs[0].ID+": interrupted\n" {
		t.Errorf("stop printed %q", stopped)
	}
	if err := run.Wait(); err == nil || strings.Contains(output.String(), "hunter2") ||
		!strings.Contains(output.String(), "the job was stopped") || !strings.Contains(output.String(), "left for the next run") {
		t.Errorf("the run ended with %v, and printed\n%s", err, &output)
	}

	hookWorks.Store(true)
	p.run("--object", "sales.returns")
	if len(told) != 1 || (<-told).Job.Status != storage.JobInterrupted {
		t.Error("the next run did not tell of the stopped job, or not once")
	}
}

func TestMetricsAreInPrometheusFormat(t *testing.T) {
	t.Parallel()
	plan := loader.LoadPlan{Lake: loadertest.NewLake(t)}
	handler, end, err := serveMetrics(&plan)
	check(t, err)
	loadertest.Load(t, plan.Lake, "sales", schema.Table{Name: "orders"}, "id", "1", "2")
	loadertest.Run(t, plan)

	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	text, err := io.ReadAll(answer.Body)
	check(t, err, end())
	for _, line := range []string{
		`lakelift_jobs_total{mode="incremental",status="succeeded"} 1`, `lakelift_job_duration_seconds_count{mode="incremental"} 1`,
		`lakelift_object_rows{object="sales.orders"} 2`, `lakelift_object_age_seconds{object="sales.orders"} `, `lakelift_active_jobs{status="queued"} 0`,
	} {
		if !strings.Contains(string(text), "\n"+line) {
			t.Errorf("no line %s in\n%s", line, text)
		}
	}
}
