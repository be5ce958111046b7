package sqldb

import (
	"context"
	"sync"
)

// limit counts a source's connections.
//
// It cannot deadlock, because nobody waits for a connection while holding one:
// a session waits for its first, and takes more only if they are free. The
// exception is a job's shared snapshot, which stays open while the job waits
// for another job's table. Its connections are then parked, and when only
// parked connections are left, one more is allowed.
type limit struct {
	max int

	mu           sync.Mutex
	used, parked int
	changed      signal
}

// acquire waits for a slot, and returns how many are then in use.
func (l *limit) acquire(ctx context.Context) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.used >= l.max && l.used > l.parked {
		if err := l.changed.wait(ctx, &l.mu); err != nil {
			return 0, err
		}
	}
	l.used++
	return l.used, nil
}

func (l *limit) tryAcquire() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.used >= l.max {
		return false
	}
	l.used++
	return true
}

func (l *limit) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.used--
	l.changed.broadcast()
}

// park marks n slots as parked, or with a negative n as working again.
func (l *limit) park(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.parked += n
	l.changed.broadcast()
}

// signal is a condition variable whose wait ends with a context. Its user's
// mutex guards it.
type signal struct{ fired chan struct{} }

func (s *signal) wait(ctx context.Context, mu *sync.Mutex) error {
	if s.fired == nil {
		s.fired = make(chan struct{})
	}
	fired := s.fired
	mu.Unlock()
	defer mu.Lock()
	select {
	case <-fired:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *signal) broadcast() {
	if s.fired != nil {
		close(s.fired)
		s.fired = nil
	}
}
