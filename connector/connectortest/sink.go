package connectortest

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/cast"
	"github.com/lakelift/lakelift/internal/laketype"
)

// sink keeps what one chunk brings, as text, and holds it to the description.
type sink struct {
	described *arrow.Schema
	format    formatter

	rows       map[connector.Op][][]string
	counts     map[string]int64
	badRecords []connector.BadRecord
	fault      error // the first that Write returned, in case the source drops it
}

func newSink(described *arrow.Schema, format formatter) *sink {
	return &sink{described: described, format: format, rows: map[connector.Op][][]string{}, counts: map[string]int64{}}
}

func (s *sink) Write(b connector.Batch) error {
	rows, err := s.spell(b)
	s.fault = cmp.Or(s.fault, err)
	s.rows[b.Op] = append(s.rows[b.Op], rows...)
	return err
}

func (s *sink) Count(name string, n int64) { s.counts[name] += n }

func (s *sink) SetAside(record connector.BadRecord) error {
	s.badRecords = append(s.badRecords, record)
	return nil
}

func (s *sink) spell(b connector.Batch) ([][]string, error) {
	if b.Rows == nil {
		return nil, errors.New("a batch has no record")
	}
	width := int(b.Rows.NumCols())
	if b.Op == connector.Upsert {
		width = s.described.NumFields()
	}
	rows := make([][]string, b.Rows.NumRows())
	for row := range rows {
		rows[row] = make([]string, width)
	}
	for i := range int(b.Rows.NumCols()) {
		a, at, err := s.column(b, i)
		if err != nil {
			return nil, err
		}
		if b.Op != connector.Upsert {
			at = i
		}
		for row := range rows {
			rows[row][at] = s.format(a, row)
		}
		a.Release()
	}
	return rows, nil
}

// column returns a column of a batch in its lake type, and its position in the
// description.
func (s *sink) column(b connector.Batch, i int) (a arrow.Array, at int, err error) {
	name, dt := b.Rows.ColumnName(i), b.Rows.Column(i).DataType()
	if at = laketype.Index(s.described, name); at < 0 {
		return nil, 0, fmt.Errorf("a batch has the column %q, which was not described", name)
	}
	if described := s.described.Field(at).Type; !arrow.TypeEqual(dt, described) {
		return nil, 0, fmt.Errorf("column %q was described as %s, and a batch has it as %s", name, laketype.Name(described), laketype.Name(dt))
	}
	if dt, err = laketype.Canonical(dt); err != nil {
		return nil, 0, err
	}
	if a, err = cast.Array(b.Rows.Column(i), dt); err == nil {
		err = cast.Check(a)
	}
	if misfit, ok := errors.AsType[*cast.Error](err); ok {
		err = fmt.Errorf("column %q: %w", name, err)
		if b.Locate != nil {
			err = fmt.Errorf("%s: %w", b.Locate(misfit.Row), err)
		}
	}
	return a, at, err
}

func (s *sink) addTo(result *Result) {
	for op, rows := range s.rows {
		if op == connector.Upsert {
			result.Rows = append(result.Rows, rows...)
		} else {
			result.Other[op] = append(result.Other[op], rows...)
		}
	}
	for name, n := range s.counts {
		result.Counts[name] += n
	}
	result.BadRecords = append(result.BadRecords, s.badRecords...)
}
