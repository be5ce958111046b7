package parquetio

import (
	"fmt"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// parquetSchema flattens a schema of lake types, depth first.
func parquetSchema(s *arrow.Schema) ([]format.SchemaElement, error) {
	flat := []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(s.NumFields()))}}
	for _, f := range s.Fields() {
		var err error
		if flat, err = appendField(flat, f.Name, f.Type, format.Optional); err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
	}
	return flat, nil
}

func appendField(flat []format.SchemaElement, name string, dt arrow.DataType, repetition format.FieldRepetitionType) (_ []format.SchemaElement, err error) {
	e := format.SchemaElement{Name: name, RepetitionType: thrift.New(repetition)}
	switch t := dt.(type) {
	case *arrow.StructType:
		e.NumChildren.Set(int32(t.NumFields()))
		flat = append(flat, e)
		for _, f := range t.Fields() {
			if flat, err = appendField(flat, f.Name, f.Type, format.Optional); err != nil {
				return nil, err
			}
		}
		return flat, nil
	case *arrow.ListType:
		e.NumChildren.Set(1)
		annotate(&e, &format.ListType{}, deprecated.List)
		return appendField(append(flat, e, repeatedGroup("list", 1)), "element", t.Elem(), format.Optional)
	case *arrow.MapType:
		e.NumChildren.Set(1)
		annotate(&e, &format.MapType{}, deprecated.Map)
		if flat, err = appendField(append(flat, e, repeatedGroup("key_value", 2)), "key", t.KeyType(), format.Required); err != nil {
			return nil, err
		}
		return appendField(flat, "value", t.ItemType(), format.Optional)
	}
	if !describeScalar(&e, dt) {
		return nil, fmt.Errorf("%v is not a lake type", dt)
	}
	return append(flat, e), nil
}

func repeatedGroup(name string, children int32) format.SchemaElement {
	return format.SchemaElement{Name: name, RepetitionType: thrift.New(format.Repeated), NumChildren: thrift.New(children)}
}

func annotate(e *format.SchemaElement, logical format.LogicalTypeValue, converted deprecated.ConvertedType) {
	e.LogicalType.Value = logical
	e.ConvertedType.Set(converted)
}

// describeScalar gives e its type, and reports whether dt is a scalar lake type.
func describeScalar(e *format.SchemaElement, dt arrow.DataType) bool {
	switch t := dt.(type) {
	case *arrow.BooleanType:
		e.Type.Set(format.Boolean)
	case *arrow.Int8Type:
		e.Type.Set(format.Int32)
		annotate(e, &format.IntType{BitWidth: 8, IsSigned: true}, deprecated.Int8)
	case *arrow.Int16Type:
		e.Type.Set(format.Int32)
		annotate(e, &format.IntType{BitWidth: 16, IsSigned: true}, deprecated.Int16)
	case *arrow.Int32Type:
		e.Type.Set(format.Int32)
	case *arrow.Int64Type:
		e.Type.Set(format.Int64)
	case *arrow.Float32Type:
		e.Type.Set(format.Float)
	case *arrow.Float64Type:
		e.Type.Set(format.Double)
	case *arrow.Decimal128Type:
		describeDecimal(e, t)
	case *arrow.StringType:
		e.Type.Set(format.ByteArray)
		annotate(e, &format.StringType{}, deprecated.UTF8)
	case *arrow.BinaryType:
		e.Type.Set(format.ByteArray)
	case *arrow.Date32Type:
		e.Type.Set(format.Int32)
		annotate(e, &format.DateType{}, deprecated.Date)
	case *arrow.TimestampType:
		e.Type.Set(format.Int64)
		annotate(e, &format.TimestampType{IsAdjustedToUTC: t.TimeZone != "", Unit: micros}, deprecated.TimestampMicros)
		e.ConvertedType.Valid = t.TimeZone != "" // the older annotation can only mean UTC
		return t.Unit == arrow.Microsecond
	default:
		return false
	}
	return true
}

func describeDecimal(e *format.SchemaElement, t *arrow.Decimal128Type) {
	switch {
	case t.Precision <= 9:
		e.Type.Set(format.Int32)
	case t.Precision <= 18:
		e.Type.Set(format.Int64)
	default:
		e.Type.Set(format.FixedLenByteArray)
		e.TypeLength.Set(16)
	}
	e.Precision.Set(t.Precision)
	e.Scale.Set(t.Scale)
	annotate(e, &format.DecimalType{Precision: t.Precision, Scale: t.Scale}, deprecated.Decimal)
}
