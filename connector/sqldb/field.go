package sqldb

import (
	"database/sql/driver"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/schema"
)

// Field collects the values of one column. Beside the methods here it has
// AppendNull, AppendText, which parses by the field's type, and these, which
// must match that type: AppendBool, AppendInt8 to AppendInt64 (dates are
// int32 days and timestamps int64 microseconds since 1970), AppendFloat32,
// AppendFloat64, AppendDecimal, AppendBytes and AppendString.
type Field struct {
	*batch.Column

	// Source is the column as the dialect described it.
	Source Column

	// Type is the type of the values: Source.Type, or the plan's if Source is
	// Loose.
	Type schema.Type

	// Elements is set for a list. Append its values there, and call EndList.
	Elements *Field

	kind      arrow.Type
	zeroDates int64
}

// AppendZeroDate appends NULL for a server's "no date", and counts it in the
// report.
func (f *Field) AppendZeroDate() {
	f.AppendNull()
	f.zeroDates++
}

// AppendValue appends a driver's value exactly, or fails and appends nothing.
// Text is parsed. A time gives a date or an unzoned timestamp its wall clock.
func (f *Field) AppendValue(value driver.Value) error {
	switch v := value.(type) {
	case nil:
		f.AppendNull()
	case int64:
		return f.appendInt(v)
	case []byte:
		if f.kind != arrow.STRING && f.kind != arrow.BINARY {
			return f.AppendText(v)
		}
		f.AppendBytes(v)
	case string:
		if f.kind != arrow.STRING && f.kind != arrow.BINARY {
			return f.AppendText([]byte(v))
		}
		f.AppendString(v)
	case float64:
		return f.appendFloat(v)
	case float32:
		return f.appendFloat(float64(v))
	case time.Time:
		return f.appendTime(v)
	case bool, int, int8, int16, int32, uint, uint8, uint16, uint32, uint64, fmt.Stringer:
		return f.AppendText(fmt.Append(nil, v))
	default:
		return fmt.Errorf("the driver's %T is not a %s", value, f.Type)
	}
	return nil
}

func (f *Field) appendInt(n int64) error {
	switch {
	case f.kind == arrow.INT64:
		f.AppendInt64(n)
	case f.kind == arrow.INT32 && n == int64(int32(n)):
		f.AppendInt32(int32(n))
	case f.kind == arrow.INT16 && n == int64(int16(n)):
		f.AppendInt16(int16(n))
	case f.kind == arrow.INT8 && n == int64(int8(n)):
		f.AppendInt8(int8(n))
	case f.Type == "decimal(20,0)": // an unsigned 64-bit integer
		f.AppendDecimal(decimal128.FromI64(n))
	default:
		return f.AppendText(strconv.AppendInt(nil, n, 10))
	}
	return nil
}

func (f *Field) appendFloat(x float64) error {
	switch {
	case f.kind == arrow.FLOAT64:
		f.AppendFloat64(x)
	case f.kind != arrow.FLOAT32:
		return f.AppendText(strconv.AppendFloat(nil, x, 'f', -1, 64))
	case float64(float32(x)) == x || math.IsNaN(x):
		f.AppendFloat32(float32(x))
	default:
		return fmt.Errorf("%v does not fit a float", x)
	}
	return nil
}

func (f *Field) appendTime(t time.Time) error {
	const secondsPerDay = 24 * 60 * 60
	_, offset := t.Zone()
	wall := t.Add(time.Duration(offset) * time.Second)
	switch {
	case f.kind == arrow.STRING && f.Source.Type == schema.Date:
		f.AppendString(t.Format(time.DateOnly))
	case f.kind == arrow.STRING && f.Source.Type == schema.TimestampNTZ:
		f.AppendString(t.Format("2006-01-02 15:04:05.999999999"))
	case f.kind == arrow.STRING:
		f.AppendString(t.Format(time.RFC3339Nano))
	case t.Nanosecond()%1000 != 0:
		return fmt.Errorf("%s is finer than a microsecond", t.Format(time.RFC3339Nano))
	case f.Type == schema.Timestamp:
		f.AppendInt64(t.UnixMicro())
	case f.Type == schema.TimestampNTZ:
		f.AppendInt64(wall.UnixMicro())
	case f.Type == schema.Date && wall.Unix()%secondsPerDay == 0 && t.Nanosecond() == 0:
		f.AppendInt32(int32(wall.Unix() / secondsPerDay))
	default:
		return fmt.Errorf("%s is not a %s", t.Format(time.RFC3339Nano), f.Type)
	}
	return nil
}
