package literal

import (
	"encoding/hex"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
)

// appendJSON appends a value as compact JSON. What JSON has no notation for,
// such as a date or NaN, is a string that holds its [Format].
func appendJSON(dst []byte, a arrow.Array, row int) []byte {
	a, row, ok := resolve(a, row)
	if !ok {
		return append(dst, "null"...)
	}
	switch a := a.(type) {
	case *array.Struct:
		return appendStruct(dst, a, row)
	case *array.Map:
		return appendMap(dst, a, row)
	case array.ListLike:
		return appendList(dst, a, row)
	case *array.Boolean:
		return Append(dst, a, row)
	}
	if text, ok := appendNumber(dst, a, row); ok {
		if _, finite := scan(text[len(dst):]); finite {
			return text
		}
	}
	return appendJSONString(dst, Format(a, row))
}

func appendStruct(dst []byte, a *array.Struct, row int) []byte {
	dt := a.DataType().(*arrow.StructType)
	dst = append(dst, '{')
	for i := range a.NumField() {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(appendJSONString(dst, dt.Field(i).Name), ':')
		dst = appendJSON(dst, a.Field(i), row)
	}
	return append(dst, '}')
}

func appendMap(dst []byte, a *array.Map, row int) []byte {
	entries := a.ListValues().(*array.Struct)
	start, end := a.ValueOffsets(row)
	dst = append(dst, '{')
	for i := start; i < end; i++ {
		if i > start {
			dst = append(dst, ',')
		}
		dst = append(appendJSONString(dst, Format(entries.Field(0), int(i))), ':')
		dst = appendJSON(dst, entries.Field(1), int(i))
	}
	return append(dst, '}')
}

func appendList(dst []byte, a array.ListLike, row int) []byte {
	start, end := a.ValueOffsets(row)
	dst = append(dst, '[')
	for i := start; i < end; i++ {
		if i > start {
			dst = append(dst, ',')
		}
		dst = appendJSON(dst, a.ListValues(), int(i))
	}
	return append(dst, ']')
}

// appendJSONString escapes only what JSON demands. Unlike encoding/json it
// leaves invalid UTF-8 as it is, for a later check to find.
func appendJSONString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"', c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c == '\r':
			dst = append(dst, `\r`...)
		case c == '\t':
			dst = append(dst, `\t`...)
		case c < ' ':
			dst = hex.AppendEncode(append(dst, `\u00`...), []byte{c})
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
