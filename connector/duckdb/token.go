//go:build cgo

package duckdb

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// token is a piece of SQL. Tokens only serve to edit a script and to read type
// names: what a script does is always judged by DuckDB's own parser.
type token struct {
	kind  tokenKind
	start int
	text  string
}

type tokenKind int

const (
	signToken   tokenKind = iota // one character of punctuation
	wordToken                    // a keyword, a bare name or a number
	quotedToken                  // a name in double quotes
	textToken                    // a string literal
	blankToken                   // white space or a comment
)

func (t token) end() int { return t.start + len(t.text) }

// is reports whether the token is the given sign or lower-case keyword.
func (t token) is(text string) bool { return len(t.text) == len(text) && fold(t.text) == text }

// name returns the name that the token spells, without its quotes.
func (t token) name() string {
	if t.kind != quotedToken {
		return t.text
	}
	return strings.ReplaceAll(strings.TrimSuffix(t.text[1:], `"`), `""`, `"`)
}

// tokens yields all of sql but its blanks.
func tokens(sql string) iter.Seq[token] {
	return func(yield func(token) bool) {
		for start := 0; start < len(sql); {
			kind, length := measure(sql[start:])
			if kind != blankToken && !yield(token{kind, start, sql[start : start+length]}) {
				return
			}
			start += length
		}
	}
}

var dollarQuote = regexp.MustCompile(`^\$(?:[\pL_][\pL\pN_]*)?\$`)

// measure returns the kind and length of the first token of s.
// One that is not closed runs to the end.
func measure(s string) (tokenKind, int) {
	r, size := utf8.DecodeRuneInString(s)
	switch {
	case isBlank(r):
		return blankToken, size
	case strings.HasPrefix(s, "--"):
		return blankToken, until(s, func(r rune) bool { return r == '\n' || r == '\r' })
	case strings.HasPrefix(s, "/*"):
		return blankToken, commentLength(s)
	case r == '"':
		return quotedToken, quotedLength(s, false)
	case r == '\'':
		return textToken, quotedLength(s, false)
	case (r == 'e' || r == 'E') && strings.HasPrefix(s[1:], "'"):
		return textToken, 1 + quotedLength(s[1:], true)
	case r == '$':
		if tag := dollarQuote.FindString(s); tag != "" {
			_, rest, _ := strings.Cut(s[len(tag):], tag)
			return textToken, len(s) - len(rest)
		}
	case isWordPart(r):
		return wordToken, until(s, func(r rune) bool { return !isWordPart(r) })
	}
	return signToken, size
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' }

func isWordPart(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && !isBlank(r)
}

func until(s string, stop func(rune) bool) int {
	if i := strings.IndexFunc(s, stop); i >= 0 {
		return i
	}
	return len(s)
}

func quotedLength(s string, backslashes bool) int {
	for i := 1; i < len(s); i++ {
		switch {
		case backslashes && s[i] == '\\', s[i] == s[0] && i+1 < len(s) && s[i+1] == s[0]:
			i++
		case s[i] == s[0]:
			return i + 1
		}
	}
	return len(s)
}

// commentLength measures a block comment, which may hold others.
func commentLength(s string) int {
	depth := 0
	for i := 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			i++
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(s)
}

// edit replaces the bytes from start to end of a script.
type edit struct {
	start, end int
	text       string
}

// applyEdits makes edits that do not overlap.
func applyEdits(sql string, edits []edit) string {
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })
	var b strings.Builder
	done := 0
	for _, e := range edits {
		b.WriteString(sql[done:e.start])
		b.WriteString(e.text)
		done = e.end
	}
	b.WriteString(sql[done:])
	return b.String()
}
