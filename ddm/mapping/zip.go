package mapping

import (
	"errors"
	"iter"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
)

// zipBatches yields the columns of want from two readings of the same rows.
func zipBatches(want *arrow.Schema, left, right iter.Seq2[arrow.Record, error]) iter.Seq2[arrow.Record, error] {
	return func(yield func(arrow.Record, error) bool) {
		others := pullRows(right)
		defer others.stop()
		for rec, err := range left {
			if err != nil {
				yield(nil, err)
				return
			}
			for done := int64(0); done < rec.NumRows(); {
				other, err := others.upTo(rec.NumRows() - done)
				if err != nil {
					yield(nil, err)
					return
				}
				done += other.NumRows()
				if !yield(sideBySide(want, rec.NewSlice(done-other.NumRows(), done), other), nil) {
					return
				}
			}
		}
	}
}

func sideBySide(want *arrow.Schema, left, right arrow.Record) arrow.Record {
	columns := make([]arrow.Array, want.NumFields())
	for i, field := range want.Fields() {
		if at := left.Schema().FieldIndices(field.Name); len(at) > 0 {
			columns[i] = left.Column(at[0])
		} else {
			columns[i] = right.Column(right.Schema().FieldIndices(field.Name)[0])
		}
	}
	return array.NewRecord(want, columns, left.NumRows())
}

// rowPuller hands out the rows of batches in other portions.
type rowPuller struct {
	next  func() (arrow.Record, error, bool)
	stop  func()
	batch arrow.Record
	taken int64
}

func pullRows(batches iter.Seq2[arrow.Record, error]) *rowPuller {
	p := &rowPuller{}
	p.next, p.stop = iter.Pull2(batches)
	return p
}

// upTo returns at least one row and at most n. They are valid until the next call.
func (p *rowPuller) upTo(n int64) (arrow.Record, error) {
	for p.batch == nil || p.taken == p.batch.NumRows() {
		rec, err, more := p.next()
		if !more {
			err = errors.New("the formulas have fewer rows than the table")
		}
		if err != nil {
			return nil, err
		}
		p.batch, p.taken = rec, 0
	}
	first := p.taken
	p.taken = min(first+n, p.batch.NumRows())
	return p.batch.NewSlice(first, p.taken), nil
}
