package sortkey

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
)

// Decode returns the values of a key of scalar types, as arrays of length 1.
func Decode(key []byte, types []arrow.DataType) ([]arrow.Array, error) {
	arrays := make([]arrow.Array, len(types))
	for i, dt := range types {
		c := batch.NewColumn(dt)
		var ok bool
		if key, ok = decodeValue(c, dt, key); !ok {
			return nil, fmt.Errorf("value %d of the key is not a %s", i+1, laketype.Name(dt))
		}
		arrays[i] = c.Array()
	}
	if len(key) > 0 {
		return nil, fmt.Errorf("the key holds more than %d values", len(types))
	}
	return arrays, nil
}

// Format spells a key for messages: (1, NULL, "a"). A key that [Decode]
// refuses is shown in hex.
func Format(key []byte, types []arrow.DataType) string {
	arrays, err := Decode(key, types)
	if err != nil {
		return fmt.Sprintf("(%#x)", key)
	}
	values := make([]string, len(arrays))
	for i, a := range arrays {
		values[i] = literal.Format(a, 0)
		if _, text := a.(*array.String); text && a.IsValid(0) {
			values[i] = literal.Quote([]byte(values[i]))
		}
	}
	return "(" + strings.Join(values, ", ") + ")"
}

// decodeValue appends the value that key starts with to c.
func decodeValue(c *batch.Column, dt arrow.DataType, key []byte) (rest []byte, ok bool) {
	if len(key) == 0 || laketype.Nested(dt) {
		return nil, false
	}
	if key[0] == null {
		c.AppendNull()
		return key[1:], true
	}
	switch dt.ID() {
	case arrow.STRING, arrow.BINARY:
		v, rest, ok := cutBytes(key)
		c.AppendBytes(v)
		return rest, ok
	case arrow.FLOAT32:
		v, rest, ok := cutFloat(key)
		c.AppendFloat32(float32(v))
		return rest, ok
	case arrow.FLOAT64:
		v, rest, ok := cutFloat(key)
		c.AppendFloat64(v)
		return rest, ok
	default:
		v, rest, ok := cutInteger(key)
		return rest, ok && storeInteger(c, dt, v)
	}
}

// storeInteger appends v to c, and reports whether dt has such a value.
func storeInteger(c *batch.Column, dt arrow.DataType, v decimal128.Num) bool {
	if dt.ID() == arrow.DECIMAL128 {
		c.AppendDecimal(v)
		return true
	}
	small := int64(v.LowBits())
	if v.HighBits() != small>>63 {
		return false
	}
	switch dt.ID() {
	case arrow.BOOL:
		c.AppendBool(small == 1)
		return small == 0 || small == 1
	case arrow.DATE32:
		c.AppendInt32(int32(small))
		return small == int64(int32(small))
	case arrow.TIMESTAMP:
		c.AppendInt64(small)
		return true
	default:
		return c.AppendInteger(small) == nil
	}
}
