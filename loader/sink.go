package loader

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/compaction"
	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/storage"
)

// maxStreams is how many files one sink keeps open.
const maxStreams = 4

// sink writes one task's batches to files of the draft. It implements
// [connector.Sink].
type sink struct {
	ctx     context.Context // the task's, since Sink's methods take none
	load    *load
	yield   *yield
	conform conformer

	harvest  harvest
	streams  []*stream
	bad      *badRecordWriter
	position int64 // of the next row, in the dataset's source order
	closed   bool

	// err is the first error that it returned.
	err error
}

// stream is the batches that have one role and the same columns.
type stream struct {
	role    compaction.Role
	columns *arrow.Schema
	writer  *storage.Writer
	rows    int64
	runs    []compaction.Run
}

func (l *load) newSink(ctx context.Context, y *yield, position int64) *sink {
	key := l.object.table.KeyFor(y.description.Key)
	return &sink{ctx: ctx, load: l, yield: y, position: position, conform: conformer{to: y.columns, key: key}}
}

func (s *sink) Count(name string, n int64) {
	if n != 0 {
		s.harvest.count(name, n)
	}
}

func (s *sink) Write(batch connector.Batch) error {
	if s.err == nil {
		s.err = s.write(batch)
	}
	return s.err
}

func (s *sink) SetAside(record connector.BadRecord) error {
	if s.err == nil && s.bad == nil {
		s.bad, s.err = s.load.newBadRecordWriter(s.ctx)
	}
	if s.err == nil {
		s.err = s.bad.write(s.ctx, s.load.sieve.withhold(record))
	}
	return s.err
}

func (s *sink) write(batch connector.Batch) error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	role, err := s.role(batch)
	if err != nil {
		return err
	}
	s.harvest.reconciles = s.harvest.reconciles || role == compaction.Survivors
	if batch.Rows == nil || batch.Rows.NumRows() == 0 {
		return nil
	}
	rows, err := s.conform.record(batch.Rows, batch.Locate)
	if err != nil {
		return err
	}
	defer rows.Release()
	if role != compaction.Retractions {
		if err := s.checkKey(batch); err != nil {
			return err
		}
	}
	return s.sift(role, rows)
}

func (s *sink) put(role compaction.Role, rows arrow.Record) error {
	out, err := s.stream(role, rows.Schema())
	if err != nil {
		return err
	}
	out.place(s.position, rows.NumRows())
	s.position += rows.NumRows()
	if role == compaction.Rows || role == compaction.Refreshed {
		s.harvest.read += rows.NumRows()
		s.load.track.advance(rows.NumRows(), 0, 0)
	}
	return out.writer.Write(s.ctx, rows)
}

func (s *sink) role(batch connector.Batch) (compaction.Role, error) {
	switch keyed := len(s.conform.key) > 0; {
	case batch.Op == connector.Upsert:
		return compaction.Rows, nil
	case batch.Op == connector.Retract:
		return compaction.Retractions, nil
	case batch.Op == connector.Delete && keyed:
		return compaction.Deletes, nil
	case batch.Op == connector.Refresh && keyed:
		return compaction.Refreshed, nil
	case batch.Op == connector.Keep && keyed:
		return compaction.Survivors, nil
	default:
		return 0, fmt.Errorf("the source sent changes (op %d) that need a key; set key", batch.Op)
	}
}

func (s *sink) checkKey(batch connector.Batch) error {
	for _, name := range s.conform.key {
		if laketype.Index(batch.Rows.Schema(), name) < 0 && (batch.Op != connector.Upsert || !s.load.generates(name)) {
			return fmt.Errorf("%s: the key column %q is missing", s.conform.locate(batch.Rows, batch.Locate, 0), name)
		}
	}
	return nil
}

func (s *sink) stream(role compaction.Role, columns *arrow.Schema) (*stream, error) {
	for _, open := range s.streams {
		if open.role == role && (open.columns == columns || open.columns.Equal(columns)) {
			return open, nil
		}
	}
	if len(s.streams) == maxStreams {
		oldest := s.streams[0]
		s.streams = s.streams[1:]
		if err := s.closeStream(oldest); err != nil {
			return nil, err
		}
	}
	opened := &stream{role: role, columns: columns, writer: s.load.draft.NewWriter(columns, s.yield.definition.ID)}
	s.streams = append(s.streams, opened)
	return opened, nil
}

// place notes that the stream's next rows have the positions from position on.
func (s *stream) place(position, rows int64) {
	if n := len(s.runs); n == 0 || s.runs[n-1].Position+s.rows-s.runs[n-1].Row != position {
		s.runs = append(s.runs, compaction.Run{Row: s.rows, Position: position})
	}
	s.rows += rows
}

func (s *sink) closeStream(st *stream) error {
	files, err := st.writer.Close()
	s.load.sieve.passed(files)
	var absent []string
	if st.role == compaction.Rows {
		absent = slices.DeleteFunc(laketype.Names(s.yield.columns), st.columns.HasField)
	}
	var first int64
	for _, file := range files {
		part := compaction.Part{File: file, Role: st.role, Absent: absent}
		for i, run := range st.runs {
			if run.Row < first+file.Rows && (i+1 == len(st.runs) || st.runs[i+1].Row > first) {
				part.Runs = append(part.Runs, compaction.Run{Row: run.Row - first, Position: run.Position})
			}
		}
		s.harvest.parts = append(s.harvest.parts, part)
		first += file.Rows
	}
	return err
}

func (s *sink) close() (_ harvest, err error) {
	for _, st := range s.streams {
		if err := s.closeStream(st); err != nil {
			return harvest{}, err
		}
	}
	if s.bad != nil {
		if s.harvest.badRecords, err = s.bad.close(s.ctx); err != nil {
			return harvest{}, err
		}
	}
	s.closed = true
	return s.harvest, nil
}

// abort drops the open files. It does nothing after close.
func (s *sink) abort() {
	if s.closed {
		return
	}
	for _, st := range s.streams {
		st.writer.Abort()
	}
	if s.bad != nil {
		s.bad.writer.Abort()
	}
	s.load.track.advance(-s.harvest.read, 0, 0)
}
