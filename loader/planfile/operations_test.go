package planfile_test

import (
	"context"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/notify"
	"github.com/lakelift/lakelift/loader/planfile"
	"github.com/lakelift/lakelift/loader/scheduler"
)

func parseOperations(t *testing.T, keys string) (*planfile.Plan, error) {
	t.Helper()
	reader := planfile.Reader{Senders: map[string]planfile.Opener[notify.Sender]{
		"https": planfile.NewOpener(func(_ context.Context, url string, options notify.WebhookOptions) (notify.Sender, error) {
			return notify.NewWebhook(url, options)
		}),
	}}
	return reader.Parse(t.TempDir()+"/plan.yaml", []byte("lake: lake\nschemas: {sales: {mvs: {one: {sql: SELECT 1}}}}\n"+keys))
}

func TestJobsSchedulesAndNotificationsAreRead(t *testing.T) {
	t.Parallel()
	plan, err := parseOperations(t, `
jobs: {max_running: 2, retries: 0, abort_after: 10m}
schedules:
  nightly: {cron: 30 2 * * *, time_zone: UTC, mode: full, objects: sales.one}
  tidy: {every: 1d, cleanup: true}
notifications:
  chat: https://chat.invalid/hook
  ops: {url: "https://ops.invalid", timeout: 5s, events: [failed, no_data], expect_data: {sales.one: 6h}, parameters: {team: data}}`)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]any{
		{plan.Job, loader.JobOptions{MaxRunning: 2, Retries: new(0), AbortAfter: 10 * time.Minute}},
		{plan.Schedules, []scheduler.Schedule{
			{Name: "nightly", Cron: "30 2 * * *", TimeZone: "UTC", Mode: loader.Full, Objects: []string{"sales.one"}},
			{Name: "tidy", Every: 24 * time.Hour, Cleanup: true},
		}},
		{plan.Destinations, []notify.Destination{{Name: "chat", Schemas: []string{"sales"}}, {
			Name: "ops", Schemas: []string{"sales"}, Events: []notify.Event{notify.Failed, notify.NoData},
			ExpectData: map[string]time.Duration{"sales.one": 6 * time.Hour}, Parameters: map[string]string{"team": "data"},
		}}},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("got %+v, want %+v", c[0], c[1])
		}
	}
	if err := plan.Open(t.Context()); err != nil || plan.Destinations[1].Sender == nil || plan.Close() != nil {
		t.Errorf("opened %+v: %v", plan.Destinations, err)
	}
}

func TestWrongOperationsAreNamedWithTheirLine(t *testing.T) {
	t.Parallel()
	const hook = "notifications: {ops: {url: 'https://ops.invalid/hunter2', "
	for keys, want := range map[string]string{
		"jobs: {retries: -1}":                           "cannot be negative",
		"schedules: {a: {cron: 61 * * * *}}":            "schedule a: cron: ",
		"schedules: {a: {every: 1h, mode: all}}":        "mode must be",
		"schedules: {a: {every: 1h, objects: sales.x}}": `loads no object "sales.x"`,
		"schedules: {a: {evry: 1h}}":                    `the nearest is "every"`,
		"notifications: {ops: 'ftp://hunter2@host'}":    "this program opens https://",
		hook + "event: failed}}":                        `the nearest is "events"`,
		hook + "events: failure}}":                      `unknown event "failure"`,
		hook + "events: no_data}}":                      "needs expect_data",
		hook + "schemas: hr}}":                          `no schema "hr"`,
		hook + "expect_data: {sales.x: 1h}}}":           `loads no object "sales.x"`,
	} {
		_, err := parseOperations(t, keys)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "3:") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}
