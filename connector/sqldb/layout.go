package sqldb

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/internal/cast"
	"github.com/lakelift/lakelift/internal/fold"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/schema"
)

const anyDecimal schema.Type = "decimal"

// typeMap is Options.Types in canonical spelling.
type typeMap map[schema.Type]schema.Type

func newTypeMap(types map[schema.Type]schema.Type) (typeMap, error) {
	m := typeMap{}
	for from, to := range types {
		key, err := from.Canonical()
		if strings.EqualFold(string(from), string(anyDecimal)) {
			key, err = anyDecimal, nil
		}
		if err != nil {
			return nil, err
		}
		if m[key], err = to.Canonical(); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m typeMap) apply(t schema.Type) schema.Type {
	switch {
	case t == schema.TimestampNTZ:
		return cmp.Or(m[t], m[schema.Timestamp], t)
	case isDecimal(t):
		return cmp.Or(m[t], m[anyDecimal], t)
	}
	return cmp.Or(m[t], t)
}

// typing is what the plan says about types.
type typing struct {
	source  typeMap
	columns []schema.Column
}

// want returns the type that c will have in the lake, and whether that is its
// table's override, which the loader applies.
func (t typing) want(c Column) (want schema.Type, byLoader bool) {
	for _, override := range t.columns {
		if canonical, err := override.Type.Canonical(); err == nil && strings.EqualFold(override.Name, c.Name) {
			return canonical, true
		}
	}
	return t.source.apply(c.Type), false
}

// scalar returns the type that c's values are read as, and the cast that follows.
func (t typing) scalar(c Column) (readAs schema.Type, from, to arrow.DataType, err error) {
	want, byLoader := t.want(c)
	readAs = c.Type
	if c.Loose && (want == schema.String || isDecimal(c.Type) && isNumber(want)) {
		readAs = want
	}
	if byLoader {
		want = readAs
	}
	from, errFrom := laketype.Of(readAs)
	to, errTo := laketype.Of(want)
	if err = cmp.Or(errFrom, errTo); err == nil && !cast.Possible(from, to) {
		err = fmt.Errorf("the source's types turn %s into %s, which is not possible", c.Type, want)
	}
	return readAs, from, to, err
}

// layout is how the columns of a result become a batch.
type layout struct {
	columns []Column
	// readAs is empty for a list.
	readAs []schema.Type
	// The driver's values are read into read, and cast to out.
	read, out *arrow.Schema
	// key holds the columns that name a row in messages.
	key []int
	// days holds the timestamps that become dates, and must have no time to lose.
	days []int
}

func newLayout(columns []Column, types typing, key []string) (*layout, error) {
	l := &layout{columns: columns, readAs: make([]schema.Type, len(columns))}
	read, out := make([]arrow.Field, len(columns)), make([]arrow.Field, len(columns))
	for i, c := range columns {
		inKey := fold.Contains(key, c.Name)
		if inKey {
			l.key = append(l.key, i)
		}
		var err error
		if _, overridden := types.want(c); c.Element == "" || inKey || overridden {
			l.readAs[i], read[i].Type, out[i].Type, err = types.scalar(c)
		} else if read[i].Type, err = laketype.Of(c.Element); err == nil {
			read[i].Type = laketype.ListOf(read[i].Type)
			out[i].Type = read[i].Type
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
		read[i], out[i] = laketype.Field(c.Name, read[i].Type), laketype.Field(c.Name, out[i].Type)
	}
	l.read, l.out = arrow.NewSchema(read, nil), arrow.NewSchema(out, nil)
	return l, nil
}

// convert returns rec with the source's type changes. The caller releases it.
func (l *layout) convert(rec arrow.Record) (arrow.Record, error) {
	if err := l.checkDays(rec); err != nil {
		return nil, err
	}
	columns := make([]arrow.Array, len(l.columns))
	for i, field := range l.out.Fields() {
		column, err := cast.Array(rec.Column(i), field.Type)
		if refusal := new(*cast.Error); errors.As(err, refusal) {
			return nil, l.rowError(rec, (*refusal).Row, fmt.Errorf(
				"column %q: %w; the source's types ask for %s, so give this column a type of its own under columns",
				field.Name, (*refusal).Err, laketype.Name(field.Type)))
		} else if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
		defer column.Release()
		columns[i] = column
	}
	return array.NewRecord(l.out, columns, rec.NumRows()), nil
}

func (l *layout) checkDays(rec arrow.Record) error {
	const microsPerDay = 24 * 60 * 60 * 1_000_000
	for _, i := range l.days {
		times, ok := rec.Column(i).(*array.Timestamp)
		for row := 0; ok && row < times.Len(); row++ {
			if times.IsValid(row) && times.Value(row)%microsPerDay != 0 {
				return l.rowError(rec, row, fmt.Errorf("column %q is in the primary key, and as a date would make one row of a day's; "+
					"keep its time with columns: {%[1]s: %s}, or read the table with a query", l.columns[i].Name, l.columns[i].Type))
			}
		}
	}
	return nil
}

// valueError is a value that cannot be loaded.
type valueError struct{ error }

func (e valueError) Unwrap() error { return e.error }

// rowError names a row by its key or, with none, by its first columns.
func (l *layout) rowError(rec arrow.Record, row int, err error) error {
	naming := l.key
	if len(naming) == 0 {
		naming = []int{0, 1, 2}[:min(3, len(l.columns))]
	}
	parts := make([]string, len(naming))
	for i, c := range naming {
		text := fmt.Sprintf("%.80s", literal.Format(rec.Column(c), row))
		if l.readAs[c] == schema.String && rec.Column(c).IsValid(row) {
			text = strconv.Quote(text)
		}
		parts[i] = l.columns[c].Name + "=" + text
	}
	return valueError{fmt.Errorf("row %s: %w", strings.Join(parts, ", "), err)}
}
