package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cenkalti/backoff/v5"
)

// Finish ends the job and frees its place, even if ctx has ended. Unless the job
// was told to stop, a firing that it leaves interrupted can be claimed again.
// It returns [ErrLeaseLost] if the job was taken for dead, and is on record so.
//
// It waits for a catalog that is away as long as the job counts as alive, since
// a job with no end on record is taken for dead, and its firing runs again.
func (t *Ticket) Finish(ctx context.Context, status JobStatus, cause error) error {
	t.stop()
	t.cancel(context.Canceled)
	ctx, cancel := detach(ctx)
	defer cancel()
	tried := false
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := t.end(ctx, status, cause)
		if !errors.Is(err, ErrLeaseLost) {
			tried = true
			return struct{}{}, err
		}
		if tried && t.endedItself(ctx) {
			return struct{}{}, nil // only the answer was lost
		}
		return struct{}{}, backoff.Permanent(err)
	}, backoff.WithMaxElapsedTime(jobTerm))
	return err
}

func (t *Ticket) endedItself(ctx context.Context) bool {
	job, err := readJob(ctx, t.lake.catalog.statements, t.spec.ID)
	return err == nil && !job.Died || errors.Is(err, ErrNotFound) // a quiet job leaves no record
}

func (t *Ticket) end(ctx context.Context, status JobStatus, cause error) error {
	t.mu.Lock()
	changed := slices.ContainsFunc(t.objects, func(o JobObject) bool { return o.Changed })
	t.mu.Unlock()
	return t.save(ctx, func(tx *transaction, job *Job, _ needs) error {
		stopped, err := t.standing(ctx, tx.statements)
		if err != nil {
			return err
		}
		job.Status, job.Error = status, errorText(cause)
		if t.spec.Quiet && status == JobSucceeded && !changed {
			return cmp.Or(tx.leaveQueue(ctx, job.ID), tx.removeJobs(ctx, job.ID))
		}
		if status == JobInterrupted && !stopped && !errors.Is(cause, ErrStopped) {
			if err := tx.reopenFiring(ctx, *job); err != nil {
				return err
			}
		}
		return tx.endJob(ctx, *job)
	})
}
