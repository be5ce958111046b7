package parquetio

import (
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

var (
	millis = format.TimeUnit{Value: &format.MilliSeconds{}}
	micros = format.TimeUnit{Value: &format.MicroSeconds{}}
)

func physicalWidth(e *format.SchemaElement) (int, error) {
	switch e.Type.V {
	case format.Boolean:
		return 1, nil
	case format.Int32, format.Float:
		return 4, nil
	case format.Int64, format.Double:
		return 8, nil
	case format.Int96:
		return 12, nil
	case format.ByteArray:
		return 0, nil
	case format.FixedLenByteArray:
		if n := e.TypeLength.V; n > 0 && n <= maxPageBytes {
			return int(n), nil
		}
	}
	return 0, damaged("invalid physical type")
}

// logicalType returns the annotation of e, in its newer form, or nil.
func logicalType(e *format.SchemaElement) format.LogicalTypeValue {
	if e.LogicalType.Value != nil || !e.ConvertedType.Valid {
		return e.LogicalType.Value
	}
	switch c := e.ConvertedType.V; c {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		return &format.StringType{}
	case deprecated.Decimal:
		return &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	case deprecated.Date:
		return &format.DateType{}
	case deprecated.TimeMillis:
		return &format.TimeType{Unit: millis}
	case deprecated.TimeMicros:
		return &format.TimeType{Unit: micros}
	case deprecated.TimestampMillis:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: millis}
	case deprecated.TimestampMicros:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: micros}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{BitWidth: 8 << (c - deprecated.Uint8)}
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		return &format.IntType{BitWidth: 8 << (c - deprecated.Int8), IsSigned: true}
	}
	return nil
}

// arrowType returns the type that a leaf is read as, or nil if its annotation
// does not fit its physical type.
func arrowType(l *leaf) arrow.DataType {
	fixed := l.physical == format.FixedLenByteArray
	switch t := l.logical.(type) {
	case *format.NullType:
		return arrow.Null
	case *format.StringType, *format.EnumType, *format.JsonType:
		return when(fixed || l.physical == format.ByteArray, arrow.BinaryTypes.String)
	case *format.UUIDType:
		return when(fixed && l.width == 16, arrow.BinaryTypes.String)
	case *format.Float16Type:
		return when(fixed && l.width == 2, arrow.PrimitiveTypes.Float32)
	case *format.DateType:
		return when(l.physical == format.Int32, arrow.FixedWidthTypes.Date32)
	case *format.DecimalType:
		return when(fixed || l.physical == format.ByteArray || l.isInteger(), decimalType(t))
	case *format.IntType:
		return when(l.isInteger(), integerType(t, l.physical))
	case *format.TimeType:
		if unit, ok := timeUnit(t.Unit); ok && unit == arrow.Millisecond {
			return when(l.physical == format.Int32, &arrow.Time32Type{Unit: unit})
		} else if ok {
			return when(l.physical == format.Int64, &arrow.Time64Type{Unit: unit})
		}
		return nil
	case *format.TimestampType:
		if l.physical != format.Int96 {
			unit, ok := timeUnit(t.Unit)
			return when(ok && l.physical == format.Int64, timestampType(unit, t.IsAdjustedToUTC))
		}
	}
	return bareType(l.physical)
}

func (l *leaf) isInteger() bool { return l.physical == format.Int32 || l.physical == format.Int64 }

func when(fits bool, t arrow.DataType) arrow.DataType {
	if !fits {
		return nil
	}
	return t
}

func bareType(physical format.Type) arrow.DataType {
	switch physical {
	case format.Boolean:
		return arrow.FixedWidthTypes.Boolean
	case format.Int32:
		return arrow.PrimitiveTypes.Int32
	case format.Int64:
		return arrow.PrimitiveTypes.Int64
	case format.Int96:
		return timestampType(arrow.Microsecond, true)
	case format.Float:
		return arrow.PrimitiveTypes.Float32
	case format.Double:
		return arrow.PrimitiveTypes.Float64
	default:
		return arrow.BinaryTypes.Binary
	}
}

func integerType(t *format.IntType, physical format.Type) arrow.DataType {
	p := arrow.PrimitiveTypes
	signed, unsigned := p.Int32, p.Uint32
	switch {
	case physical == format.Int64:
		signed, unsigned = p.Int64, p.Uint64
	case t.BitWidth == 8:
		signed, unsigned = p.Int8, p.Uint8
	case t.BitWidth == 16:
		signed, unsigned = p.Int16, p.Uint16
	}
	if t.IsSigned {
		return signed
	}
	return unsigned
}

func decimalType(t *format.DecimalType) arrow.DataType {
	switch {
	case t.Precision < 1 || t.Precision > 76 || t.Scale < 0 || t.Scale > t.Precision:
		return nil
	case t.Precision > 38:
		return &arrow.Decimal256Type{Precision: t.Precision, Scale: t.Scale}
	default:
		return &arrow.Decimal128Type{Precision: t.Precision, Scale: t.Scale}
	}
}

func timestampType(unit arrow.TimeUnit, zoned bool) arrow.DataType {
	if zoned {
		return &arrow.TimestampType{Unit: unit, TimeZone: "UTC"}
	}
	return &arrow.TimestampType{Unit: unit}
}

func timeUnit(u format.TimeUnit) (unit arrow.TimeUnit, ok bool) {
	if u.Value == nil {
		return 0, false
	}
	switch u.Value.Duration() {
	case time.Millisecond:
		return arrow.Millisecond, true
	case time.Microsecond:
		return arrow.Microsecond, true
	default:
		return arrow.Nanosecond, true
	}
}
