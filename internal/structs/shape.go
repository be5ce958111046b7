// Package structs turns Go structs into Arrow records and back, exactly or with
// an error that names the row and the field. The mapping is described at
// connector.EncodeRows.
package structs

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/cast"
	"github.com/lakelift/lakelift/internal/laketype"
)

// form is how a Go type holds its value.
type form int

const (
	plain    form = iota // a boolean, number or string
	bytesOf              // a slice or array of bytes
	instant              // time.Time
	textual              // a type with MarshalText or UnmarshalText
	pointer              // to elem
	sqlNull              // elem and a Valid flag
	sequence             // a slice or array of elem
	mapping              // from key to elem
	record               // a struct of fields
)

// shape is a Go type, and its types in Arrow.
type shape struct {
	form   form
	goType reflect.Type

	// natural is the type that values are copied to and from, and stored the
	// one that a tag has them cast to.
	natural, stored arrow.DataType

	micros    bool // a time may be cut to the microsecond
	key, elem *shape
	fields    []field
}

// rowShape returns the shape of a struct, or of the struct that t points to.
func rowShape(t reflect.Type) (*shape, error) {
	s, err := shapeOf(t, tag{}, nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t, err)
	}
	if s.form == pointer {
		s = s.elem
	}
	if s.form != record {
		return nil, fmt.Errorf("%s is not a struct with a field for each column", t)
	}
	return s, nil
}

// shapeOf returns the shape of t, which lies within the types of outer. The tag
// applies to the scalars that t holds.
func shapeOf(t reflect.Type, tg tag, outer []reflect.Type) (*shape, error) {
	if slices.Contains(outer, t) {
		return nil, fmt.Errorf("%s holds itself, which no column can", t)
	}
	s := &shape{goType: t, micros: tg.micros}
	if s.form, s.natural = scalarForm(t, tg); s.natural != nil {
		return s, s.applyTag(tg)
	}
	outer = append(outer, t)
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return s, s.wrap(pointer, t.Elem(), tg, outer)
	case isSQLNull(t):
		return s, s.wrap(sqlNull, t.Field(0).Type, tg, outer)
	case kind == reflect.Slice, kind == reflect.Array:
		return s, s.fillSequence(tg, outer)
	case kind == reflect.Map:
		return s, s.fillMapping(tg, outer)
	case kind != reflect.Struct:
		return nil, fmt.Errorf(`no column holds %s; change the field's type, or leave it out with the tag lake:"-"`, t)
	case tg.dt != nil || tg.micros:
		return nil, errors.New("a struct takes no options; put them on its fields")
	}
	return s, s.fillRecord(outer)
}

// scalarForm returns no type if t is not a scalar.
func scalarForm(t reflect.Type, tg tag) (form, arrow.DataType) {
	switch kind := t.Kind(); {
	case t == timeType && tg.dt == nil:
		return instant, laketype.Timestamp
	case t == timeType && (tg.dt.ID() == arrow.TIMESTAMP || tg.dt.ID() == arrow.DATE32):
		return instant, tg.dt
	case reflect.PointerTo(t).Implements(marshalerType), reflect.PointerTo(t).Implements(unmarshalerType):
		return textual, arrow.BinaryTypes.String
	case (kind == reflect.Slice || kind == reflect.Array) && t.Elem().Kind() == reflect.Uint8:
		return bytesOf, arrow.BinaryTypes.Binary
	default:
		return plain, plainTypes[kind]
	}
}

var (
	timeType        = reflect.TypeFor[time.Time]()
	marshalerType   = reflect.TypeFor[encoding.TextMarshaler]()
	unmarshalerType = reflect.TypeFor[encoding.TextUnmarshaler]()

	plainTypes = map[reflect.Kind]arrow.DataType{
		reflect.Bool:    arrow.FixedWidthTypes.Boolean,
		reflect.Int8:    arrow.PrimitiveTypes.Int8,
		reflect.Int16:   arrow.PrimitiveTypes.Int16,
		reflect.Int32:   arrow.PrimitiveTypes.Int32,
		reflect.Int64:   arrow.PrimitiveTypes.Int64,
		reflect.Int:     arrow.PrimitiveTypes.Int64,
		reflect.Uint8:   arrow.PrimitiveTypes.Int16,
		reflect.Uint16:  arrow.PrimitiveTypes.Int32,
		reflect.Uint32:  arrow.PrimitiveTypes.Int64,
		reflect.Uint64:  &arrow.Decimal128Type{Precision: 20},
		reflect.Uint:    &arrow.Decimal128Type{Precision: 20},
		reflect.Float32: arrow.PrimitiveTypes.Float32,
		reflect.Float64: arrow.PrimitiveTypes.Float64,
		reflect.String:  arrow.BinaryTypes.String,
	}
)

// isSQLNull reports whether t is sql.Null or one of its kin, such as sql.NullTime.
func isSQLNull(t reflect.Type) bool {
	return t.PkgPath() == "database/sql" && t.Kind() == reflect.Struct && t.NumField() == 2 && t.Field(1).Name == "Valid"
}

func (s *shape) applyTag(tg tag) error {
	s.stored = s.natural
	if tg.dt != nil {
		s.stored = tg.dt
	}
	switch {
	case tg.micros && s.form != instant:
		return errors.New("the option micros is for a time.Time that is stored as a timestamp")
	case !cast.Possible(s.natural, s.stored):
		return fmt.Errorf("%s cannot be stored as %s", s.goType, laketype.Name(s.stored))
	}
	return nil
}

func (s *shape) wrap(f form, elem reflect.Type, tg tag, outer []reflect.Type) (err error) {
	if s.elem, err = shapeOf(elem, tg, outer); err != nil {
		return err
	}
	s.form, s.natural, s.stored = f, s.elem.natural, s.elem.stored
	return nil
}

func (s *shape) fillSequence(tg tag, outer []reflect.Type) error {
	if err := s.wrap(sequence, s.goType.Elem(), tg, outer); err != nil {
		return err
	}
	s.natural, s.stored = laketype.ListOf(s.natural), laketype.ListOf(s.stored)
	return nil
}

func (s *shape) fillMapping(tg tag, outer []reflect.Type) (err error) {
	if s.key, err = shapeOf(s.goType.Key(), tag{}, outer); err != nil {
		return err
	}
	if s.key.form != plain && s.key.form != textual {
		return fmt.Errorf("the keys of a map are numbers or text, not %s", s.key.goType)
	}
	if err := s.wrap(mapping, s.goType.Elem(), tg, outer); err != nil {
		return err
	}
	s.natural, s.stored = arrow.MapOf(s.key.natural, s.natural), arrow.MapOf(s.key.stored, s.stored)
	return nil
}

func (s *shape) fillRecord(outer []reflect.Type) (err error) {
	if s.fields, err = fieldsOf(s.goType, outer); err != nil {
		return err
	}
	if len(s.fields) == 0 {
		return fmt.Errorf("%s has no exported field", s.goType)
	}
	var natural, stored []arrow.Field
	for _, f := range s.fields {
		natural = append(natural, laketype.Field(f.column, f.natural))
		stored = append(stored, laketype.Field(f.column, f.stored))
	}
	s.form, s.natural, s.stored = record, arrow.StructOf(natural...), arrow.StructOf(stored...)
	return nil
}
