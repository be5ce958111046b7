package cast

import (
	"fmt"
	"time"
	"unsafe"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
)

// family groups the types whose values convert among each other.
type family int

const (
	other family = iota
	numbers
	times
	texts
	binaries
)

func familyOf(dt arrow.DataType) family {
	switch id := dt.ID(); {
	case id == arrow.BOOL, arrow.IsInteger(id), arrow.IsDecimal(id),
		id == arrow.FLOAT16, id == arrow.FLOAT32, id == arrow.FLOAT64:
		return numbers
	case id == arrow.DATE32, id == arrow.DATE64, id == arrow.TIMESTAMP:
		return times
	case id == arrow.STRING, id == arrow.LARGE_STRING, id == arrow.STRING_VIEW:
		return texts
	case id == arrow.BINARY, id == arrow.LARGE_BINARY, id == arrow.BINARY_VIEW, id == arrow.FIXED_SIZE_BINARY:
		return binaries
	}
	return other
}

func possibleScalar(from, to arrow.DataType) bool {
	f, t := familyOf(from), familyOf(to)
	return t == texts || t != other && (f == t || f == texts)
}

// appender appends one row of an array, which is not NULL, to a column.
type appender func(row int) error

func convertScalar(a arrow.Array, rows []int, to arrow.DataType) (arrow.Array, error) {
	c := batch.NewColumn(to)
	c.Grow(len(rows))
	appendRow := newAppender(c, a, to)
	for i, row := range rows {
		if row < 0 {
			c.AppendNull()
		} else if err := appendRow(row); err != nil {
			return nil, &Error{i, err}
		}
	}
	return c.Array(), nil
}

func newAppender(c *batch.Column, a arrow.Array, to arrow.DataType) appender {
	switch from := familyOf(a.DataType()); {
	case from == numbers && familyOf(to) == numbers:
		return numberAppender(c, a, to)
	case from == times && familyOf(to) == times:
		return timeAppender(c, a, to)
	}
	return textAppender(c, a, to)
}

// textAppender converts a value by parsing its text.
func textAppender(c *batch.Column, a arrow.Array, to arrow.DataType) appender {
	text := textReader(a)
	return func(row int) error {
		v := text(row)
		err := c.AppendText(v)
		if err != nil && appendRespelt(c, v, to) {
			return nil
		}
		return err
	}
}

// appendRespelt takes text that suits a type although it is not spelt as one:
// 12.00 for an integer or 1.0 for a boolean, and a timestamp for a date.
func appendRespelt(c *batch.Column, text []byte, to arrow.DataType) bool {
	switch {
	case arrow.IsInteger(to.ID()), to.ID() == arrow.BOOL:
		v, err := literal.Decimal(text, 19, 0)
		return err == nil && c.AppendText(literal.AppendDecimal(nil, v, 0)) == nil
	case to.ID() == arrow.DATE32:
		micros, _, err := literal.Timestamp(text)
		if err == nil {
			c.AppendInt32(int32(floorDivide(micros, microsPerDay)))
		}
		return err == nil
	}
	return false
}

// textReader returns a function for the text of a row, which is valid until
// the next call and must not be changed. Binary is its own text.
func textReader(a arrow.Array) func(row int) []byte {
	switch a := a.(type) {
	case interface{ Value(int) []byte }:
		return a.Value
	case interface{ Value(int) string }:
		return func(row int) []byte {
			s := a.Value(row)
			return unsafe.Slice(unsafe.StringData(s), len(s))
		}
	}
	var buf []byte
	return func(row int) []byte {
		buf = literal.Append(buf[:0], a, row)
		return buf
	}
}

const (
	day          = 24 * time.Hour
	microsPerDay = int64(day / time.Microsecond)
)

func timeAppender(c *batch.Column, a arrow.Array, to arrow.DataType) appender {
	value, unit := timeReader(a)
	switch {
	case to.ID() == arrow.DATE32:
		return func(row int) error {
			days := floorDivide(value(row), int64(day/unit))
			if days != int64(int32(days)) {
				return misfit(a, row, to)
			}
			c.AppendInt32(int32(days))
			return nil
		}
	case unit == time.Nanosecond:
		return func(row int) error {
			nanos := value(row)
			if nanos%1000 != 0 {
				return fmt.Errorf("%s is finer than the microseconds that a timestamp holds; "+
					"give the column the type string to keep every digit", literal.Format(a, row))
			}
			c.AppendInt64(nanos / 1000)
			return nil
		}
	}
	factor := int64(unit / time.Microsecond)
	return func(row int) error {
		v := value(row)
		if v*factor/factor != v {
			return misfit(a, row, to)
		}
		c.AppendInt64(v * factor)
		return nil
	}
}

// timeReader returns a function for a row as a count of units since 1970.
func timeReader(a arrow.Array) (value func(row int) int64, unit time.Duration) {
	switch a := a.(type) {
	case *array.Date32:
		return widened(a.Date32Values()), day
	case *array.Date64:
		return widened(a.Date64Values()), time.Millisecond
	}
	return widened(a.(*array.Timestamp).TimestampValues()), a.DataType().(*arrow.TimestampType).Unit.Multiplier()
}

func floorDivide(v, divisor int64) int64 {
	if v%divisor < 0 {
		return v/divisor - 1
	}
	return v / divisor
}

func misfit(a arrow.Array, row int, to arrow.DataType) error {
	return fmt.Errorf("%s does not fit %s", literal.Format(a, row), laketype.Name(to))
}
