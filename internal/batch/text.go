package batch

import (
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
)

// AppendText parses text as the column's type with package literal, and
// appends the value. After an error the column is as it was.
//
// A string must be valid UTF-8, and binary is taken as it is. A timestamp with
// no zone is in UTC, and a timestamp_ntz must have none.
func (c *Column) AppendText(text []byte) error {
	switch c.id {
	case arrow.STRING, arrow.BINARY:
		return c.appendVariable(text)
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64:
		v, err := literal.Int(text)
		if err != nil {
			return err
		}
		return c.AppendInteger(v)
	case arrow.TIMESTAMP:
		return c.appendTimestamp(text)
	case arrow.FLOAT64:
		v, err := literal.Float(text)
		if err == nil {
			c.AppendFloat64(v)
		}
		return err
	case arrow.FLOAT32:
		v, err := literal.Float32(text)
		if err == nil {
			c.AppendFloat32(v)
		}
		return err
	case arrow.DECIMAL128:
		v, err := literal.Decimal(text, c.precision, c.scale)
		if err == nil {
			c.AppendDecimal(v)
		}
		return err
	case arrow.DATE32:
		v, err := literal.Date(text)
		if err == nil {
			c.AppendInt32(v)
		}
		return err
	case arrow.BOOL:
		v, err := literal.Bool(text)
		if err == nil {
			c.AppendBool(v)
		}
		return err
	default:
		return fmt.Errorf("text cannot be read as %s", laketype.Name(c.dt))
	}
}

// AppendInteger appends v to a column of any integer type, if it fits.
func (c *Column) AppendInteger(v int64) error {
	switch {
	case c.id == arrow.INT64:
		c.AppendInt64(v)
	case c.id == arrow.INT32 && v == int64(int32(v)):
		c.AppendInt32(int32(v))
	case c.id == arrow.INT16 && v == int64(int16(v)):
		c.AppendInt16(int16(v))
	case c.id == arrow.INT8 && v == int64(int8(v)):
		c.AppendInt8(int8(v))
	default:
		return fmt.Errorf("%d does not fit %s", v, laketype.Name(c.dt))
	}
	return nil
}

func (c *Column) appendVariable(text []byte) error {
	if len(text) > math.MaxInt32-len(c.data) {
		return fmt.Errorf("a value of %d bytes takes its batch past 2 GiB", len(text))
	}
	if c.id == arrow.STRING && !utf8.Valid(text) {
		return fmt.Errorf("%s is not valid UTF-8", literal.Quote(text))
	}
	c.AppendBytes(text)
	return nil
}

func (c *Column) appendTimestamp(text []byte) error {
	micros, zoned, err := literal.Timestamp(text)
	if err != nil {
		return err
	}
	if zoned && !c.zoned {
		return fmt.Errorf("%s has a time zone, which timestamp_ntz cannot hold", literal.Quote(text))
	}
	c.AppendInt64(micros)
	return nil
}
