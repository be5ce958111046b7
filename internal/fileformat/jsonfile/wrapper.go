package jsonfile

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lakelift/lakelift/internal/fileformat"
)

// elements reads the records of the array at pos. If it starts with a string,
// number or boolean, each element is a record of one field.
func (s *scanner) elements(ctx context.Context) error {
	var read func(context.Context) error
	return s.items(ctx, ']', func() error {
		if read == nil {
			if read = s.plainValue; strings.IndexByte("{[n", s.buf[s.pos]) >= 0 {
				read = s.element
			}
		}
		return read(ctx)
	})
}

// ValueField names the column of an array of plain values.
const ValueField = "value"

func (s *scanner) plainValue(ctx context.Context) error {
	length, err := s.mustParse(ctx)
	if err != nil {
		return err
	}
	if c := s.buf[s.pos]; c == '{' || c == '[' {
		err = s.visitor.reject(fileformat.Malformed{Line: s.line, Text: s.text()[:length], Err: errors.New("the array starts with plain values, and this is none")})
		s.advance(length, s.tape.breaks)
		return err
	}
	s.record = fmt.Appendf(s.record[:0], "{%q:%s}", ValueField, s.text()[:length])
	s.record = append(s.record, make([]byte, padding)...)
	s.tape.parse(s.record)
	return s.deliver(length)
}

func (s *scanner) element(ctx context.Context) error {
	if done, err := s.visitor.direct(false); done {
		return err
	}
	length, err := s.mustParse(ctx)
	if err != nil {
		return err
	}
	return s.deliver(length)
}

// items steps through the array or object at pos, which may be of any size,
// and has each element or member read. A comma may follow the last.
func (s *scanner) items(ctx context.Context, closer int, read func() error) error {
	s.pos++
	for due := true; ; due = !due {
		c, err := s.peek(ctx)
		switch {
		case err != nil:
			return err
		case c == closer:
			s.pos++
			return nil
		case due && c != endOfInput:
			if err := read(); err != nil {
				return err
			}
		case c == ',':
			s.pos++
		default:
			return s.expected(fmt.Sprintf("a comma or %c", closer))
		}
	}
}

func (s *scanner) expected(what string) error {
	if s.pos == s.end {
		return s.errorAt(0, errors.New("the JSON ends before its last bracket is closed"))
	}
	return s.errorAt(0, unexpected(s.text(), what, s.opts.LenientJSON))
}

// wrapper reads the records at a dotted path in the object at pos.
func (s *scanner) wrapper(ctx context.Context, path string) error {
	if s.buf[s.pos] != '{' {
		return s.errorAt(0, fmt.Errorf("records_at: there is no object to hold %q", path))
	}
	var found bool
	var others []string
	err := s.items(ctx, '}', func() error {
		key, err := s.wrapperKey(ctx)
		if err != nil {
			return err
		}
		if key == path {
			found = true
			return s.wrapped(ctx)
		}
		if rest, ok := strings.CutPrefix(path, key+"."); ok {
			found = true
			return s.wrapper(ctx, rest)
		}
		if len(others) < 20 {
			others = append(others, key)
		}
		return s.skip(ctx)
	})
	if err == nil && !found {
		err = s.errorAt(0, fmt.Errorf("records_at: there is no %q among the keys %.40q", path, others))
	}
	return err
}

// wrapperKey reads a key, and stops at its value.
func (s *scanner) wrapperKey(ctx context.Context) (string, error) {
	key, err := s.keyText(ctx)
	if err != nil {
		return "", err
	}
	c, err := s.peek(ctx)
	if err != nil {
		return "", err
	}
	if c != ':' {
		return "", s.expected("a colon")
	}
	s.pos++
	_, err = s.peek(ctx)
	return key, err
}

func (s *scanner) keyText(ctx context.Context) (string, error) {
	if c := s.buf[s.pos]; c == '"' || c == '\'' {
		if err := s.skip(ctx); err != nil {
			return "", err
		}
		return string(s.tape.text(0)), nil
	}
	var name []byte
	for s.opts.LenientJSON && isNameByte(s.buf[s.pos]) && int64(len(name)) < s.opts.MaxRecordBytes {
		name = append(name, s.buf[s.pos])
		if s.pos++; s.pos == s.end && !s.eof {
			if err := s.more(ctx); err != nil {
				return "", err
			}
		}
	}
	if len(name) == 0 {
		return "", s.expected(aKey)
	}
	return string(name), nil
}

// wrapped reads what the path leads to: an array of records, one, or none.
func (s *scanner) wrapped(ctx context.Context) error {
	switch s.buf[s.pos] {
	case '[':
		return s.elements(ctx)
	case 'n':
		return s.skip(ctx)
	}
	return s.element(ctx)
}

// skip moves past the value at pos, and leaves it on the tape.
func (s *scanner) skip(ctx context.Context) error {
	length, err := s.mustParse(ctx)
	if err == nil {
		s.advance(length, s.tape.breaks)
	}
	return err
}
