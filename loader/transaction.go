package loader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// transaction is loads that share a lease and a commit: an object and the tables
// of its past, or all of an atomic plan.
type transaction struct {
	job   *job
	loads []*load
	lease *storage.Lease

	// failed is the first load that kept the others from being committed.
	failed atomic.Pointer[load]
}

func (j *job) transact(ctx context.Context, loads []*load) {
	t := j.newTransaction(loads)
	leased, lease, err := j.lease(ctx, t.names(), t.queue)
	if err != nil {
		for _, l := range loads {
			l.settle(ctx, err)
		}
	} else {
		t.run(leased, lease)
		lease.Release(ctx)
	}
	for _, l := range loads {
		l.finish(ctx)
	}
}

func (j *job) newTransaction(loads []*load) *transaction {
	t := &transaction{job: j, loads: loads}
	for _, l := range loads {
		l.transaction = t
	}
	return t
}

// names returns the objects that it must lease.
func (t *transaction) names() (names []string) {
	for _, l := range t.loads {
		if l.object.stored() {
			names = append(names, l.object.name, l.badRecordsName())
		}
	}
	return names
}

func (t *transaction) queue() {
	for _, l := range t.loads {
		l.track.enter(Queued)
	}
}

func (t *transaction) run(ctx context.Context, lease *storage.Lease) {
	t.lease = lease
	t.job.schedule(singly(t.loads), func(u unit) { t.build(ctx, u[0]) })
	t.commit(ctx)
	for _, l := range t.loads {
		l.endDrafts(ctx)
	}
}

func (t *transaction) build(ctx context.Context, l *load) {
	if l.heldBack() {
		return
	}
	if failed := t.failed.Load(); failed != nil {
		l.fallWith(failed)
		return
	}
	err := l.err
	if err == nil {
		err = l.persist(ctx)
	}
	if l.settle(ctx, err); l.err != nil {
		t.failed.CompareAndSwap(nil, l)
	}
}

// heldBack settles a load whose input has failed, or was itself held back.
func (l *load) heldBack() bool {
	for _, input := range l.after {
		policy := input.object.table.OnFailure
		switch {
		case input.status == Interrupted:
			l.fallWith(input)
			return true
		case policy == schema.Proceed && input.transaction != l.transaction && (input.err != nil || input.fellWithItsObject()):
			l.track.note(fmt.Sprintf("%s failed, so its last good version was read", input.object.name))
		case input.err != nil && policy == schema.LeavePending, input.status == Pending:
			l.holdBack(Pending, fmt.Sprintf("it waits for %s to be loaded", input.object.name))
			return true
		case input.err != nil || input.blocked:
			l.holdBack(Skipped, fmt.Sprintf("it depends on %s, which was not loaded", input.object.name))
			return true
		}
	}
	return false
}

// fallWith settles a load that cannot be committed without another.
func (l *load) fallWith(other *load) {
	if other.status == Interrupted {
		l.status, l.err = Interrupted, other.err
		return
	}
	l.holdBack(Skipped, fmt.Sprintf("it is committed together with %s, which failed", other.object.name))
}

// fellWithItsObject reports whether the load is of a history or of snapshots, and
// their object failed.
func (l *load) fellWithItsObject() bool {
	return l.object.keepsPast() && slices.ContainsFunc(l.after, func(of *load) bool { return of.err != nil })
}

func (l *load) holdBack(status Status, why string) {
	l.status, l.err, l.blocked = status, nil, true
	l.track.note(why)
}

func (t *transaction) commit(ctx context.Context) {
	ready := slices.DeleteFunc(slices.Clone(t.loads), func(l *load) bool { return l.status != prepared })
	var drafts []*storage.Draft
	for _, l := range ready {
		if failed := t.failed.Load(); failed == nil {
			l.track.enter(Commit)
			drafts = append(drafts, l.drafts()...)
		} else {
			l.fallWith(failed)
		}
	}
	if len(drafts) == 0 {
		return
	}
	t.job.journal.beforeCommit(ctx, ready)
	err := t.lease.Commit(ctx, drafts...)
	for _, l := range ready {
		if err != nil && !errors.Is(err, storage.ErrUnpublished) {
			l.settle(ctx, fmt.Errorf("commit: %w", err))
			continue
		}
		if l.status, l.unpublished = Loaded, err; !l.draft.Changed() {
			l.status = UpToDate
		}
		l.acknowledge(ctx)
	}
}
