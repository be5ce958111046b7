package loader

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/schema"
)

// The waits double from 50 ms, so a source may be away for about six seconds.
const (
	maxTries     = 8
	firstBackoff = 50 * time.Millisecond
)

// retry calls try until it works, or fails with more than a passing fault.
func retry(ctx context.Context, log *slog.Logger, try func() error) error {
	passing := func(err error) bool { return connector.IsTransient(err) && !errors.Is(err, connector.ErrRestart) }
	patient, _ := ctx.Value(patientLoad{}).(*load)
	for retries := 0; ; retries++ {
		err := repeat(ctx, log, try, passing)
		if patient == nil || !passing(err) || !patient.mayRetry(ctx, retries) {
			return err
		}
		if err := patient.backOff(ctx, retries, err); err != nil {
			return err
		}
	}
}

// patientLoad is the context key of a load that is retried call by call, within
// its sessions.
type patientLoad struct{}

// persist prepares the load, and again after a passing fault.
//
// A retry starts afresh, with new sessions. That would repeat Pre-SQL, so a table
// that has any keeps its sessions, and repeats only the call that failed.
func (l *load) persist(ctx context.Context) error {
	if slices.ContainsFunc(l.object.table.Datasets, func(d schema.Dataset) bool { return len(d.PreSQL) > 0 }) {
		return guarded(func() error { return l.prepare(context.WithValue(ctx, patientLoad{}, l)) })
	}
	for retries := 0; ; retries++ {
		err := guarded(func() error { return l.prepare(ctx) })
		if !connector.IsTransient(err) || !l.mayRetry(ctx, retries) {
			return err
		}
		l.settle(ctx, err)
		l.forgetAttempt(ctx)
		if err := l.backOff(ctx, retries, err); err != nil {
			return err
		}
	}
}

func (l *load) mayRetry(ctx context.Context, retries int) bool {
	return ctx.Err() == nil && retries < *l.job.plan.Job.Retries
}

// backOff waits before an object's next retry.
func (l *load) backOff(ctx context.Context, retries int, fault error) error {
	options := l.job.plan.Job
	wait := options.RetryWait
	for i := 0; i < retries && wait < time.Hour; i++ {
		wait = min(2*wait, time.Hour)
	}
	l.track.note(fmt.Sprintf("retry %d of %d, after %s: %v", retries+1, *options.Retries, wait, fault))
	l.track.announce()
	l.job.plan.Logger.WarnContext(ctx, "retrying the object", "job", l.job.id, "object", l.object.name, "error", fault, "wait", wait)
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(wait):
		return nil
	}
}

// forgetAttempt leaves the load as it was before prepare.
func (l *load) forgetAttempt(ctx context.Context) {
	l.endDrafts(ctx)
	l.draft, l.badRecords.draft, l.yields, l.acknowledgers, l.err = nil, nil, nil, nil, nil
	l.track.restart()
}

// restart calls read, and after each [connector.ErrRestart] undo and read again.
func restart(ctx context.Context, log *slog.Logger, read, undo func() error) error {
	first := true
	return repeat(ctx, log, func() error {
		if !first {
			if err := undo(); err != nil {
				return err
			}
		}
		first = false
		return read()
	}, func(err error) bool { return errors.Is(err, connector.ErrRestart) })
}

func repeat(ctx context.Context, log *slog.Logger, try func() error, again func(error) bool) error {
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.Multiplier = firstBackoff, 2
	var last error
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		if last = try(); last != nil && again(last) {
			return struct{}{}, last
		}
		return struct{}{}, nil
	}, backoff.WithBackOff(waits), backoff.WithMaxTries(maxTries), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, wait time.Duration) { log.WarnContext(ctx, "trying again", "error", err, "wait", wait) }))
	if err != nil {
		return err
	}
	return last
}
