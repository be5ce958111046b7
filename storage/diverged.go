package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/lakelift/lakelift/internal/delta"
)

// foreignLog is the state in which another program left a table.
type foreignLog struct {
	files    []File
	protocol delta.Protocol
}

func diverged(version int64) error {
	return fmt.Errorf("%w (version %d); run a full load of this table to replace what it wrote", ErrDiverged, version)
}

// checkUnwritten returns [ErrDiverged] if a version's log entry exists.
func (l *Lake) checkUnwritten(ctx context.Context, root string, version int64) error {
	r, err := l.store.Open(ctx, root+"/"+delta.EntryName(version))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(diverged(version), r.Close())
}

// checkLog makes sure that the Delta log ends where the catalog does, or else,
// if the draft may overrule it, that the draft comes after all of it.
func (d *Draft) checkLog(ctx context.Context) error {
	lake := d.lease.lake
	err := lake.publishPending(ctx, d.key())
	if err == nil {
		err = lake.checkUnwritten(ctx, d.record.Root, d.record.Number)
	}
	if !errors.Is(err, ErrDiverged) || !d.record.Full || !d.spec.Overrule {
		return err
	}
	theirs, err := delta.Replay(storeFS{ctx, lake.store, d.record.Root}, latest)
	if err != nil {
		return fmt.Errorf("%w, and the log cannot be read: %w", ErrDiverged, err)
	}
	d.foreign = &foreignLog{protocol: theirs.Protocol, files: []File{}}
	for _, f := range theirs.Files {
		d.foreign.files = append(d.foreign.files, File{Path: f.Path, Rows: f.Rows, Bytes: f.Bytes, Partition: f.Partition})
	}
	d.record.Number = max(d.record.Number, theirs.Version+1)
	return nil
}
