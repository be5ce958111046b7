package loader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/sqltoken"
	"github.com/lakelift/lakelift/storage"
)

// difference compares two versions of an input by value. A full load keeps no
// record of which rows it changed, and an MV that appends what changed would
// otherwise get every row a second time.
func (l *load) difference(ctx context.Context, earlier, now *storage.Snapshot) (storage.Changes, error) {
	if err := l.checkReadable(earlier, now); err != nil {
		return storage.Changes{}, err
	}
	compared, err := l.comparedColumns(ctx, now)
	if err != nil {
		return storage.Changes{}, err
	}
	// Both are read as one table, with the earlier version's files first.
	rows := slices.Concat(earlier.All(), now.All())
	both := input{reference: reference{name: connector.ObjectName{Schema: l.object.schema, Object: "versions"}}, snapshot: now, rows: rows}
	columns, files, err := l.runQuery(ctx, engineRun{sql: selectUnmatched(compared, len(earlier.All())), inputs: []input{both}, aligned: true})
	if err != nil {
		return storage.Changes{}, fmt.Errorf("compare the versions of %s: %w", now.Version.Object, err)
	}
	unmatched := places{}
	for rec, err := range l.draft.Read(ctx, columns, storage.AllRows(files...)...) {
		if err != nil {
			return storage.Changes{}, err
		}
		file, position := rec.Column(0).(*array.Int64), rec.Column(1).(*array.Int64)
		for row := range file.Len() {
			unmatched.add(int(file.Value(row)), uint32(position.Value(row)))
		}
	}
	removed, removedErr := unmatched.among(ctx, earlier, 0)
	added, addedErr := unmatched.among(ctx, now, len(earlier.Files))
	return storage.Changes{Removed: removed, Added: added}, errors.Join(removedErr, addedErr)
}

// comparedColumns leaves out those that describe a load and not a row.
func (l *load) comparedColumns(ctx context.Context, s *storage.Snapshot) ([]string, error) {
	saved, err := savedDefinition(ctx, l.job.plan.Lake, s.Version.Object)
	if err != nil {
		return nil, err
	}
	var volatile []string
	if o := l.job.objects.find(s.Version.Object); o != nil {
		if volatile, err = l.volatileGenerated(ctx, o); err != nil {
			return nil, err
		}
	}
	for _, d := range saved.Datasets {
		volatile = append(volatile, d.Volatile...)
	}
	volatile = foldedSet(volatile)
	return slices.DeleteFunc(laketype.Names(s.Schema()), func(name string) bool { return slices.Contains(volatile, strings.ToLower(name)) }), nil
}

// selectUnmatched returns the query of the places of the rows that have no twin
// in the other version. Among equal rows, the old are numbered first.
func selectUnmatched(columns []string, oldFiles int) string {
	equal := []string{"true"}
	for _, name := range columns {
		equal = append(equal, sqltoken.QuoteName(name))
	}
	return fmt.Sprintf(`SELECT %[1]s, %[2]s FROM (
		SELECT %[1]s, %[2]s,
			row_number() OVER (PARTITION BY %[3]s ORDER BY %[1]s, %[2]s) AS lakelift_number,
			count(CASE WHEN %[1]s < %[4]d THEN 1 END) OVER (PARTITION BY %[3]s) AS lakelift_old,
			count(CASE WHEN %[1]s >= %[4]d THEN 1 END) OVER (PARTITION BY %[3]s) AS lakelift_new
		FROM versions) AS numbered
		WHERE lakelift_number > CASE WHEN %[1]s < %[4]d THEN lakelift_new ELSE 2 * lakelift_old END`,
		fileColumn, rowColumn, strings.Join(equal, ", "), oldFiles)
}

// places holds where an engine found rows, by their file's index in some list.
type places map[int]*roaring.Bitmap

func (p places) add(file int, row uint32) {
	if p[file] == nil {
		p[file] = roaring.New()
	}
	p[file].Add(row)
}

// among returns the rows that are in a snapshot's files, the first of which has that index.
func (p places) among(ctx context.Context, s *storage.Snapshot, first int) (rows []storage.FileRows, err error) {
	for i, file := range s.Files {
		if p[first+i] == nil {
			continue
		}
		positions, err := s.Positions(ctx, file, p[first+i])
		if err != nil {
			return nil, err
		}
		rows = append(rows, storage.Only(file, positions))
	}
	return rows, nil
}
