package laketype

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/schema"
)

// Canonical returns the lake type for values of any Arrow type. What has no
// counterpart, such as a time of day or a decimal of 50 digits, becomes a
// string. A timestamp becomes one in microseconds, which a value may not fit.
func Canonical(dt arrow.DataType) (arrow.DataType, error) {
	switch t := dt.(type) {
	case arrow.ExtensionType:
		return Canonical(t.StorageType())
	case *arrow.DictionaryType:
		return Canonical(t.ValueType)
	case *arrow.RunEndEncodedType:
		return Canonical(t.Encoded())
	case *arrow.StructType:
		return canonicalStruct(t)
	case *arrow.MapType:
		return canonicalMap(t)
	case arrow.ListLikeType:
		element, err := Canonical(t.Elem())
		if err != nil {
			return nil, err
		}
		return ListOf(element), nil
	case arrow.DecimalType:
		scale := max(t.GetScale(), 0)
		if decimal, ok := decimalOf(max(t.GetPrecision()-t.GetScale(), 0), scale); ok {
			return decimal, nil
		}
		return arrow.BinaryTypes.String, nil
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return TimestampNTZ, nil
		}
		return Timestamp, nil
	}
	return canonicalPlain(dt)
}

func canonicalPlain(dt arrow.DataType) (arrow.DataType, error) {
	switch dt.ID() {
	case arrow.BOOL, arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64, arrow.FLOAT32, arrow.FLOAT64:
		return dt, nil
	case arrow.UINT8:
		return arrow.PrimitiveTypes.Int16, nil
	case arrow.UINT16:
		return arrow.PrimitiveTypes.Int32, nil
	case arrow.UINT32:
		return arrow.PrimitiveTypes.Int64, nil
	case arrow.UINT64:
		return &arrow.Decimal128Type{Precision: 20}, nil
	case arrow.FLOAT16:
		return arrow.PrimitiveTypes.Float32, nil
	case arrow.DATE32, arrow.DATE64:
		return arrow.FixedWidthTypes.Date32, nil
	case arrow.BINARY, arrow.LARGE_BINARY, arrow.FIXED_SIZE_BINARY, arrow.BINARY_VIEW:
		return arrow.BinaryTypes.Binary, nil
	case arrow.STRING, arrow.LARGE_STRING, arrow.STRING_VIEW, arrow.NULL,
		arrow.TIME32, arrow.TIME64, arrow.DURATION,
		arrow.INTERVAL_MONTHS, arrow.INTERVAL_DAY_TIME, arrow.INTERVAL_MONTH_DAY_NANO:
		return arrow.BinaryTypes.String, nil
	default:
		return nil, fmt.Errorf("the lake has no type for %s", dt)
	}
}

func canonicalStruct(t *arrow.StructType) (arrow.DataType, error) {
	if t.NumFields() == 0 {
		return arrow.BinaryTypes.String, nil // Parquet has no empty group
	}
	fields := t.Fields()
	seen := make(map[string]string, len(fields))
	for i, f := range fields {
		folded := strings.ToLower(f.Name)
		if other, ok := seen[folded]; ok {
			return nil, fmt.Errorf("the fields %q and %q have one name, letter case aside", other, f.Name)
		}
		seen[folded] = f.Name
		dt, err := Canonical(f.Type)
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", f.Name, err)
		}
		fields[i] = Field(f.Name, dt)
	}
	return arrow.StructOf(fields...), nil
}

func canonicalMap(t *arrow.MapType) (arrow.DataType, error) {
	key, err := Canonical(t.KeyType())
	if err != nil {
		return nil, err
	}
	item, err := Canonical(t.ItemType())
	if err != nil {
		return nil, err
	}
	return arrow.MapOf(key, item), nil
}

// decimalOf returns the decimal with so many digits before and after the point.
func decimalOf(whole, scale int32) (arrow.DataType, bool) {
	if whole+scale > schema.MaxPrecision {
		return nil, false
	}
	return &arrow.Decimal128Type{Precision: max(whole+scale, 1), Scale: scale}, true
}
