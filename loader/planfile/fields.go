package planfile

import (
	"reflect"
	"slices"
	"strings"
)

// field is a key of a plan file, and the part of a struct that it sets.
type field struct {
	key   string
	value reflect.Value
}

// fieldsOf returns the fields of a struct that have a yaml tag, in order, with
// those of its inline structs among them.
func fieldsOf(v reflect.Value) (fields []field) {
	for i := range v.NumField() {
		switch key, flags, _ := strings.Cut(v.Type().Field(i).Tag.Get("yaml"), ","); {
		case flags == "inline" && v.Field(i).Kind() == reflect.Struct:
			fields = append(fields, fieldsOf(v.Field(i))...)
		case key != "" && key != "-":
			fields = append(fields, field{key, v.Field(i)})
		}
	}
	return fields
}

func findField(fields []field, key string) (field, bool) {
	if i := slices.IndexFunc(fields, func(f field) bool { return f.key == key }); i >= 0 {
		return fields[i], true
	}
	return field{}, false
}

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return keys
}

// isNamed reports whether t is a struct whose Name is its key in a mapping,
// as a table's is.
func isNamed(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	name, ok := t.FieldByName("Name")
	return ok && name.Type.Kind() == reflect.String && name.Tag.Get("yaml") == "-"
}
