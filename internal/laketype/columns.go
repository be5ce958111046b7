package laketype

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
)

// Index returns the position of the column with that name, in any letter case,
// or -1. A column that is spelt exactly so comes first.
func Index(s *arrow.Schema, name string) int {
	if exact := s.FieldIndices(name); len(exact) > 0 {
		return exact[0]
	}
	for i := range s.NumFields() {
		if strings.EqualFold(s.Field(i).Name, name) {
			return i
		}
	}
	return -1
}

// FieldIndex is [Index] for the fields of a struct.
func FieldIndex(t *arrow.StructType, name string) int {
	if i, ok := t.FieldIdx(name); ok {
		return i
	}
	for i := range t.NumFields() {
		if strings.EqualFold(t.Field(i).Name, name) {
			return i
		}
	}
	return -1
}

// Names returns the names of the columns, in order.
func Names(s *arrow.Schema) (names []string) {
	for _, field := range s.Fields() {
		names = append(names, field.Name)
	}
	return names
}

// Pick returns the columns that [Index] finds for the names.
func Pick(from *arrow.Schema, names []string) (*arrow.Schema, error) {
	fields := make([]arrow.Field, len(names))
	for i, name := range names {
		at := Index(from, name)
		if at < 0 {
			return nil, fmt.Errorf("there is no column %q", name)
		}
		fields[i] = from.Field(at)
	}
	return arrow.NewSchema(fields, nil), nil
}
