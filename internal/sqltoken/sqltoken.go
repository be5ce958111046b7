// Package sqltoken cuts SQL into tokens, so that it can be edited without
// touching its strings, quoted names or comments. What SQL means is for an engine
// to judge.
package sqltoken

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Token is a piece of SQL.
type Token struct {
	Kind  Kind
	Start int
	Text  string
}

// Kind is what sort of piece a [Token] is.
type Kind int

// The kinds of token.
const (
	Sign   Kind = iota // one character of punctuation
	Word               // a keyword or a bare name
	Number             // digits, with a fraction and an exponent if it has them
	Quoted             // a name in double quotes
	String             // a string literal
	Open               // a string, a quoted name or a comment that never ends
	blank
)

// End is the offset of the byte after the token.
func (t Token) End() int { return t.Start + len(t.Text) }

// Is reports whether the token is one of the signs or keywords, in any letter case.
func (t Token) Is(texts ...string) bool {
	for _, text := range texts {
		if strings.EqualFold(t.Text, text) {
			return true
		}
	}
	return false
}

// IsName reports whether the token is a word or a quoted name.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == Quoted }

// Value returns a quoted name or a plain string without its quotes, and any other
// token as it is.
func (t Token) Value() string {
	if t.Kind != Quoted && (t.Kind != String || t.Text[0] != '\'') {
		return t.Text
	}
	quote := t.Text[:1]
	return strings.ReplaceAll(t.Text[1:len(t.Text)-1], quote+quote, quote)
}

// QuoteName spells a name so that it stays that name.
func QuoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// QuoteText spells text as a string literal.
func QuoteText(text string) string { return `'` + strings.ReplaceAll(text, `'`, `''`) + `'` }

// Split returns all of sql but its white space and comments.
func Split(sql string) []Token { return slices.Collect(All(sql)) }

// All is [Split], one token at a time.
func All(sql string) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		for start := 0; start < len(sql); {
			kind, length := measure(sql[start:])
			if length < 0 {
				kind, length = Open, len(sql)-start
			}
			if kind != blank && !yield(Token{kind, start, sql[start : start+length]}) {
				return
			}
			start += length
		}
	}
}

var (
	dollarQuote = regexp.MustCompile(`^\$(?:[\pL_][\pL\pN_]*)?\$`)
	number      = regexp.MustCompile(`^\d[\d_]*(?:\.\d*)?(?:[eE][-+]?\d+)?`)
)

// measure returns the kind and the length of the first token of s, or a negative
// length if it never ends.
func measure(s string) (Kind, int) {
	r, size := utf8.DecodeRuneInString(s)
	switch {
	case IsBlank(r):
		return blank, size
	case strings.HasPrefix(s, "--"):
		return blank, until(s, func(r rune) bool { return r == '\n' || r == '\r' })
	case strings.HasPrefix(s, "/*"):
		return blank, commentEnd(s)
	case r == '"':
		return Quoted, quoteEnd(s, 0)
	case r == '\'':
		return String, quoteEnd(s, 0)
	case strings.HasPrefix(s, "e'") || strings.HasPrefix(s, "E'"):
		return String, quoteEnd(s, 1)
	case r == '$':
		return measureDollar(s)
	case '0' <= r && r <= '9':
		return Number, len(number.FindString(s))
	case isWordPart(r):
		return Word, until(s, func(r rune) bool { return !isWordPart(r) })
	}
	return Sign, size
}

func measureDollar(s string) (Kind, int) {
	tag := dollarQuote.FindString(s)
	if tag == "" {
		return Sign, 1
	}
	if _, rest, closed := strings.Cut(s[len(tag):], tag); closed {
		return String, len(s) - len(rest)
	}
	return String, -1
}

// IsBlank reports whether r is white space, of any kind that text is pasted with.
func IsBlank(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' }

func isWordPart(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && !IsBlank(r)
}

func until(s string, stop func(rune) bool) int {
	if i := strings.IndexFunc(s, stop); i >= 0 {
		return i
	}
	return len(s)
}

// quoteEnd finds the end of what the quote at first begins. After a prefix,
// backslashes escape.
func quoteEnd(s string, first int) int {
	for i := first + 1; i < len(s); i++ {
		switch {
		case first > 0 && s[i] == '\\', s[i] == s[first] && i+1 < len(s) && s[i+1] == s[first]:
			i++
		case s[i] == s[first]:
			return i + 1
		}
	}
	return -1
}

// commentEnd finds the end of a block comment, which may hold others.
func commentEnd(s string) int {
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
	return -1
}
