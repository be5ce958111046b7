package structs

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/literal"
)

// writer collects Go values of one shape as an array of its natural type.
type writer struct {
	*shape
	bytes    *int          // roughly what all writers of a record hold
	column   *batch.Column // of a scalar
	children []*writer
	rows     []int   // of a nested type: -1 for NULL
	offsets  []int32 // of a list or map
}

func newWriter(s *shape, bytes *int) *writer {
	w := &writer{shape: s, bytes: bytes, offsets: []int32{0}}
	switch s.form {
	case pointer, sqlNull, sequence:
		w.children = []*writer{newWriter(s.elem, bytes)}
	case mapping:
		w.children = []*writer{newWriter(s.key, bytes), newWriter(s.elem, bytes)}
	case record:
		for _, f := range s.fields {
			w.children = append(w.children, newWriter(f.shape, bytes))
		}
	default:
		w.column = batch.NewColumn(s.natural)
	}
	return w
}

func (w *writer) array() arrow.Array {
	children := make([]arrow.Array, len(w.children))
	for i, child := range w.children {
		children[i] = child.array()
	}
	switch w.form {
	case pointer, sqlNull:
		return children[0]
	case sequence:
		return batch.List(w.natural, w.rows, w.offsets, children[0])
	case mapping:
		entries := batch.Struct(w.natural.(*arrow.MapType).Elem(), make([]int, children[0].Len()), children)
		return batch.List(w.natural, w.rows, w.offsets, entries)
	case record:
		return batch.Struct(w.natural, w.rows, children)
	default:
		return w.column.Array()
	}
}

// write appends v, which must be addressable.
func (w *writer) write(v reflect.Value) error {
	*w.bytes += 8
	if canBeNil(v.Kind()) && v.IsNil() || w.form == sqlNull && !v.Field(1).Bool() {
		w.writeNull()
		return nil
	}
	switch w.form {
	case plain:
		return w.writePlain(v)
	case bytesOf:
		w.writeBytes(v.Bytes())
		return nil
	case instant:
		return w.writeTime(*v.Addr().Interface().(*time.Time))
	case textual:
		return w.writeText(v)
	case pointer:
		return w.children[0].write(v.Elem())
	case sqlNull:
		return w.children[0].write(v.Field(0))
	case sequence:
		return w.writeSequence(v)
	case mapping:
		return w.writeMapping(v)
	default:
		return w.writeRecord(v)
	}
}

func canBeNil(kind reflect.Kind) bool {
	return kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map
}

func (w *writer) writeNull() {
	switch w.form {
	case pointer, sqlNull:
		w.children[0].writeNull()
	case sequence, mapping:
		w.endList(-1, 0)
	case record:
		w.rows = append(w.rows, -1)
		for _, child := range w.children {
			child.writeNull()
		}
	default:
		w.column.AppendNull()
	}
}

func (w *writer) writePlain(v reflect.Value) error {
	switch v.Kind() {
	case reflect.Bool:
		w.column.AppendBool(v.Bool())
	case reflect.String:
		*w.bytes += v.Len()
		w.column.AppendString(v.String())
	case reflect.Float32:
		w.column.AppendFloat32(float32(v.Float()))
	case reflect.Float64:
		w.column.AppendFloat64(v.Float())
	case reflect.Uint, reflect.Uint64:
		w.column.AppendDecimal(decimal128.FromU64(v.Uint()))
	case reflect.Uint8, reflect.Uint16, reflect.Uint32:
		return w.column.AppendInteger(int64(v.Uint()))
	default:
		return w.column.AppendInteger(v.Int())
	}
	return nil
}

func (w *writer) writeBytes(v []byte) {
	*w.bytes += len(v)
	w.column.AppendBytes(v)
}

func (w *writer) writeText(v reflect.Value) error {
	marshaler, ok := v.Addr().Interface().(encoding.TextMarshaler)
	if !ok {
		return fmt.Errorf("%s has UnmarshalText but no MarshalText", w.goType)
	}
	text, err := marshaler.MarshalText()
	w.writeBytes(text)
	return err
}

// writeTime stores an instant, or the date or clock that t shows in its own zone.
func (w *writer) writeTime(t time.Time) error {
	year, month, day := t.Date()
	days, ok := literal.Days(year, int(month), day)
	if !ok {
		return fmt.Errorf("%s is not in the years 0 to 9999", t.Format(time.RFC3339))
	}
	timestamp, ok := w.natural.(*arrow.TimestampType)
	if !ok {
		w.column.AppendInt32(days)
		return nil
	}
	if t.Nanosecond()%1000 != 0 && !w.micros {
		return fmt.Errorf(`%s is finer than the microseconds that a timestamp holds; `+
			`tag the field lake:",micros" to drop the rest, or lake:",string" to keep it`, t.Format(time.RFC3339Nano))
	}
	if timestamp.TimeZone == "" {
		_, offset := t.Zone()
		t = t.Add(time.Duration(offset) * time.Second)
	}
	w.column.AppendInt64(t.UnixMicro())
	return nil
}

func (w *writer) writeSequence(v reflect.Value) error {
	for i := range v.Len() {
		if err := w.children[0].write(v.Index(i)); err != nil {
			return err
		}
	}
	w.endList(0, v.Len())
	return nil
}

// writeMapping sorts the entries, so that a row that is read again is the same.
func (w *writer) writeMapping(v reflect.Value) error {
	type entry struct {
		order      string
		key, value reflect.Value
	}
	entries := make([]entry, 0, v.Len())
	for key, value := range v.Seq2() {
		entries = append(entries, entry{fmt.Sprintf("%#v", key), addressable(key), addressable(value)})
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.order, b.order) })
	for _, e := range entries {
		if err := cmp.Or(w.children[0].write(e.key), w.children[1].write(e.value)); err != nil {
			return err
		}
	}
	w.endList(0, len(entries))
	return nil
}

func addressable(v reflect.Value) reflect.Value {
	variable := reflect.New(v.Type()).Elem()
	variable.Set(v)
	return variable
}

func (w *writer) endList(row, elements int) {
	w.offsets = append(w.offsets, w.offsets[len(w.rows)]+int32(elements))
	w.rows = append(w.rows, row)
}

func (w *writer) writeRecord(v reflect.Value) error {
	for i := range w.fields {
		if err := w.children[i].write(v.FieldByIndex(w.fields[i].index)); err != nil {
			return fmt.Errorf("field %s: %w", w.fields[i].name, err)
		}
	}
	w.rows = append(w.rows, 0)
	return nil
}
