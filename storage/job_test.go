package storage_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/lakelift/lakelift/storage"
)

func jobOf(objects ...string) storage.JobSpec {
	spec := storage.JobSpec{ID: uuid.Must(uuid.NewV7()).String(), Mode: "incremental"}
	for _, name := range objects {
		spec.Objects = append(spec.Objects, storage.JobObject{Object: name})
	}
	return spec
}

// queued is a job in a test's hands.
type queued struct {
	*storage.Ticket
	ctx context.Context
	id  string
	t   *testing.T
}

func enqueue(t *testing.T, lake *storage.Lake, spec storage.JobSpec) queued {
	t.Helper()
	ctx, ticket, err := lake.Enqueue(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ticket.Finish(ctx, storage.JobInterrupted, nil) })
	return queued{ticket, ctx, spec.ID, t}
}

func (q queued) expect(status storage.JobStatus, waiting string) {
	q.t.Helper()
	if job := q.Job(); job.Status != status || !strings.Contains(job.Waiting, waiting) {
		q.t.Fatalf("the job is %s (%q), want %s (%q)", job.Status, job.Waiting, status, waiting)
	}
}

func (q queued) ok(err error) {
	q.t.Helper()
	if err != nil {
		q.t.Fatal(err)
	}
}

func (q queued) end(status storage.JobStatus) {
	q.t.Helper()
	q.ok(q.Finish(q.ctx, status, nil))
}

func expectJobs(t *testing.T, lake *storage.Lake, filter storage.JobFilter, want ...string) {
	t.Helper()
	var got []string
	for _, job := range must(lake.Jobs(t.Context(), filter))(t) {
		got = append(got, job.ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%+v selects %v, want %v", filter, got, want)
	}
}

func TestJobsWaitForEarlierLoadsAndForAPlace(t *testing.T) {
	onEveryCatalog(t, func(t *testing.T, s *site) {
		here, there := s.open(), s.open()
		sales := enqueue(t, here, jobOf("sales.orders", "sales.returns"))
		sales.expect(storage.JobRunning, "")

		spec := jobOf("finance.revenue")
		spec.Reads = []string{"Sales.Orders"}
		finance := enqueue(t, there, spec)
		finance.expect(storage.JobQueued, sales.id+" is loading sales.orders")

		spec = jobOf("hr.people")
		spec.Limit = 1
		hr := enqueue(t, there, spec)
		hr.expect(storage.JobQueued, "limit of jobs")

		spec = jobOf("sales.returns")
		spec.MaxQueued = 2
		if _, _, err := here.Enqueue(t.Context(), spec); !errors.Is(err, storage.ErrRejected) {
			t.Errorf("a third in a queue of two got %v", err)
		}

		sales.Record(0, storage.JobObject{Object: "sales.orders", Done: true, Rows: 7})
		finance.ok(finance.Wait(finance.ctx))
		if job := must(there.Job(t.Context(), sales.id))(t); job.Status != storage.JobRunning || job.Done != 1 || job.Rows != 7 {
			t.Errorf("from elsewhere the first job is %+v", job)
		}
		sales.end(storage.JobSucceeded)
		finance.end(storage.JobFailed)
		hr.ok(hr.Wait(hr.ctx))

		hr.ok(here.StopJob(t.Context(), hr.id))
		if <-hr.ctx.Done(); !errors.Is(context.Cause(hr.ctx), storage.ErrStopped) || !must(here.Job(t.Context(), hr.id))(t).Stopping {
			t.Errorf("the stopped job's context ended with %v", context.Cause(hr.ctx))
		}

		expectJobs(t, here, storage.JobFilter{}, spec.ID, hr.id, finance.id, sales.id)
		expectJobs(t, here, storage.JobFilter{Of: "SALES"}, spec.ID, sales.id)
		expectJobs(t, here, storage.JobFilter{Of: "sale"})
		expectJobs(t, here, storage.JobFilter{Of: "sales.orders"}, sales.id)
		expectJobs(t, here, storage.JobFilter{Statuses: []storage.JobStatus{storage.JobFailed, storage.JobRejected}}, spec.ID, finance.id)
		expectJobs(t, here, storage.JobFilter{Before: hr.id, Limit: 1}, finance.id)
		if _, err := here.Job(t.Context(), "no\x00such\xff"); !errors.Is(err, storage.ErrNotFound) {
			t.Errorf("an unknown id got %v", err)
		}
		if runs := must(here.ObjectJobs(t.Context(), "sales.returns", 0))(t); len(runs) != 2 || runs[1].Job != sales.id {
			t.Errorf("the jobs of an object are %+v", runs)
		}

		young, counted := must(here.RemoveJobs(t.Context(), time.Hour, false))(t), must(here.RemoveJobs(t.Context(), 0, true))(t)
		if removed := must(here.RemoveJobs(t.Context(), 0, false))(t); young != 0 || counted != 3 || removed != 3 {
			t.Errorf("removed %d young jobs, counted %d old ones and removed %d", young, counted, removed)
		}
		expectJobs(t, here, storage.JobFilter{}, hr.id)
	})
}

func TestSilentJobIsBuriedAndCommitsNoMore(t *testing.T) {
	onEveryCatalog(t, func(t *testing.T, s *site) {
		lake := s.open()
		spec := jobOf("shop.done", "shop.late")
		spec.Firing = storage.Firing{Schedule: "nightly", Due: time.Now()}
		frozen := enqueue(t, lake, spec)
		frozen.ok(tryAdd(lake, storage.DraftSpec{Object: "shop.done", Job: spec.ID, Full: true}, "a", 1))
		_, held, err := frozen.Lease(frozen.ctx, []string{"shop.late"}, nil)
		frozen.ok(err)
		defer held.Release(t.Context())
		draft := must(tryDraft(held, storage.DraftSpec{Object: "shop.late", Job: spec.ID, Full: true}, 1))(t)

		var job storage.Job
		for !job.Died { // a renewal may come between
			s.tamper(`UPDATE lakelift_leases SET expires = 0`)
			s.tamper(`UPDATE lakelift_queue SET expires = 0`)
			job = must(lake.Job(t.Context(), spec.ID))(t)
		}
		if job.Status != storage.JobAborted || !strings.Contains(job.Error, "died") {
			t.Errorf("the job is %+v", job)
		}
		if objects := must(lake.JobObjects(t.Context(), spec.ID))(t); objects[0].Committed == nil || objects[1].Committed != nil {
			t.Errorf("its objects are %+v", objects)
		}
		<-frozen.ctx.Done()
		_, _, leaseErr := frozen.Lease(t.Context(), []string{"shop.other"}, nil)
		for what, err := range map[string]error{
			"commit": held.Commit(t.Context(), draft), "lease": leaseErr, "finish": frozen.Finish(t.Context(), storage.JobSucceeded, nil),
		} {
			if !errors.Is(err, storage.ErrLeaseLost) {
				t.Errorf("its late %s got %v", what, err)
			}
		}
		if last := must(lake.LastFiring(t.Context(), "nightly", ""))(t); !last.Unfinished || last.Busy {
			t.Errorf("its firing is %+v", last)
		}
	})
}

func TestFiringIsClaimedOnce(t *testing.T) {
	onEveryCatalog(t, func(t *testing.T, s *site) {
		lake := s.open()
		seen := must(lake.LastFiring(t.Context(), "hourly", "sales"))(t).Due
		firing := func(hours int) storage.JobSpec {
			spec := jobOf()
			spec.Firing = storage.Firing{Schedule: "hourly", Scope: "sales", Due: seen.Add(time.Duration(hours) * time.Hour)}
			return spec
		}
		refused := func(what string, hours int) {
			t.Helper()
			if _, _, err := lake.Enqueue(t.Context(), firing(hours)); !errors.Is(err, storage.ErrFired) {
				t.Fatalf("%s got %v", what, err)
			}
		}
		refused("a firing from before the schedule", -1)
		first := enqueue(t, lake, firing(1))
		refused("the same firing", 1)
		refused("an overlapping firing", 2)
		first.end(storage.JobFailed)
		refused("a firing that has run", 1)

		for range 3 {
			enqueue(t, lake, firing(2)).end(storage.JobInterrupted)
		}
		refused("a fourth try", 2)

		stopped := enqueue(t, lake, firing(3))
		stopped.ok(lake.StopJob(t.Context(), stopped.id))
		stopped.end(storage.JobInterrupted)
		refused("a firing that was stopped", 3)

		killed := enqueue(t, lake, firing(4))
		killed.ok(lake.StopJob(t.Context(), killed.id))
		for !must(lake.Job(t.Context(), killed.id))(t).Died { // a renewal may come between
			s.tamper(`UPDATE lakelift_queue SET expires = 0`)
		}
		refused("a firing that was stopped, and then killed", 4)
	})
}

func TestEndOfAJobOutlastsAFaultOfTheCatalog(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	lake := s.open()
	job := enqueue(t, lake, jobOf())
	s.tamper(`ALTER TABLE lakelift_events RENAME TO away`)
	finished := make(chan error)
	go func() { finished <- job.Finish(job.ctx, storage.JobSucceeded, nil) }()
	time.Sleep(100 * time.Millisecond)
	s.tamper(`ALTER TABLE away RENAME TO lakelift_events`)
	job.ok(<-finished)
	expectJobs(t, lake, storage.JobFilter{Statuses: []storage.JobStatus{storage.JobSucceeded}}, job.id)
}

func TestOutboxKeepsItsPlace(t *testing.T) {
	onEveryCatalog(t, func(t *testing.T, s *site) {
		lake, ctx := s.open(), t.Context()
		enqueue(t, lake, jobOf()).end(storage.JobSucceeded)
		mine, theirs := must(lake.Outbox(ctx, "ops"))(t), must(s.open().Outbox(ctx, "ops"))(t)
		quiet := jobOf()
		quiet.Quiet = true
		enqueue(t, lake, quiet).end(storage.JobSucceeded)
		job := enqueue(t, lake, jobOf())
		job.end(storage.JobFailed)

		mark, events, err := mine.Peek(ctx)
		if want := []storage.JobEvent{{Number: 3, Job: job.id}, {Number: 4, Job: job.id, Ended: true}}; err != nil || !slices.Equal(events, want) {
			t.Fatalf("the events are %v, %v", events, err)
		}
		job.ok(mine.Claim(ctx))
		if claim, save := theirs.Claim(ctx), theirs.Save(ctx, mark); !errors.Is(claim, storage.ErrOutboxBusy) || !errors.Is(save, storage.ErrOutboxBusy) {
			t.Errorf("a second claim got %v, and its save %v", claim, save)
		}
		mark.Event = 4
		job.ok(errors.Join(mine.Save(ctx, mark), mine.Release(ctx), theirs.Claim(ctx)))

		must(lake.RemoveJobs(ctx, 0, false))(t)
		enqueue(t, lake, jobOf())
		if _, events, err := theirs.Peek(ctx); err != nil || len(events) != 1 || events[0].Number != 5 {
			t.Errorf("after a cleanup the events are %v, %v", events, err)
		}
	})
}
