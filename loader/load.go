package loader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/lakelift/lakelift/compaction"
	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/storage"
)

// load is one object's way through one job.
type load struct {
	job    *job
	object *object
	track  *tracker
	lease  *storage.Lease

	// previous is the object's latest version, or nil, and saved its definition.
	previous *storage.Version
	saved    definition

	// definition is what this load will save.
	definition definition
	draft      *storage.Draft

	// yields hold what each dataset brought, in source order.
	yields []*yield

	badRecords struct {
		sync.Mutex
		draft *storage.Draft
	}

	// acknowledgers are told of the commit.
	acknowledgers []connector.Acknowledger
}

// errSkipped ends a load that has nothing to do. A note says why.
var errSkipped = errors.New("skipped")

func (l *load) run(ctx context.Context) {
	err := guarded(func() error { return l.leased(ctx) })
	status := Failed
	switch {
	case errors.Is(err, errSkipped):
		status, err = Skipped, nil
	case err == nil && !l.draft.Changed():
		status = UpToDate
	case err == nil || errors.Is(err, storage.ErrUnpublished):
		status = Loaded
	case ctx.Err() != nil:
		status, err = Interrupted, context.Cause(ctx)
	}
	l.finish(ctx, status, err)
}

func (l *load) leased(ctx context.Context) (err error) {
	names := []string{l.object.name, l.badRecordsName()}
	ctx, l.lease, err = l.job.plan.Lake.Lease(ctx, names, func() { l.track.enter(Queued) })
	if err != nil {
		return err
	}
	defer l.lease.Release(ctx)
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		l.endDrafts(ctx, err)
	}()
	if err := l.prepare(ctx); err != nil {
		return err
	}
	l.track.enter(Commit)
	if err := l.lease.Commit(ctx, l.drafts()...); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	l.acknowledge(ctx)
	return nil
}

// prepare builds the object's next version.
func (l *load) prepare(ctx context.Context) error {
	if err := l.begin(ctx); err != nil {
		return err
	}
	if err := l.extract(ctx); err != nil {
		return err
	}
	l.track.enter(Compaction)
	if err := l.reshape(ctx); err != nil {
		return err
	}
	arrived, err := l.deduplicate(ctx)
	if err != nil {
		return fmt.Errorf("deduplicate: %w", err)
	}
	if arrived, err = l.partition(ctx, arrived); err != nil {
		return err
	}
	l.draft.Add(arrived...)
	return l.seal(ctx)
}

func (l *load) deduplicate(ctx context.Context) ([]storage.File, error) {
	table := l.object.table
	merge := compaction.Load{LatestBy: l.column(table.LatestBy), TrustKey: table.TrustKey}
	if table.OverwritePartitions {
		merge.Overwrite = l.partitions()
	}
	for _, y := range l.yields {
		merge.Datasets = append(merge.Datasets, l.merging(y))
	}
	var result compaction.Result
	err := l.job.withIndex(ctx, func(limits compaction.Limits) (err error) {
		result, err = compaction.Deduplicate(ctx, l.draft, merge, limits)
		return err
	})
	l.track.update(func(r *ObjectReport) {
		r.Inserted, r.Updated, r.Deleted = result.Inserted, result.Updated, result.Deleted
		r.Duplicates, r.Unchanged, r.FilesRewritten = result.Duplicates, result.Unchanged, result.Rewritten
	})
	return result.Files, err
}

// withIndex runs work with a share of the budget for an index and for the files
// that its workers have open.
func (j *job) withIndex(ctx context.Context, work func(compaction.Limits) error) error {
	return j.plan.Memory.with(ctx, indexMemory+int64(j.plan.Workers)*fileMemory, func(granted int64) error {
		index := min(indexMemory, granted*2/3)
		workers := min(j.plan.Workers, max(int((granted-index)/fileMemory), 2))
		return work(compaction.Limits{Memory: max(index/2, 1), Workers: workers, TempDir: j.tempDir})
	})
}

// seal puts into the draft what is committed beside the rows.
func (l *load) seal(ctx context.Context) error {
	for _, y := range l.yields {
		l.remember(y)
	}
	if err := l.saveDefinition(); err != nil {
		return err
	}
	if l.draft.Changed() {
		l.track.update(func(r *ObjectReport) { r.FilesWritten, r.Bytes = len(l.draft.Arrived()), l.draft.BytesWritten() })
	}
	return l.storeBadRecords(ctx)
}

func (l *load) drafts() []*storage.Draft {
	return slices.DeleteFunc([]*storage.Draft{l.draft, l.badRecords.draft}, func(d *storage.Draft) bool { return d == nil })
}

// endDrafts clears away what was not committed. A load that was cut short, and
// not wrong, leaves its finished chunks to the next job.
func (l *load) endDrafts(ctx context.Context, err error) {
	for _, d := range l.drafts() {
		if ctx.Err() != nil || connector.IsTransient(err) || errors.Is(err, connector.ErrRestart) {
			d.Abandon(ctx)
		} else {
			d.Discard(ctx)
		}
	}
}

func (l *load) acknowledge(ctx context.Context) {
	for _, a := range l.acknowledgers {
		if err := a.Acknowledge(ctx); err != nil {
			l.track.note(fmt.Sprintf("the source was not told of the commit: %v", err))
		}
	}
}

func (l *load) finish(ctx context.Context, status Status, err error) {
	latest := l.previous
	if status == Loaded {
		committed := l.draft.Version()
		latest = &committed
	}
	l.track.update(func(r *ObjectReport) {
		if latest != nil {
			r.Version, r.Rows = latest.Number, latest.Rows
		}
		if status == Failed || status == Interrupted {
			r.Inserted, r.Updated, r.Deleted, r.SetAside = 0, 0, 0, 0
			r.FilesWritten, r.FilesRewritten, r.Bytes, r.ColumnChanges = 0, 0, 0, nil
		}
	})
	l.track.finish(status, err)
	l.job.plan.Logger.InfoContext(ctx, "object done", "job", l.job.id, "object", l.object.name, "status", status, "error", err)
}
