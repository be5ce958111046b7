package cast

import (
	"math"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/literal"
)

// numberAppender converts by arithmetic where that settles it, and leaves the
// other values to their text.
func numberAppender(c *batch.Column, a arrow.Array, to arrow.DataType) appender {
	if value := integerReader(a); value != nil {
		store := integerWriter(c, to)
		return func(row int) error {
			if store(value(row)) {
				return nil
			}
			return misfit(a, row, to)
		}
	}
	direct, byText := directAppender(c, a, to), textAppender(c, a, to)
	return func(row int) error {
		if direct(row) || byText(row) == nil {
			return nil
		}
		return misfit(a, row, to)
	}
}

// integerReader returns a function for the rows of an array whose values all
// fit an int64, and nil for any other array.
func integerReader(a arrow.Array) func(row int) int64 {
	switch a := a.(type) {
	case *array.Boolean:
		return func(row int) int64 {
			if a.Value(row) {
				return 1
			}
			return 0
		}
	case *array.Int8:
		return widened(a.Int8Values())
	case *array.Int16:
		return widened(a.Int16Values())
	case *array.Int32:
		return widened(a.Int32Values())
	case *array.Int64:
		return widened(a.Int64Values())
	case *array.Uint8:
		return widened(a.Uint8Values())
	case *array.Uint16:
		return widened(a.Uint16Values())
	case *array.Uint32:
		return widened(a.Uint32Values())
	}
	return nil
}

func widened[T ~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32](values []T) func(row int) int64 {
	return func(row int) int64 { return int64(values[row]) }
}

// integerWriter returns a function that appends an integer if it fits.
func integerWriter(c *batch.Column, to arrow.DataType) func(v int64) bool {
	switch t := to.(type) {
	case *arrow.Decimal128Type:
		store := decimalWriter(c, 0, t)
		return func(v int64) bool { return store(decimal128.FromI64(v)) }
	case *arrow.Float32Type, *arrow.Float64Type:
		store := floatWriter(c, to)
		return func(v int64) bool {
			f := float64(v)
			return f < 1<<63 && int64(f) == v && store(f)
		}
	case *arrow.BooleanType:
		return func(v int64) bool {
			if v == 0 || v == 1 {
				c.AppendBool(v == 1)
			}
			return v == 0 || v == 1
		}
	}
	return func(v int64) bool { return c.AppendInteger(v) == nil }
}

// floatWriter returns a function that appends a float if it plainly fits.
func floatWriter(c *batch.Column, to arrow.DataType) func(v float64) bool {
	switch to.ID() {
	case arrow.FLOAT64:
		return func(v float64) bool {
			c.AppendFloat64(v)
			return true
		}
	case arrow.FLOAT32:
		return func(v float64) bool {
			fits := float64(float32(v)) == v
			if fits {
				c.AppendFloat32(float32(v))
			}
			return fits
		}
	default:
		store := integerWriter(c, to)
		return func(v float64) bool { return v == math.Trunc(v) && v >= -1<<63 && v < 1<<63 && store(int64(v)) }
	}
}

// decimalWriter returns a function that appends a decimal of the given scale
// if it plainly fits.
func decimalWriter(c *batch.Column, scale int32, to *arrow.Decimal128Type) func(v decimal128.Num) bool {
	shift := to.Scale - scale
	if shift < 0 || shift > to.Precision {
		return func(decimal128.Num) bool { return false }
	}
	factor, limit := decimal128.GetScaleMultiplier(int(shift)), decimal128.GetScaleMultiplier(int(to.Precision-shift))
	return func(v decimal128.Num) bool {
		fits := within(v, limit)
		if fits {
			c.AppendDecimal(v.Mul(factor))
		}
		return fits
	}
}

// within reports whether -limit < v < limit.
func within(v, limit decimal128.Num) bool { return v.Less(limit) && limit.Negate().Less(v) }

// directAppender returns a function that appends a row of floats or decimals
// if it plainly fits.
func directAppender(c *batch.Column, a arrow.Array, to arrow.DataType) func(row int) bool {
	switch a := a.(type) {
	case *array.Float16:
		store := floatWriter(c, to)
		return func(row int) bool { return store(float64(literal.Float16(a.Value(row).Uint16()))) }
	case *array.Float32:
		store := floatWriter(c, to)
		return func(row int) bool { return store(float64(a.Value(row))) }
	case *array.Float64:
		store := floatWriter(c, to)
		return func(row int) bool { return store(a.Value(row)) }
	case *array.Decimal128:
		if t, ok := to.(*arrow.Decimal128Type); ok {
			store := decimalWriter(c, a.DataType().(*arrow.Decimal128Type).Scale, t)
			return func(row int) bool { return store(a.Value(row)) }
		}
	}
	return func(int) bool { return false }
}
