package structs

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/schema"
)

// field is a struct's field, and the column that holds it.
type field struct {
	*shape
	name   string // in Go
	column string
	tagged bool  // the column was named by a tag
	index  []int // for reflect.Value.FieldByIndex
}

// fieldsOf lists the fields of a struct, with those of embedded structs in
// their place.
func fieldsOf(t reflect.Type, outer []reflect.Type) ([]field, error) {
	var fields []field
	for f := range t.Fields() {
		found, err := expand(f, outer)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.Name, err)
		}
		for _, next := range found {
			if i := slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.column, next.column) }); i >= 0 {
				return nil, fmt.Errorf("the fields %s and %s are both the column %q; name one in a lake tag", fields[i].name, next.name, next.column)
			}
			fields = append(fields, next)
		}
	}
	return fields, nil
}

// expand returns the fields that f stands for.
func expand(f reflect.StructField, outer []reflect.Type) ([]field, error) {
	text := f.Tag.Get("lake")
	if text == "-" || !f.IsExported() && !f.Anonymous {
		return nil, nil
	}
	tg, err := parseTag(text)
	if err != nil {
		return nil, err
	}
	if _, scalar := scalarForm(f.Type, tg); f.Anonymous && text == "" && scalar == nil && f.Type.Kind() == reflect.Struct && !isSQLNull(f.Type) {
		fields, err := fieldsOf(f.Type, outer)
		for i := range fields {
			fields[i].index = slices.Concat(f.Index, fields[i].index)
		}
		return fields, err
	}
	if !f.IsExported() {
		return nil, fmt.Errorf(`the embedded %s is not exported; give it a field name, or leave it out with the tag lake:"-"`, f.Type)
	}
	s, err := shapeOf(f.Type, tg, outer)
	if err != nil {
		return nil, err
	}
	return []field{{shape: s, name: f.Name, column: cmp.Or(tg.name, snakeCase(f.Name)), tagged: tg.name != "", index: f.Index}}, nil
}

// find returns the position of the field's column among columns.
func (f field) find(columns []arrow.Field) (int, error) {
	matches := []func(arrow.Field) bool{
		func(c arrow.Field) bool { return c.Name == f.column },
		func(c arrow.Field) bool { return strings.EqualFold(c.Name, f.column) },
		func(c arrow.Field) bool { return !f.tagged && strings.EqualFold(bare(c.Name), bare(f.name)) },
	}
	for _, match := range matches {
		if i := slices.IndexFunc(columns, match); i >= 0 {
			return i, nil
		}
	}
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return 0, fmt.Errorf("there is no column %q, only %q", f.column, names)
}

// bare returns a name without what parts its words.
func bare(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == ' ' {
			return -1
		}
		return r
	}, name)
}

// snakeCase turns CustomerID into customer_id, HTTPStatus into http_status and
// ItemIDs into item_ids.
func snakeCase(name string) string {
	runes := []rune(name)
	lowerAt := func(i int) bool { return i < len(runes) && unicode.IsLower(runes[i]) }
	var b strings.Builder
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) && runes[i-1] != '_' {
			startsWord := lowerAt(i+1) && (runes[i+1] != 's' || lowerAt(i+2))
			if startsWord || !unicode.IsUpper(runes[i-1]) {
				b.WriteByte('_')
			}
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

// tag is a parsed `lake:"name,type,micros"`.
type tag struct {
	name   string
	dt     arrow.DataType
	micros bool
}

// optionPattern finds what lies between commas, other than those in decimal(12,2).
var optionPattern = regexp.MustCompile(`(?:\([^)]*\)|[^,])+`)

func parseTag(text string) (tg tag, err error) {
	name, options, _ := strings.Cut(text, ",")
	if strings.HasPrefix(strings.ToLower(name), "decimal(") {
		return tg, fmt.Errorf(`a tag starts with the column's name; write lake:",%s"`, text)
	}
	tg.name = name
	for _, option := range optionPattern.FindAllString(options, -1) {
		switch {
		case strings.TrimSpace(option) == "micros":
			tg.micros = true
		case tg.dt != nil:
			return tg, fmt.Errorf("the tag %q has more than a name, a type and micros", text)
		default:
			if tg.dt, err = laketype.Of(schema.Type(option)); err != nil {
				return tg, err
			}
		}
	}
	return tg, nil
}
