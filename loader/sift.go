package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/compaction"
	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/fold"
	"github.com/lakelift/lakelift/internal/keyset"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/storage"
)

// erasedCount is the entry of [ObjectReport.Counts] for the rows that were kept out.
const erasedCount = "erased rows"

// sieve keeps the rows of erased keys out of a load. That of an object with no
// such key is nil, and does nothing.
type sieve struct {
	sets []*keyset.Set

	// clean holds the paths of the files that are known to have no such row.
	clean sync.Map
}

// readErased must be called with the object's lease, which an erase takes too.
func (l *load) readErased(ctx context.Context) error {
	sets, err := cmp.Or(l.job.plan.original, l.job.plan.Lake).ErasedKeys(ctx, l.object.name)
	if len(sets) > 0 {
		l.sieve = &sieve{sets: sets}
	}
	return err
}

func (s *sieve) columns() (names []string) {
	for _, set := range s.sets {
		names = append(names, set.Columns...)
	}
	return names
}

func (s *sieve) find(rows arrow.Record) *roaring.Bitmap {
	erased := roaring.New()
	for _, set := range s.sets {
		set.Find(rows, erased.AddInt)
	}
	return erased
}

// sift puts a batch without its erased rows, so that no file ever has them.
func (s *sink) sift(role compaction.Role, rows arrow.Record) error {
	if s.load.sieve == nil {
		return s.put(role, rows)
	}
	if s.load.full && len(s.load.object.table.Datasets) == 1 {
		if err := s.load.checkErasedColumns(s.yield.columns); err != nil {
			return err
		}
	}
	erased, next := s.load.sieve.find(rows), 0
	putUpTo := func(end int) error {
		var others []int
		for ; next < end; next++ {
			if !erased.ContainsInt(next) {
				others = append(others, next)
			}
		}
		switch len(others) {
		case 0:
			return nil
		case int(rows.NumRows()):
			return s.put(role, rows)
		}
		return s.put(role, batch.Take(rows, others))
	}
	for row := range roaring.Values(erased) {
		if role == compaction.Rows {
			s.Count(erasedCount, 1)
		}
		if key := s.displaced(role, rows, int(row)); key != nil {
			if err := cmp.Or(putUpTo(int(row)), s.put(compaction.Deletes, key)); err != nil {
				return err
			}
		}
	}
	return putUpTo(int(rows.NumRows()))
}

// displaced returns the key of a row that was erased by other columns, or nil. An
// earlier row of that key had other values there, and must still give way.
func (s *sink) displaced(role compaction.Role, rows arrow.Record, row int) arrow.Record {
	var fields []arrow.Field
	var columns []arrow.Array
	for _, name := range s.conform.key {
		at := laketype.Index(rows.Schema(), name)
		if at < 0 {
			return nil
		}
		fields, columns = append(fields, rows.Schema().Field(at)), append(columns, batch.TakeArray(rows.Column(at), []int{row}))
	}
	if len(fields) == 0 || role != compaction.Rows && role != compaction.Deletes {
		return nil
	}
	if key := array.NewRecord(arrow.NewSchema(fields, nil), columns, 1); s.load.sieve.find(key).IsEmpty() {
		return key
	}
	return nil
}

// passed notes files whose batches all went through sift.
func (s *sieve) passed(files []storage.File) {
	for i := 0; s != nil && i < len(files); i++ {
		s.clean.Store(files[i].Path, true)
	}
}

// withhold leaves of a bad record only its place. Text that could not be parsed
// cannot be told from an erased row's.
func (s *sieve) withhold(record connector.BadRecord) connector.BadRecord {
	if s != nil {
		record.Text, record.Reason = "", "withheld, because keys were erased from this table"
	}
	return record
}

// siftFiles takes the erased rows out of the parts that no sink has vouched for:
// those that an engine wrote, that an earlier job left, or that gained generated
// columns. The files that had such rows are deleted at once.
func (l *load) siftFiles(ctx context.Context) error {
	if l.sieve == nil {
		return nil
	}
	var keep []storage.File
	var found, erased int64
	for _, y := range l.yields {
		for i := range y.parts {
			n, err := l.siftPart(ctx, &y.parts[i])
			if err != nil {
				return err
			}
			keep, found = append(keep, y.parts[i].File), found+n
			if role := y.parts[i].Role; role == compaction.Rows || role == compaction.Resumed {
				erased += n
			}
		}
		y.parts = slices.DeleteFunc(y.parts, func(p compaction.Part) bool { return p.File.Rows == 0 })
	}
	if found == 0 {
		return nil
	}
	l.track.update(func(r *ObjectReport) { r.Read, r.Counts[erasedCount] = r.Read-erased, r.Counts[erasedCount]+erased })
	for _, y := range l.yields {
		if err := l.draft.Forget(ctx, y.definition.ID); err != nil {
			return err
		}
	}
	return l.draft.Shred(ctx, keep)
}

func (l *load) siftPart(ctx context.Context, part *compaction.Part) (int64, error) {
	if _, clean := l.sieve.clean.Load(part.File.Path); clean {
		return 0, nil
	}
	erased, err := findKeys(ctx, l.draft, part.File, l.sieve.sets...)
	if err != nil {
		return 0, err
	}
	if part.File, err = l.draft.Without(ctx, part.File, erased); err != nil {
		return 0, err
	}
	l.sieve.passed([]storage.File{part.File})
	var runs []compaction.Run
	for _, run := range part.Runs {
		if run.Row > 0 {
			run.Row -= int64(erased.Rank(uint32(run.Row - 1)))
		}
		if n := len(runs); n > 0 && runs[n-1].Row == run.Row {
			runs = runs[:n-1]
		}
		runs = append(runs, run)
	}
	part.Runs = runs
	return int64(erased.GetCardinality()), nil
}

// siftShaped is siftFiles for files that have all their columns.
func (l *load) siftShaped(ctx context.Context) error {
	if l.sieve == nil {
		return nil
	}
	if err := l.checkErasedColumns(l.shape.Schema); err != nil {
		return err
	}
	return l.siftFiles(ctx)
}

var errUnsiftable = errors.New("cannot be kept out without it; load it under that name")

func (l *load) checkErasedColumns(columns *arrow.Schema) error {
	for _, name := range l.sieve.columns() {
		if laketype.Index(columns, name) < 0 && !l.generates(name) || l.derivesPartition(name) {
			return fmt.Errorf("rows were erased by column %q, and %w", name, errUnsiftable)
		}
	}
	return nil
}

// unsifted reports whether the draft's files may hold erased rows, and so must
// not be left for a later job.
func (l *load) unsifted() bool {
	return errors.Is(l.err, errUnsiftable) || slices.ContainsFunc(l.yields, func(y *yield) bool { return l.mayHoldErased(y.parts) })
}

func (l *load) mayHoldErased(parts []compaction.Part) bool {
	return l.sieve != nil && (slices.ContainsFunc(l.sieve.columns(), l.generates) || slices.ContainsFunc(parts, func(p compaction.Part) bool {
		_, clean := l.sieve.clean.Load(p.File.Path)
		return !clean
	}))
}

// fileOpener is a draft or a snapshot.
type fileOpener interface {
	Open(ctx context.Context, file storage.File) (*storage.FileReader, error)
	Read(ctx context.Context, want *arrow.Schema, rows ...storage.FileRows) iter.Seq2[arrow.Record, error]
}

// findKeys returns the positions of a file's rows that have a key of the sets.
func findKeys(ctx context.Context, table fileOpener, file storage.File, sets ...*keyset.Set) (*roaring.Bitmap, error) {
	r, err := table.Open(ctx, file)
	if err != nil {
		return nil, err
	}
	columns := (&sieve{sets: sets}).columns()
	want := withoutColumns(r.Schema(), func(name string) bool {
		return !fold.Contains(columns, name)
	})
	found, first := roaring.New(), 0
	if err := r.Close(); err != nil || want.NumFields() == 0 {
		return found, err
	}
	for rows, err := range table.Read(ctx, want, storage.FileRows{File: file}) {
		if err != nil {
			return nil, err
		}
		for _, set := range sets {
			set.Find(rows, func(row int) { found.AddInt(first + row) })
		}
		first += int(rows.NumRows())
	}
	return found, nil
}
