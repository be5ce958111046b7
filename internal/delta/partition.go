package delta

import (
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/internal/fold"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
)

// ErrEmptyPartition is the error for an empty string as a partition value.
var ErrEmptyPartition = errors.New("an empty string cannot be a partition value, because Delta readers take it for NULL")

// PartitionValue returns a value as the log spells it, or nil for NULL. Delta
// readers show this, not the file's own column, so see CheckPartitionValue.
func PartitionValue(a arrow.Array, row int) *string {
	if a.IsNull(row) {
		return nil
	}
	if t, ok := a.(*array.Timestamp); ok {
		layout := "2006-01-02 15:04:05.000000"
		if isZoned(t) {
			layout = "2006-01-02T15:04:05.000000Z" // the form above is in the reader's own zone
		}
		return new(time.UnixMicro(int64(t.Value(row))).UTC().Format(layout))
	}
	return new(literal.Format(a, row))
}

// CheckPartitionValue returns an error if Delta readers would not get the value
// back from its PartitionValue.
func CheckPartitionValue(a arrow.Array, row int) error {
	if dt := a.DataType(); dt.ID() == arrow.BINARY || laketype.Nested(dt) {
		return fmt.Errorf("a table cannot be partitioned by values of type %s", laketype.Name(dt))
	}
	if a.IsNull(row) {
		return nil
	}
	if s, ok := a.(*array.String); ok && s.Value(row) == "" {
		return ErrEmptyPartition
	}
	if t, ok := timeOf(a, row); ok && !hasCommonYear(t) {
		return fmt.Errorf("%s cannot be a partition value, because its year is not between 1 and 9999", literal.Format(a, row))
	}
	return nil
}

// partitionValues returns the value of f for each partition column of t.
func partitionValues(t Table, f File) (map[string]*string, error) {
	values := make(map[string]*string, len(t.PartitionColumns))
	for _, column := range t.PartitionColumns {
		value, ok := fold.Lookup(f.Partition, column)
		if !ok {
			return nil, fmt.Errorf("no value for the partition column %q", column)
		}
		if value != nil && *value == "" {
			return nil, fmt.Errorf("column %q: %w", column, ErrEmptyPartition)
		}
		values[column] = value
	}
	return values, nil
}

// timeOf returns the value of a date or timestamp column, in UTC.
func timeOf(a arrow.Array, row int) (time.Time, bool) {
	switch a := a.(type) {
	case *array.Date32:
		return time.Unix(int64(a.Value(row))*24*60*60, 0).UTC(), true
	case *array.Timestamp:
		return time.UnixMicro(int64(a.Value(row))).UTC(), true
	}
	return time.Time{}, false
}

// hasCommonYear reports whether every reader can parse the year of t.
func hasCommonYear(t time.Time) bool { return t.Year() >= 1 && t.Year() <= 9999 }

func isZoned(a *array.Timestamp) bool { return a.DataType().(*arrow.TimestampType).TimeZone != "" }
