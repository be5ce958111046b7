package storage

import (
	"context"
	"fmt"
)

// Table opens one of the set's table versions, by its number and the job that
// committed it. The set pins it, so it needs no closing and lasts as long as the
// set is open. It returns [ErrNotFound] if the table has been dropped since.
func (s *DDMSet) Table(ctx context.Context, object string, number int64, job string) (*Snapshot, error) {
	record, err := version(ctx, s.lake.catalog.statements, object, number)
	if err != nil {
		return nil, s.lake.orErased(ctx, object, number, err)
	}
	files, err := liveFiles(ctx, s.lake.catalog.statements, record)
	if err != nil {
		return nil, err
	}
	if record.Job != job || len(files) != record.Files {
		return nil, s.lake.orErased(ctx, object, number, fmt.Errorf("%s was dropped, so its version %d is %w", object, number, ErrNotFound))
	}
	return &Snapshot{
		Version: record.Version, Files: files,
		lake: s.lake, root: record.Root, table: record.TableID, close: func() error { return nil },
	}, nil
}
