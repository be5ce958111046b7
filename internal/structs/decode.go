package structs

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/cast"
	"github.com/lakelift/lakelift/internal/laketype"
)

// Decode returns the rows of a record as structs, or pointers to them, that
// share no memory with it. Every field needs a column, and other columns are
// left out. Errors count rows from 1.
func Decode[T any](rec arrow.Record) ([]T, error) {
	s, err := rowShape(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	read, err := fieldsReader(s, rec.Schema().Fields(), func(i int) (arrow.Array, error) { return compact(rec.Column(i)) })
	if err != nil {
		return nil, err
	}
	rows := make([]T, rec.NumRows())
	for i := range rows {
		v := reflect.ValueOf(&rows[i]).Elem()
		if v.Kind() == reflect.Pointer {
			v.Set(reflect.New(s.goType))
		}
		if err := read(reflect.Indirect(v), i); err != nil {
			return nil, fmt.Errorf("row %d: %w", i+1, err)
		}
	}
	return rows, nil
}

// compact returns a copy of a in a lake type, with nothing in its children but
// what its rows hold, in their order.
func compact(a arrow.Array) (arrow.Array, error) {
	dt, err := laketype.Canonical(a.DataType())
	if err != nil {
		return nil, err
	}
	a, err = cast.Array(a, dt)
	if misfit, ok := errors.AsType[*cast.Error](err); ok {
		return nil, fmt.Errorf("row %d: %w", misfit.Row+1, err)
	}
	defer a.Release()
	rows := make([]int, a.Len())
	for i := range rows {
		rows[i] = i
	}
	return batch.TakeArray(a, rows), nil
}

// reader stores a row of an array in v, which is addressable and zero. Rows are
// read in order.
type reader func(v reflect.Value, row int) error

func newReader(s *shape, a arrow.Array) (reader, error) {
	var read reader // stays nil if there is no value, and so no type to object to
	if a.NullN() < a.Len() {
		var err error
		if read, err = valueReader(s, a); err != nil {
			return nil, err
		}
	}
	nullable := s.form == sqlNull || canBeNil(s.goType.Kind())
	return func(v reflect.Value, row int) error {
		switch {
		case a.IsValid(row):
			return read(v, row)
		case !nullable:
			return fmt.Errorf("NULL does not fit %s; use *%[1]s", s.goType)
		}
		return nil
	}, nil
}

// valueReader returns a reader for the rows that are not NULL.
func valueReader(s *shape, a arrow.Array) (reader, error) {
	switch s.form {
	case pointer, sqlNull:
		return optionalReader(s, a)
	case sequence:
		if a, ok := a.(*array.List); ok {
			return sequenceReader(s, a)
		}
	case mapping:
		if a, ok := a.(*array.Map); ok {
			return mappingReader(s, a)
		}
	case record:
		if a, ok := a.(*array.Struct); ok {
			columns := a.DataType().(*arrow.StructType).Fields()
			return fieldsReader(s, columns, func(i int) (arrow.Array, error) { return a.Field(i), nil })
		}
	default:
		if cast.Possible(a.DataType(), s.natural) {
			return scalarReader(s, a), nil
		}
	}
	return nil, fmt.Errorf("%s cannot be read into %s", laketype.Name(a.DataType()), s.goType)
}

func optionalReader(s *shape, a arrow.Array) (reader, error) {
	read, err := valueReader(s.elem, a)
	return func(v reflect.Value, row int) error {
		if s.form == sqlNull {
			v.Field(1).SetBool(true)
			return read(v.Field(0), row)
		}
		v.Set(reflect.New(s.elem.goType))
		return read(v.Elem(), row)
	}, err
}

func sequenceReader(s *shape, a *array.List) (reader, error) {
	read, err := newReader(s.elem, a.ListValues())
	return func(v reflect.Value, row int) error {
		start, end := a.ValueOffsets(row)
		if err := resize(v, int(end-start)); err != nil {
			return err
		}
		for i := range v.Len() {
			if err := read(v.Index(i), int(start)+i); err != nil {
				return err
			}
		}
		return nil
	}, err
}

// resize gives a slice n elements, and checks that an array has as many.
func resize(v reflect.Value, n int) error {
	if v.Kind() == reflect.Slice {
		v.Set(reflect.MakeSlice(v.Type(), n, n))
	}
	if v.Len() != n {
		return fmt.Errorf("a value of length %d does not fit %s", n, v.Type())
	}
	return nil
}

func mappingReader(s *shape, a *array.Map) (reader, error) {
	readKey, err := newReader(s.key, a.Keys())
	if err != nil {
		return nil, err
	}
	readItem, err := newReader(s.elem, a.Items())
	return func(v reflect.Value, row int) error {
		v.Set(reflect.MakeMap(s.goType))
		for at, end := a.ValueOffsets(row); at < end; at++ {
			key, item := reflect.New(s.key.goType).Elem(), reflect.New(s.elem.goType).Elem()
			if err := readKey(key, int(at)); err != nil {
				return err
			}
			if v.MapIndex(key).IsValid() {
				return fmt.Errorf("the map holds the key %v twice", key)
			}
			if err := readItem(item, int(at)); err != nil {
				return err
			}
			v.SetMapIndex(key, item)
		}
		return nil
	}, err
}

func fieldsReader(s *shape, columns []arrow.Field, column func(i int) (arrow.Array, error)) (reader, error) {
	open := func(f field) (reader, error) {
		at, err := f.find(columns)
		if err != nil {
			return nil, err
		}
		a, err := column(at)
		if err != nil {
			return nil, err
		}
		return newReader(f.shape, a)
	}
	readers := make([]reader, len(s.fields))
	for i, f := range s.fields {
		var err error
		if readers[i], err = open(f); err != nil {
			return nil, fmt.Errorf("field %s: %w", f.name, err)
		}
	}
	return func(v reflect.Value, row int) error {
		for i, read := range readers {
			if err := read(v.FieldByIndex(s.fields[i].index), row); err != nil {
				return fmt.Errorf("field %s: %w", s.fields[i].name, err)
			}
		}
		return nil
	}, nil
}
