package loader

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/lakelift/lakelift/storage"
)

// Job is a job on record, with its objects in the order of loading. While it
// runs, the record is up to a second behind. [storage.Lake.Jobs] lists jobs, and
// [storage.Lake.StopJob] stops one.
type Job struct {
	storage.Job
	Objects []ObjectRun `json:"objects"`
}

// ObjectRun is one object's way through one job, so far. Its Status is empty
// until it has ended, and Read then counts the rows that have come.
type ObjectRun struct {
	Job string `json:"job"`
	ObjectReport

	// settled is for [storage.JobObject.Settled].
	settled string

	// Chunks of TotalChunks are done; the total is zero until it is known.
	Chunks      int `json:"chunks,omitempty"`
	TotalChunks int `json:"total_chunks,omitempty"`

	// Timeline holds the phases that it has entered, in order.
	Timeline []Stage `json:"timeline,omitempty"`

	// Ended is zero until it has.
	Ended time.Time `json:"ended,omitzero"`
}

// Stage is a stretch of time in one phase. End is zero while it lasts.
type Stage struct {
	Phase Phase     `json:"phase"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"`
}

// Phase returns the phase that the object is in, or "" if it is in none.
func (r ObjectRun) Phase() Phase {
	if n := len(r.Timeline); n > 0 && r.Timeline[n-1].End.IsZero() {
		return r.Timeline[n-1].Phase
	}
	return ""
}

// Duration returns the time spent on the object so far, without that in a queue.
func (r ObjectRun) Duration() (total time.Duration) {
	for _, s := range r.Timeline {
		if s.Phase != Queued {
			total += cmp.Or(s.End, time.Now()).Sub(s.Start)
		}
	}
	return total
}

// clone returns a copy that later changes to the run do not reach.
func (r ObjectRun) clone() ObjectRun {
	r.Phases, r.Counts = maps.Clone(r.Phases), maps.Clone(r.Counts)
	r.Timeline, r.Notes = slices.Clone(r.Timeline), slices.Clip(r.Notes)
	return r
}

// endStage ends the phase that the object is in.
func (r *ObjectRun) endStage(at time.Time) {
	if r.Phase() == "" {
		return
	}
	stage := &r.Timeline[len(r.Timeline)-1]
	if stage.End = at; at.Before(stage.Start) { // by another machine's clock
		stage.End = stage.Start
	}
	if r.Phases == nil {
		r.Phases = map[Phase]time.Duration{}
	}
	r.Phases[stage.Phase] += stage.End.Sub(stage.Start)
}

// cutShort ends an object that its job left open, being aborted or rejected.
// Committed is the version that the job had committed for it, or nil.
func (r *ObjectRun) cutShort(job storage.JobStatus, at time.Time, committed *storage.Version) {
	r.endStage(at)
	switch {
	case r.Status != "":
	case job == storage.JobRejected:
		r.Status = Skipped
	case committed != nil:
		r.Status, r.Version, r.Rows = Loaded, committed.Number, committed.Rows
	default:
		r.Status, r.ColumnChanges = Interrupted, nil
		r.Inserted, r.Updated, r.Deleted, r.SetAside, r.FilesWritten, r.FilesRewritten, r.Bytes = 0, 0, 0, 0, 0, 0, 0
	}
	r.Ended = cmp.Or(r.Ended, at)
}

// ReadJob returns the job of an id, whichever process runs it, or
// [storage.ErrNotFound].
func ReadJob(ctx context.Context, lake *storage.Lake, id string) (Job, error) {
	record, err := lake.Job(ctx, id)
	if err != nil {
		return Job{}, err
	}
	objects, err := lake.JobObjects(ctx, id)
	if err != nil {
		return Job{}, err
	}
	job := Job{Job: record, Objects: make([]ObjectRun, len(objects))}
	for i, o := range objects {
		if job.Objects[i], err = decodeRun(o); err != nil {
			return Job{}, err
		}
		if record.Status.Ended() {
			job.Objects[i].cutShort(record.Status, record.Ended, o.Committed)
		}
	}
	return job, nil
}

func decodeRun(o storage.JobObject) (run ObjectRun, err error) {
	if err := json.Unmarshal(o.Detail, &run); err != nil {
		return run, fmt.Errorf("job %s: damaged record of %s: %w", o.Job, o.Object, err)
	}
	if run.Error != "" {
		run.Err = errors.New(run.Error)
	}
	return run, nil
}

// ObjectRuns returns what the last jobs did to the object named schema.object,
// newest first. A limit of zero means 100.
func ObjectRuns(ctx context.Context, lake *storage.Lake, object string, limit int) ([]ObjectRun, error) {
	objects, err := lake.ObjectJobs(ctx, object, limit)
	if err != nil {
		return nil, err
	}
	runs := make([]ObjectRun, len(objects))
	for i, o := range objects {
		if runs[i], err = decodeRun(o); err != nil {
			return nil, err
		}
		if !runs[i].Ended.IsZero() {
			continue
		}
		job, err := lake.Job(ctx, o.Job)
		if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return nil, err
		}
		if err == nil && job.Status.Ended() && (o.Done || job.Status == storage.JobRejected) {
			runs[i].cutShort(job.Status, job.Ended, o.Committed)
		}
	}
	return runs, nil
}

// Watch yields a job as it stands, and again whenever its record changes. It
// ends after the job has, or after an error.
func Watch(ctx context.Context, lake *storage.Lake, id string) iter.Seq2[Job, error] {
	const interval = 250 * time.Millisecond
	return func(yield func(Job, error) bool) {
		var last Job
		for {
			job, err := ReadJob(ctx, lake, id)
			if err != nil {
				yield(Job{}, cmp.Or(context.Cause(ctx), err))
				return
			}
			if !reflect.DeepEqual(job, last) && !yield(job, nil) || job.Status.Ended() {
				return
			}
			last = job
			select {
			case <-ctx.Done():
			case <-time.After(interval):
			}
		}
	}
}
