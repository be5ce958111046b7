package laketype

import "github.com/apache/arrow/go/v15/arrow"

// Widen returns the narrowest lake type that holds every value of the lake
// types a and b exactly, if there is one. A struct keeps the order and spelling
// of a's fields, and gains those that only b has.
func Widen(a, b arrow.DataType) (arrow.DataType, bool) {
	return widen(a, b, widenScalar)
}

// WidenInferred is [Widen] for types that were taken from values. It also lets
// any number join a double, which each value must then prove to fit, and any
// scalar join a string.
func WidenInferred(a, b arrow.DataType) (arrow.DataType, bool) {
	return widen(a, b, widenInferredScalar)
}

// scalarRule widens two scalar types that differ.
type scalarRule func(a, b arrow.DataType) (arrow.DataType, bool)

func widen(a, b arrow.DataType, rule scalarRule) (arrow.DataType, bool) {
	switch {
	case arrow.TypeEqual(a, b), b.ID() == arrow.NULL:
		return a, true
	case a.ID() == arrow.NULL:
		return b, true
	case !Nested(a) && !Nested(b):
		return rule(a, b)
	case a.ID() != b.ID():
		return nil, false
	}
	switch a := a.(type) {
	case *arrow.StructType:
		return widenStruct(a, b.(*arrow.StructType), rule)
	case *arrow.MapType:
		b := b.(*arrow.MapType)
		key, keyOK := widen(a.KeyType(), b.KeyType(), rule)
		item, itemOK := widen(a.ItemType(), b.ItemType(), rule)
		if keyOK && itemOK {
			return arrow.MapOf(key, item), true
		}
	case *arrow.ListType:
		if element, ok := widen(a.Elem(), b.(*arrow.ListType).Elem(), rule); ok {
			return ListOf(element), true
		}
	}
	return nil, false
}

func widenStruct(a, b *arrow.StructType, rule scalarRule) (arrow.DataType, bool) {
	fields := a.Fields()
	for _, f := range b.Fields() {
		i := FieldIndex(a, f.Name)
		if i < 0 {
			fields = append(fields, f)
			continue
		}
		dt, ok := widen(fields[i].Type, f.Type, rule)
		if !ok {
			return nil, false
		}
		fields[i].Type = dt
	}
	return arrow.StructOf(fields...), true
}

func widenScalar(a, b arrow.DataType) (arrow.DataType, bool) {
	switch {
	case holds(a, b):
		return a, true
	case holds(b, a):
		return b, true
	case isFloat(a) || isFloat(b):
		if double := arrow.PrimitiveTypes.Float64; holds(double, a) && holds(double, b) {
			return double, true
		}
		return nil, false
	}
	wholeA, scaleA, okA := digits(a)
	wholeB, scaleB, okB := digits(b)
	if !okA || !okB {
		return nil, false
	}
	return decimalOf(max(wholeA, wholeB), max(scaleA, scaleB))
}

func widenInferredScalar(a, b arrow.DataType) (arrow.DataType, bool) {
	if dt, ok := widenScalar(a, b); ok {
		return dt, true
	}
	_, _, exactA := digits(a)
	_, _, exactB := digits(b)
	switch {
	case isFloat(a) && exactB, exactA && isFloat(b):
		return arrow.PrimitiveTypes.Float64, true
	case a.ID() == arrow.STRING, b.ID() == arrow.STRING:
		return arrow.BinaryTypes.String, true
	}
	return nil, false
}

// holds reports whether wide has a value for each of narrow's. It leaves
// decimals to [digits].
func holds(wide, narrow arrow.DataType) bool {
	n := narrow.ID()
	switch wide.ID() {
	case arrow.INT16:
		return n == arrow.INT8
	case arrow.INT32, arrow.FLOAT32:
		return n == arrow.INT8 || n == arrow.INT16
	case arrow.INT64:
		return n == arrow.INT8 || n == arrow.INT16 || n == arrow.INT32
	case arrow.FLOAT64:
		return n == arrow.INT8 || n == arrow.INT16 || n == arrow.INT32 || isFloat(narrow)
	default:
		return n == arrow.DATE32 && arrow.TypeEqual(wide, TimestampNTZ)
	}
}

// digits returns how many digits an integer or decimal type has before and
// after the point.
func digits(dt arrow.DataType) (whole, scale int32, ok bool) {
	switch t := dt.(type) {
	case *arrow.Int8Type:
		return 3, 0, true
	case *arrow.Int16Type:
		return 5, 0, true
	case *arrow.Int32Type:
		return 10, 0, true
	case *arrow.Int64Type:
		return 19, 0, true
	case *arrow.Decimal128Type:
		return t.Precision - t.Scale, t.Scale, true
	}
	return 0, 0, false
}

func isFloat(dt arrow.DataType) bool {
	return dt.ID() == arrow.FLOAT32 || dt.ID() == arrow.FLOAT64
}
