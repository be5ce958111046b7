package partition

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"os"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/util"

	"github.com/lakelift/lakelift/internal/batch"
)

// batchRows is the most rows that a Sorter yields or spills as one batch.
const batchRows = 16 << 10

// Sorter takes rows in any order and gives them back partition by partition, in
// bounded memory: whenever it is full, it appends a run of each partition's
// rows to a temporary file. So a load keeps one Parquet file open, not one for
// each of thousands of partitions.
type Sorter struct {
	*Router
	dir  string
	room int64

	// pending are copies of the rows not yet sorted, and numbers their partitions.
	pending []arrow.Record
	numbers []int32
	size    int64

	// last is the rows that were never spilled, and places those of each partition.
	last   arrow.Record
	places [][]int

	file *os.File
	runs [][]run // by partition
}

type run struct{ offset, size int64 }

// NewSorter returns a sorter that uses about memory bytes, and spills into dir.
func NewSorter(router *Router, memory int64, dir string) *Sorter {
	return &Sorter{Router: router, room: memory / 2, dir: dir} // sorting takes a second copy
}

// Add takes rows, and keeps no reference to them.
func (s *Sorter) Add(rows arrow.Record) (err error) {
	if s.numbers, err = s.Route(rows, s.numbers); err != nil {
		return err
	}
	copied, err := batch.Concatenate([]arrow.Record{rows})
	if err != nil {
		return err
	}
	s.pending = append(s.pending, copied)
	if s.size += util.TotalRecordSize(copied) + 12*rows.NumRows(); s.size < s.room {
		return nil
	}
	if err := s.Sort(); err != nil {
		return err
	}
	return s.spill()
}

// Sort ends the adding of rows.
func (s *Sorter) Sort() (err error) {
	s.places = make([][]int, s.Len())
	s.runs = append(s.runs, make([][]run, s.Len()-len(s.runs))...)
	if len(s.pending) == 0 {
		return nil
	}
	for row, number := range s.numbers {
		s.places[number] = append(s.places[number], row)
	}
	s.last, err = batch.Concatenate(s.pending)
	s.pending, s.numbers, s.size = nil, s.numbers[:0], 0
	return err
}

// unspilled yields the rows of a partition that are still in memory.
func (s *Sorter) unspilled(number int) iter.Seq[arrow.Record] {
	return func(yield func(arrow.Record) bool) {
		for rows := s.places[number]; len(rows) > 0; rows = rows[min(batchRows, len(rows)):] {
			if !yield(batch.Take(s.last, rows[:min(batchRows, len(rows))])) {
				return
			}
		}
	}
}

func (s *Sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "partitions-*"); err != nil {
			return err
		}
	}
	for number, rows := range s.places {
		if len(rows) == 0 {
			continue
		}
		r, err := s.writeRun(number)
		if err != nil {
			return err
		}
		s.runs[number] = append(s.runs[number], r)
	}
	s.last, s.places = nil, nil
	return nil
}

func (s *Sorter) writeRun(number int) (run, error) {
	start, err := s.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return run{}, err
	}
	buffered := bufio.NewWriter(s.file)
	w := ipc.NewWriter(buffered, ipc.WithSchema(s.last.Schema()))
	for rows := range s.unspilled(number) {
		if err := w.Write(rows); err != nil {
			return run{}, err
		}
	}
	if err := errors.Join(w.Close(), buffered.Flush()); err != nil {
		return run{}, err
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	return run{start, end - start}, err
}

// Rows yields one partition's rows, in the order in which they were added. It
// may be called for several partitions at once.
func (s *Sorter) Rows(number int) iter.Seq2[arrow.Record, error] {
	return func(yield func(arrow.Record, error) bool) {
		for _, r := range s.runs[number] {
			reader, err := ipc.NewReader(bufio.NewReader(io.NewSectionReader(s.file, r.offset, r.size)))
			for err == nil && reader.Next() {
				if !yield(reader.Record(), nil) {
					return
				}
			}
			if err == nil {
				err = reader.Err()
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
		for rows := range s.unspilled(number) {
			if !yield(rows, nil) {
				return
			}
		}
	}
}

// Close removes the temporary file.
func (s *Sorter) Close() error {
	if s.file == nil {
		return nil
	}
	return errors.Join(s.file.Close(), os.Remove(s.file.Name()))
}
