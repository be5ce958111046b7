package kafka

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
)

// value is valid JSON with no space around it, or nil for what is not there.
// Its parts are found without being parsed, so that a row's values reach
// package jsonfile as they were written.
type value []byte

// member is one of an object's names, in its quotes, and its value.
type member struct{ name, value value }

// object is a JSON object's members, in order.
type object []member

func (v value) isNull() bool   { return v == nil || v[0] == 'n' }
func (v value) isString() bool { return v != nil && v[0] == '"' }
func (v value) isObject() bool { return v != nil && v[0] == '{' }

// text returns a string's content, nothing for null, and any other value as it is.
func (v value) text() string {
	switch {
	case v.isNull():
		return ""
	case !v.isString():
		return string(v)
	case bytes.IndexByte(v, '\\') < 0:
		return string(v[1 : len(v)-1])
	}
	var text string
	_ = json.Unmarshal(v, &text) // it is a valid string
	return text
}

// number returns a whole number, in quotes or not, and zero for anything else.
func (v value) number() int64 {
	n, err := strconv.ParseInt(v.text(), 10, 64)
	if err != nil {
		return 0
	}
	return n
}

// elements returns the parts of an array, or the names and values of an object in turn.
func (v value) elements() (parts []value) {
	if v == nil || v[0] != '[' && v[0] != '{' {
		return nil
	}
	for rest := v[1 : len(v)-1]; ; {
		if rest = bytes.TrimLeft(rest, " \t\r\n,:"); len(rest) == 0 {
			return parts
		}
		n, _ := measure(rest)
		parts, rest = append(parts, rest[:n:n]), rest[n:]
	}
}

// members returns nil unless the value is an object.
func (v value) members() object {
	if !v.isObject() {
		return nil
	}
	parts := v.elements()
	members := make(object, len(parts)/2)
	for i := range members {
		members[i] = member{parts[2*i], parts[2*i+1]}
	}
	return members
}

// measure returns the length of the value that text starts with, and how deeply it nests.
func measure(text []byte) (length, deepest int) {
	if c := text[0]; c != '"' && c != '{' && c != '[' {
		if n := bytes.IndexAny(text, " \t\r\n,"); n >= 0 {
			return n, 0
		}
		return len(text), 0
	}
	for at, depth := 0, 0; ; {
		switch text[at] {
		case '"':
			for at++; text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth--
		}
		if at++; depth == 0 {
			return at, deepest
		}
	}
}

// get finds a member of an envelope, whose names are plain and exact.
func (o object) get(name string) value {
	for _, m := range o {
		if string(m.name[1:len(m.name)-1]) == name {
			return m.value
		}
	}
	return nil
}

// column finds a member of a row, in any letter case.
func (o object) column(name string) value {
	for _, m := range o {
		if strings.EqualFold(m.name.text(), name) {
			return m.value
		}
	}
	return nil
}

func quote(text string) value {
	quoted, _ := json.Marshal(text) // a string always marshals
	return quoted
}
