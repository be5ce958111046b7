package loader

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/lakelift/lakelift/connector"
)

// job is one run of a plan.
type job struct {
	plan    LoadPlan
	id      string
	started time.Time

	// objects are all of the plan's. Loads are those that the job includes, and
	// units the same in the order of loading.
	objects objects
	loads   []*load
	units   []unit

	// readOnly asks the sources to change nothing; see [Verify].
	readOnly bool

	// offline makes a dry run trust the lake for a table's columns; see [Lineage].
	offline bool

	sources map[string]connector.Source
	tempDir string
	workers *semaphore.Weighted

	progress sync.Mutex
}

func newJob(plan LoadPlan) (*job, error) {
	if plan.Lake == nil {
		return nil, planError(errors.New("it has no Lake"))
	}
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	plan = plan.withDefaults()
	id, err := uuid.NewV7()
	if err != nil {
		return nil, err
	}
	j := &job{plan: plan, id: id.String(), started: time.Now(), workers: semaphore.NewWeighted(int64(plan.Workers))}
	j.objects = objectsOf(plan.Schemas)
	for _, o := range j.objects.all {
		if j.objects.selects(plan.Only, o) {
			j.loads = append(j.loads, &load{job: j, object: o, track: newTracker(j, o)})
		}
	}
	return j, nil
}

func (j *job) run(ctx context.Context) (_ *Report, err error) {
	if err := j.order(ctx); err != nil {
		return nil, err
	}
	if j.tempDir, err = os.MkdirTemp(j.plan.TempDir, "lakelift-"); err != nil {
		return nil, fmt.Errorf("make a folder for temporary files: %w", err)
	}
	defer os.RemoveAll(j.tempDir)
	endSources := j.beginSources()
	defer endSources()

	switch {
	case j.plan.DryRun:
		j.rehearseAll(ctx)
	case j.plan.Atomic:
		j.transact(ctx, j.loads)
	default:
		j.schedule(j.units, func(u unit) { j.transact(ctx, u) })
	}
	if !j.plan.DryRun && !j.readOnly {
		j.postLoad(ctx)
	}
	return j.report()
}

// beginSources gives the job its own view of the sources that have one.
func (j *job) beginSources() (end func()) {
	j.sources = map[string]connector.Source{}
	ends := map[string]func() error{}
	for name, source := range j.plan.Sources {
		if scoper, ok := source.(connector.JobScoper); ok {
			source, ends[name] = scoper.ForJob()
		}
		j.sources[name] = source
	}
	return func() {
		for name, end := range ends {
			if err := end(); err != nil {
				j.plan.Logger.Warn("source did not end cleanly", "job", j.id, "source", name, "error", err)
			}
		}
	}
}

func (j *job) report() (*Report, error) {
	report := &Report{Job: j.id, Mode: j.plan.Mode, DryRun: j.plan.DryRun, Started: j.started, Duration: time.Since(j.started)}
	var errs []error
	for _, l := range j.loads {
		report.Objects = append(report.Objects, l.track.report)
		errs = append(errs, l.track.report.Err)
	}
	return report, errors.Join(errs...)
}

func (j *job) emit(e Event) {
	if j.plan.Progress != nil {
		j.progress.Lock()
		defer j.progress.Unlock()
		j.plan.Progress(e)
	}
}

// guarded turns a panic of work into an error, so that a faulty connector fails
// its object and not the host, which cannot recover on our goroutines.
func guarded(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}
