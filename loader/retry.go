package loader

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/lakelift/lakelift/connector"
)

// The waits double from 50 ms, so a source may be away for about six seconds.
const (
	maxTries     = 8
	firstBackoff = 50 * time.Millisecond
)

// retry calls try until it works, or fails with more than a passing fault.
func retry(ctx context.Context, log *slog.Logger, try func() error) error {
	return repeat(ctx, log, try, func(err error) bool {
		return connector.IsTransient(err) && !errors.Is(err, connector.ErrRestart)
	})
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
