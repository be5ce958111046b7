package loader

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/storage"
)

// MaxErasedKeys is how many keys one [Erasure] may have.
const MaxErasedKeys = 100_000

// parse returns the keys in the types of their columns. Its errors quote no key.
func (e Erasure) parse(shape storage.Shape) (arrow.Record, error) {
	if len(e.Keys) == 0 || len(e.Keys) > MaxErasedKeys {
		return nil, fmt.Errorf("give from 1 to %d keys at a time", MaxErasedKeys)
	}
	columns, err := e.columns(shape)
	if err != nil {
		return nil, err
	}
	keys := batch.NewBuilder(columns)
	for n, key := range e.Keys {
		if len(key) != columns.NumFields() {
			return nil, fmt.Errorf("key %d has %d values; give one for each of %s", n+1, len(key), tuple(laketype.Names(columns)))
		}
		for i, text := range key {
			if field := columns.Field(i); appendKeyValue(keys.Column(i), field.Type, text) != nil {
				return nil, fmt.Errorf("key %d: its value for column %q is no %s", n+1, field.Name, laketype.Name(field.Type))
			}
		}
	}
	return keys.Record(), nil
}

func appendKeyValue(to *batch.Column, dt arrow.DataType, text string) error {
	if dt.ID() != arrow.BINARY {
		return to.AppendText([]byte(text))
	}
	value, err := hex.DecodeString(text)
	to.AppendBytes(value)
	return err
}

func (e Erasure) columns(shape storage.Shape) (*arrow.Schema, error) {
	names := e.Columns
	if len(names) == 0 {
		names = shape.Key
	}
	if len(names) == 0 {
		return nil, errors.New("it has no key; name the columns to erase by")
	}
	if len(slices.Compact(foldedSet(names))) < len(names) {
		return nil, fmt.Errorf("%s names a column twice", tuple(names))
	}
	fields := make([]arrow.Field, len(names))
	for i, name := range names {
		at := laketype.Index(shape.Schema, name)
		if at < 0 {
			return nil, noColumn("erase", name, shape.Schema)
		}
		if fields[i] = shape.Schema.Field(at); laketype.Nested(fields[i].Type) {
			return nil, fmt.Errorf("column %q is %s; choose a column of single values", name, laketype.Name(fields[i].Type))
		}
	}
	return arrow.NewSchema(fields, nil), nil
}

// mentionOf returns a test of whether text spells a value of the keys as whole
// words, in the columns that are wanted.
func mentionOf(keys arrow.Record, wanted func(arrow.Field) bool) func(text string) bool {
	words := func(text string) string {
		return " " + strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), " ") + " "
	}
	var pairs []string
	for i, column := range keys.Columns() {
		for row := 0; wanted(keys.Schema().Field(i)) && row < column.Len(); row++ {
			pairs = append(pairs, words(literal.Format(column, row)), "")
		}
	}
	cut := strings.NewReplacer(pairs...)
	return func(text string) bool {
		text = words(text)
		return text != "  " && cut.Replace(text) != text
	}
}
