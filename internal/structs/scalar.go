package structs

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/internal/cast"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
)

// scalarReader casts a to the shape's natural type. A value that does not fit
// fails when its turn comes, so that the error names the row that holds it.
func scalarReader(s *shape, a arrow.Array) reader {
	to := s.natural
	switch {
	case s.form == instant:
		to = laketype.Timestamp
	case s.goType == timeType && a.DataType().ID() != arrow.STRING:
		return scalarReader(&shape{form: instant, goType: timeType}, a)
	}
	converted, err := cast.Array(a, to)
	misfit, ok := errors.AsType[*cast.Error](err)
	if !ok {
		return func(v reflect.Value, row int) error { return store(s, v, converted, row) }
	}
	readEarlier := scalarReader(s, array.NewSlice(a, 0, int64(misfit.Row)))
	return func(v reflect.Value, row int) error {
		if row >= misfit.Row {
			return misfit
		}
		return readEarlier(v, row)
	}
}

// store copies a row of an array of the shape's natural type to v.
func store(s *shape, v reflect.Value, a arrow.Array, row int) error {
	fits := true
	switch a := a.(type) {
	case *array.Boolean:
		v.SetBool(a.Value(row))
	case *array.Int8:
		fits = storeInt(v, int64(a.Value(row)))
	case *array.Int16:
		fits = storeInt(v, int64(a.Value(row)))
	case *array.Int32:
		fits = storeInt(v, int64(a.Value(row)))
	case *array.Int64:
		fits = storeInt(v, a.Value(row))
	case *array.Decimal128:
		fits = a.Value(row).HighBits() == 0 && storeUint(v, a.Value(row).LowBits())
	case *array.Float32:
		v.SetFloat(float64(a.Value(row)))
	case *array.Float64:
		v.SetFloat(a.Value(row))
	case *array.Timestamp:
		*v.Addr().Interface().(*time.Time) = time.UnixMicro(int64(a.Value(row))).UTC()
	case *array.String:
		return storeString(s, v, a.Value(row))
	case *array.Binary:
		if err := resize(v, a.ValueLen(row)); err != nil {
			return err
		}
		copy(v.Bytes(), a.Value(row))
	}
	if !fits {
		return fmt.Errorf("%s does not fit %s", literal.Format(a, row), s.goType)
	}
	return nil
}

func storeInt(v reflect.Value, n int64) bool {
	if v.CanUint() {
		return n >= 0 && storeUint(v, uint64(n))
	}
	v.SetInt(n)
	return true
}

func storeUint(v reflect.Value, n uint64) bool {
	v.SetUint(n)
	return v.Uint() == n
}

func storeString(s *shape, v reflect.Value, text string) error {
	if s.form == plain {
		v.SetString(strings.Clone(text))
		return nil
	}
	unmarshaler, ok := v.Addr().Interface().(encoding.TextUnmarshaler)
	if !ok {
		return fmt.Errorf("%s has MarshalText but no UnmarshalText", s.goType)
	}
	return unmarshaler.UnmarshalText([]byte(text))
}
