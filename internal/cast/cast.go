// Package cast converts Arrow arrays to lake types, exactly or not at all.
package cast

import (
	"errors"
	"fmt"
	"sort"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
)

// Error says which row of an array holds a value that does not fit.
type Error struct {
	Row int // from 0
	Err error
}

// Error leaves the row out, since callers have a better name for it.
func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Array returns the values of a as the lake type to, or an [*Error] for the
// first that would change. The caller releases the result, which is a itself
// if that has the type already.
//
// The one cast that loses anything is to a date, which drops the time of a
// timestamp, in UTC. Zoned and unzoned timestamps meet in UTC too. A float
// counts as its shortest spelling, so 0.1 converts to and from a decimal. The
// fields of a struct match by name in any letter case, and those that a lacks
// are NULL. NULLs convert to any type, even where the cast is not [Possible].
func Array(a arrow.Array, to arrow.DataType) (arrow.Array, error) {
	if arrow.TypeEqual(a.DataType(), to) {
		a.Retain()
		return a, nil
	}
	rows := make([]int, a.Len())
	for i := range rows {
		rows[i] = i
	}
	return convert(a, rows, to)
}

// Possible reports whether values of one type can be cast to a lake type at
// all. Each must still fit.
func Possible(from, to arrow.DataType) bool {
	switch f := from.(type) {
	case *arrow.NullType:
		return true
	case arrow.ExtensionType:
		return Possible(f.StorageType(), to)
	case *arrow.DictionaryType:
		return Possible(f.ValueType, to)
	case *arrow.RunEndEncodedType:
		return Possible(f.Encoded(), to)
	}
	switch t := to.(type) {
	case *arrow.StructType:
		f, ok := from.(*arrow.StructType)
		return ok && possibleStruct(f, t)
	case *arrow.MapType:
		f, ok := from.(*arrow.MapType)
		return ok && Possible(f.KeyType(), t.KeyType()) && Possible(f.ItemType(), t.ItemType())
	case *arrow.ListType:
		f, ok := from.(arrow.ListLikeType)
		return ok && from.ID() != arrow.MAP && Possible(f.Elem(), t.Elem())
	}
	return possibleScalar(from, to)
}

func possibleStruct(from, to *arrow.StructType) bool {
	for _, f := range from.Fields() {
		if i := laketype.FieldIndex(to, f.Name); i < 0 || !Possible(f.Type, to.Field(i).Type) {
			return false
		}
	}
	return true
}

// convert casts the given rows of a, where -1 gives NULL. Choosing rows keeps
// it from judging what is no value: an unused entry of a dictionary, or
// whatever lies under a NULL struct. An error's Row is a position in rows.
func convert(a arrow.Array, rows []int, to arrow.DataType) (arrow.Array, error) {
	if arrow.TypeEqual(a.DataType(), to) {
		return batch.TakeArray(a, rows), nil
	}
	a, rows = decode(a, rows)
	switch t := to.(type) {
	case *arrow.StructType:
		if a, ok := a.(*array.Struct); ok {
			return convertStruct(a, rows, t)
		}
	case *arrow.MapType:
		if a, ok := a.(*array.Map); ok {
			return convertList(a, rows, t)
		}
	case *arrow.ListType:
		if a, ok := a.(array.ListLike); ok && a.DataType().ID() != arrow.MAP {
			return convertList(a, rows, t)
		}
	default:
		if possibleScalar(a.DataType(), to) {
			return convertScalar(a, rows, to)
		}
	}
	if i := firstValue(rows); i >= 0 {
		return nil, &Error{i, fmt.Errorf("%s cannot be converted to %s", laketype.Name(a.DataType()), laketype.Name(to))}
	}
	return nulls(to, len(rows)), nil
}

// decode returns the array behind Arrow's encodings and the rows in it, with
// -1 for each NULL.
func decode(a arrow.Array, rows []int) (arrow.Array, []int) {
	rows = batch.Present(a, rows)
	switch a := a.(type) {
	case *array.Null:
		return a, remap(rows, func(int) int { return -1 })
	case *array.Dictionary:
		return decode(a.Dictionary(), remap(rows, a.GetValueIndex))
	case *array.RunEndEncoded:
		return decode(a.Values(), remap(rows, a.GetPhysicalIndex))
	case array.ExtensionArray:
		return decode(a.Storage(), rows)
	}
	return a, rows
}

func remap(rows []int, to func(row int) int) []int {
	mapped := make([]int, len(rows))
	for i, row := range rows {
		if row >= 0 {
			row = to(row)
		}
		mapped[i] = row
	}
	return mapped
}

// firstValue returns the position of the first row that is not NULL, or -1.
func firstValue(rows []int) int {
	for i, row := range rows {
		if row >= 0 {
			return i
		}
	}
	return -1
}

// nulls returns n NULLs of a lake type.
func nulls(dt arrow.DataType, n int) arrow.Array {
	rows := make([]int, n)
	for i := range rows {
		rows[i] = -1
	}
	switch t := dt.(type) {
	case *arrow.StructType:
		fields := make([]arrow.Array, t.NumFields())
		for i := range fields {
			fields[i] = nulls(t.Field(i).Type, n)
		}
		return batch.Struct(dt, rows, fields)
	case arrow.ListLikeType:
		return batch.List(dt, rows, make([]int32, n+1), nulls(t.Elem(), 0))
	}
	return batch.TakeArray(batch.NewColumn(dt).Array(), rows)
}

func convertStruct(a *array.Struct, rows []int, to *arrow.StructType) (arrow.Array, error) {
	fields := make([]arrow.Array, to.NumFields())
	for i, f := range a.DataType().(*arrow.StructType).Fields() {
		at := laketype.FieldIndex(to, f.Name)
		if at < 0 || fields[at] != nil {
			_, present := decode(a.Field(i), rows)
			if row := firstValue(present); row >= 0 {
				return nil, &Error{row, fmt.Errorf("%s has no place for the field %q", laketype.Name(to), f.Name)}
			}
			continue
		}
		var err error
		if fields[at], err = convert(a.Field(i), rows, to.Field(at).Type); err != nil {
			return nil, inField(err, f.Name)
		}
	}
	for i := range fields {
		if fields[i] == nil {
			fields[i] = nulls(to.Field(i).Type, len(rows))
		}
	}
	return batch.Struct(to, rows, fields), nil
}

// convertList casts a list, or a map as the list of its entries.
func convertList(a array.ListLike, rows []int, to arrow.ListLikeType) (arrow.Array, error) {
	offsets, elements := batch.Elements(a, rows)
	values, err := convert(a.ListValues(), elements, to.Elem())
	if err != nil {
		if e, ok := errors.AsType[*Error](err); ok {
			element := e.Row
			e.Row = sort.Search(len(rows), func(i int) bool { return int(offsets[i+1]) > element })
		}
		return nil, err
	}
	return batch.List(to, rows, offsets, values), nil
}

// inField adds the name of a struct's field to an [*Error].
func inField(err error, name string) error {
	if e, ok := errors.AsType[*Error](err); ok {
		e.Err = fmt.Errorf("field %q: %w", name, e.Err)
	}
	return err
}
