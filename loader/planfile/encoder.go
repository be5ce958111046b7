package planfile

import (
	"encoding"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// pairs returns "key: value" for each field of a struct that is set.
func pairs(v reflect.Value) (list []string) {
	for _, f := range fieldsOf(v) {
		if !f.value.IsZero() {
			list = append(list, f.key+": "+flow(f.value))
		}
	}
	return list
}

// flow spells a value on one line, so that the decoder reads the same value.
func flow(v reflect.Value) string {
	v = reflect.Indirect(v)
	if marshaler, ok := v.Interface().(encoding.TextMarshaler); ok {
		text, _ := marshaler.MarshalText() // only a time outside the years 0 to 9999 fails
		return quote(escapeReferences(string(text)))
	}
	var parts []string
	switch v.Kind() {
	case reflect.String:
		return quote(escapeReferences(v.String()))
	case reflect.Struct:
		parts = pairs(v)
	case reflect.Map:
		for key, value := range v.Seq2() {
			parts = append(parts, quote(fmt.Sprint(key))+": "+flow(value))
		}
		slices.Sort(parts)
	case reflect.Slice:
		if !isNamed(v.Type().Elem()) {
			for _, item := range v.Seq2() {
				parts = append(parts, flow(item))
			}
			return "[" + strings.Join(parts, ", ") + "]"
		}
		for _, item := range v.Seq2() {
			parts = append(parts, quote(item.FieldByName("Name").String())+": "+flow(item))
		}
	default:
		return fmt.Sprint(v)
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

var (
	plainWord = regexp.MustCompile(`^[\pL_][\pL\pN_$./-]*$`)
	yamlWord  = regexp.MustCompile(`^(?i:null|true|false|yes|no|on|off|y|n)$`)
	plainURL  = regexp.MustCompile(`^[A-Za-z/][\w$%&+,./:=?@{}-]*[\w/}]$`)
)

// quote spells text so that it stays that text, on one line, in a key, a value
// or a comment. Go's escapes are all YAML's too.
func quote(text string) string {
	if plainWord.MatchString(text) && !yamlWord.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// quoteInBlock is quote for a value outside brackets, where a URL can stand bare.
func quoteInBlock(text string) string {
	if plainURL.MatchString(text) && strings.Contains(text, "/") {
		return text
	}
	return quote(text)
}

// printable returns text with its line breaks and control characters escaped.
func printable(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
