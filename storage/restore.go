package storage

import (
	"context"
	"fmt"
)

// Restore commits a new version of a leased object that has the rows, columns
// and state of one that is kept, and copies no file. Like a full load, it
// replaces what another program wrote to the table. The job is recorded with it.
func (l *Lease) Restore(ctx context.Context, object string, number int64, job string) (Version, error) {
	old, err := l.lake.SnapshotAt(ctx, object, number)
	if err != nil {
		return Version{}, err
	}
	defer old.Close()
	for _, file := range old.Files {
		r, err := old.Open(ctx, file)
		if err == nil {
			err = r.Close()
		}
		if err != nil {
			return Version{}, fmt.Errorf("version %d is not whole: %w", number, err)
		}
	}
	state, err := stateAt(ctx, l.lake.catalog.statements, &versionRecord{Version: old.Version})
	if err != nil {
		return Version{}, err
	}
	d, err := l.Draft(ctx, DraftSpec{Object: object, Job: job, Full: true, Overrule: true})
	if err != nil {
		return Version{}, err
	}
	defer d.Discard(ctx)
	d.shape, d.stored.files, d.state, d.restored = old.Version.Shape, old.Files, state, &number
	err = l.Commit(ctx, d)
	return d.Version(), err
}
