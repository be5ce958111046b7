package viewer

import (
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lakelift/lakelift/loader/scheduler"
	"github.com/lakelift/lakelift/storage"
)

const (
	// trailMarks is how many of an object's last loads the overview marks.
	trailMarks = 14

	overviewJobs = 8
)

type overview struct {
	totals
	Failing int

	// Active are the jobs that have not ended, and Recent the last that have.
	Active, Recent []storage.Job

	Charts   []chart
	Schemas  []schemaCard
	Upcoming []scheduler.Upcoming
	Start    *startForm
}

type totals struct {
	Count       int
	Rows, Bytes int64

	// Loaded is when a load last succeeded, or zero.
	Loaded time.Time
}

func (t *totals) add(o *object) {
	t.Count++
	if o.Version != nil {
		t.Rows, t.Bytes = t.Rows+o.Version.Rows, t.Bytes+o.Version.Bytes
	}
	if loaded := o.Loaded(); loaded.After(t.Loaded) {
		t.Loaded = loaded
	}
}

type schemaCard struct {
	totals
	Name    string
	Objects []*object
	Start   *startForm
}

// startForm is the buttons that load a schema, an object or, with no Only, all.
type startForm struct{ Only string }

func (r request) startForm(only string, objects ...*object) *startForm {
	if !r.Control || !slices.ContainsFunc(objects, func(o *object) bool { return o.Loadable }) {
		return nil
	}
	return &startForm{only}
}

func (v *Viewer) overviewPage(r request) (page, error) {
	ctx := r.Context()
	in, err := v.inventory(ctx)
	if err != nil {
		return page{}, err
	}
	content := overview{Start: r.startForm("", in.all...)}
	for _, objects := range in.bySchema() {
		name := objects[0].Schema()
		card := schemaCard{Name: name, Objects: objects, Start: r.startForm(name, objects...)}
		for _, o := range objects {
			if err := v.readRuns(ctx, o, trailMarks); err != nil {
				return page{}, err
			}
			card.add(o)
			content.add(o)
			if last := o.LastRun(); last != nil && runStatus(*last).Tone == bad {
				content.Failing++
			}
		}
		content.Schemas = append(content.Schemas, card)
	}

	content.Active, err = v.plan.Lake.Jobs(ctx, storage.JobFilter{Statuses: activeStatuses()})
	if err != nil {
		return page{}, err
	}
	ended, err := v.plan.Lake.Jobs(ctx, storage.JobFilter{})
	if err != nil {
		return page{}, err
	}
	ended = slices.DeleteFunc(ended, func(j storage.Job) bool { return !j.Status.Ended() })
	content.Recent, content.Charts = ended[:min(len(ended), overviewJobs)], jobCharts(ended)
	if v.options.Scheduler != nil {
		content.Upcoming = v.options.Scheduler.Upcoming()
	}
	return page{template: "overview", Title: "Overview", Section: "overview", Refresh: pace(len(content.Active) > 0), Content: content}, nil
}

func jobCharts(jobs []storage.Job) []chart {
	var rows, durations []sample
	for _, job := range jobs {
		if job.Total == 0 || job.Started.IsZero() { // It loaded nothing, as a cleanup does.
			continue
		}
		tone := jobStatus(job).Tone
		rows = append(rows, sample{job.Started, float64(job.Rows), humanize.Comma(job.Rows) + " rows", tone, job.ID})
		durations = append(durations, sample{job.Started, float64(job.Duration()), took(job.Duration()), tone, job.ID})
	}
	if len(rows) == 0 {
		return nil
	}
	return []chart{newChart("Rows read per job", countScale(), rows), newChart("Duration per job", durationScale(), durations)}
}

// mark is one load in an object's trail.
type mark struct {
	X     int
	Tone  tone
	Label string
}

// Trail marks the last loads, the newest on the right.
func (o *object) Trail() (marks []mark) {
	const pitch = 7
	for i, run := range o.Runs {
		s := runStatus(run)
		if !run.Ended.IsZero() {
			s.Text += " · " + moment(run.Ended)
		}
		marks = append(marks, mark{X: (trailMarks - 1 - i) * pitch, Tone: s.Tone, Label: s.Text})
	}
	return marks
}
