package ddm

import (
	"bytes"
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/internal/sortkey"
)

// Row is one row of a [Table]. What its methods return are copies, which outlast
// the snapshot.
type Row struct {
	table  *Table
	number int32
}

// tableKey is a table's key, as columns and as an index.
type tableKey struct {
	columns []int
	*keyIndex
}

// Lookup returns the row that has a key, or [ErrNoRow]. It takes a value for
// each of the key's columns: one that database/sql would take, or its text.
func (t *Table) Lookup(ctx context.Context, key ...any) (Row, error) {
	if err := t.snapshot.check(); err != nil {
		return Row{}, err
	}
	switch {
	case len(t.entry.Key) == 0:
		return Row{}, fmt.Errorf("%s has no key; declare one, on it or on an alias of it", t.Name())
	case len(key) != len(t.entry.Key):
		return Row{}, fmt.Errorf("the key of %s is (%s), but %d values were given", t.Name(), strings.Join(t.entry.Key, ", "), len(key))
	}
	index, err := t.index.get(ctx, "", func() (*tableKey, error) { return t.openKey(ctx) })
	if err != nil {
		return Row{}, err
	}
	var encoded []byte
	for i, value := range key {
		if encoded, err = appendKeyValue(encoded, index.keyIndex.columns[i].dt, value); err != nil {
			return Row{}, fmt.Errorf("%s: key column %q: %w", t.Name(), t.entry.Key[i], err)
		}
	}
	return t.row(index.find(encoded, func(row int32) bool {
		return t.shows(row) && !slices.ContainsFunc(index.columns, func(at int) bool { return t.blanks(at, row) })
	}))
}

func (t *Table) row(number int32) (Row, error) {
	if number == noRow {
		return Row{}, ErrNoRow
	}
	return Row{t, number}, nil
}

func (t *Table) openKey(ctx context.Context) (key *tableKey, err error) {
	key = &tableKey{columns: make([]int, len(t.entry.Key))}
	for i, name := range t.entry.Key {
		if key.columns[i], err = t.columnIndex(name); err != nil {
			return nil, err
		}
		if dt := t.Schema().Field(key.columns[i]).Type; laketype.Nested(dt) {
			return nil, fmt.Errorf("%s: the key column %q is a %s, which cannot be looked up", t.Name(), name, laketype.Name(dt))
		}
	}
	key.keyIndex, err = t.data.keyIndex(ctx, key.columns)
	return key, err
}

// appendKeyValue appends the sort key that a value has in a scalar type.
func appendKeyValue(key []byte, dt arrow.DataType, value any) ([]byte, error) {
	value, err := driver.DefaultParameterConverter.ConvertValue(value)
	if err != nil {
		return nil, err
	}
	column := batch.NewColumn(dt)
	if value == nil {
		column.AppendNull()
	} else if err := column.AppendText(spellValue(dt, value)); err != nil {
		return nil, err
	}
	return sortkey.Append(key, column.Array(), 0), nil
}

func spellValue(dt arrow.DataType, value driver.Value) []byte {
	switch v := value.(type) {
	case []byte:
		return v
	case float64:
		return strconv.AppendFloat(nil, v, 'f', -1, 64)
	case time.Time:
		switch {
		case dt.ID() == arrow.DATE32:
			return v.AppendFormat(nil, time.DateOnly)
		case arrow.TypeEqual(dt, laketype.TimestampNTZ):
			return v.AppendFormat(nil, "2006-01-02T15:04:05.999999999")
		}
		return v.UTC().AppendFormat(nil, time.RFC3339Nano)
	}
	return fmt.Append(nil, value)
}

func (r Row) check() error {
	if r.table == nil {
		return ErrNoRow
	}
	return r.table.snapshot.check()
}

// Parent returns the row that a join points at, or [ErrNoRow].
func (r Row) Parent(ctx context.Context, join string) (Row, error) {
	if err := r.check(); err != nil {
		return Row{}, err
	}
	j, err := r.table.join(ctx, join)
	if err != nil {
		return Row{}, err
	}
	return j.parent.row(j.follow(r.number))
}

// Value returns a column's value as a bool, an int64, a float64, a string, a
// []byte or a time.Time in UTC, or nil for NULL. A decimal is its exact text,
// and a nested value is JSON.
func (r Row) Value(ctx context.Context, column string) (any, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	to, err := r.table.route(ctx, column)
	if err != nil {
		return nil, err
	}
	if end := to.end(r.number); end != noRow {
		return Value(to.values.at(end)), nil
	}
	return nil, nil
}

// Record returns some columns, or else all, as a batch of one row, which
// connector.DecodeRows turns into a struct.
func (r Row) Record(ctx context.Context, columns ...string) (arrow.Record, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	p, err := r.table.project(ctx, columns)
	if err != nil {
		return nil, err
	}
	return p.take([]int32{r.number})
}

// Value returns a value of a batch as [Row.Value] does.
func Value(column arrow.Array, row int) any {
	if column.IsNull(row) {
		return nil
	}
	switch a := column.(type) {
	case *array.Boolean:
		return a.Value(row)
	case *array.Int8:
		return int64(a.Value(row))
	case *array.Int16:
		return int64(a.Value(row))
	case *array.Int32:
		return int64(a.Value(row))
	case *array.Int64:
		return a.Value(row)
	case *array.Float32:
		return float64(a.Value(row))
	case *array.Float64:
		return a.Value(row)
	case *array.String:
		return strings.Clone(a.Value(row))
	case *array.Binary:
		return bytes.Clone(a.Value(row))
	case *array.Date32:
		return time.Unix(int64(a.Value(row))*24*60*60, 0).UTC()
	case *array.Timestamp:
		return time.UnixMicro(int64(a.Value(row))).UTC()
	}
	return literal.Format(column, row)
}
