package spark

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/lakelift/lakelift/internal/fold"
	"github.com/lakelift/lakelift/internal/sparksql"
	"github.com/lakelift/lakelift/internal/sqltoken"
)

// token is a piece of a script. Spark is sent its tokens anew, without comments
// and in one form of quoting, so it cannot read the script in another way than we do.
type token struct {
	kind tokenKind

	// value is a name without its quotes or its colon. Text is the token for
	// Spark, and gap the white space before it.
	value, text, gap string
}

type tokenKind int

const (
	signToken tokenKind = iota
	wordToken
	quotedToken
	stringToken
	variableToken
)

func (t token) isName() bool { return t.kind == wordToken || t.kind == quotedToken }

// is reports whether the token is one of the signs or keywords, in any letter case.
func (t token) is(texts ...string) bool {
	return fold.Contains(texts, t.text)
}

type tokens []token

// at returns a token, or the zero token outside the script.
func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

// pastParentheses returns the index after the parenthesis that closes the one at open.
func (ts tokens) pastParentheses(open int) int {
	depth := 0
	for i := open; i < len(ts); i++ {
		if ts[i].is("(") {
			depth++
		} else if ts[i].is(")") {
			depth--
		}
		if depth == 0 {
			return i + 1
		}
	}
	return -1
}

// String returns the script for Spark, with each token on its own line still.
func (ts tokens) String() string {
	var sql strings.Builder
	for _, t := range ts {
		sql.WriteString(t.gap + t.text)
	}
	return sql.String()
}

var (
	rawString   = regexp.MustCompile(`^[rR]'[^']*'`)
	plainString = regexp.MustCompile(`^(?s)[xX]?'(?:[^'\\]|\\.|'')*'`)
	quotedName  = regexp.MustCompile("^(?:\"(?:[^\"]|\"\")*\"|`(?:[^`]|``)*`)")
	word        = regexp.MustCompile(`^[\pL\pM\pN_$]+`)
	plainWord   = regexp.MustCompile(`^\w+$`)
	doubleQuote = strings.NewReplacer(`\\`, `\\`, `\'`, `\'`, `''`, `\'`)

	errUnclosed = errors.New("a string, a quoted name or a comment never ends")
)

func tokenize(sql string) (ts tokens, err error) {
	for {
		rest, err := skipBlank(sql)
		if err != nil || rest == "" {
			return ts, err
		}
		t, length := firstToken(rest)
		if t.is("'", `"`, "`") {
			return nil, errUnclosed
		}
		if gap := sql[:len(sql)-len(rest)]; gap != "" || t.kind == stringToken {
			t.gap = strings.Repeat("\n", strings.Count(gap, "\n")) + " "
		}
		if sql = rest[length:]; ts.endsInVariableColon() && t.isName() && t.gap == "" && word.MatchString(rest) {
			ts[len(ts)-1].kind, ts[len(ts)-1].value = variableToken, t.value
			continue
		}
		ts = append(ts, t)
	}
}

// endsInVariableColon tells the colon of :name from those of value:field and value::type.
func (ts tokens) endsInVariableColon() bool {
	colon, before := ts.at(len(ts)-1), ts.at(len(ts)-2)
	return colon.kind == signToken && colon.is(":") && (colon.gap != "" || before.kind == signToken && !before.is(":", ")", "]"))
}

func firstToken(sql string) (_ token, length int) {
	if text := rawString.FindString(sql); text != "" {
		return token{kind: stringToken, text: sparksql.String(text[2 : len(text)-1])}, len(text)
	}
	if text := plainString.FindString(sql); text != "" {
		prefix, body, _ := strings.Cut(text[:len(text)-1], "'")
		return token{kind: stringToken, text: prefix + "'" + doubleQuote.Replace(body) + "'"}, len(text)
	}
	if text := quotedName.FindString(sql); text != "" {
		name := strings.ReplaceAll(text[1:len(text)-1], text[:1]+text[:1], text[:1])
		return token{kind: quotedToken, value: name, text: sparksql.Name(name)}, len(text)
	}
	if text := word.FindString(sql); plainWord.MatchString(text) {
		return token{kind: wordToken, value: text, text: text}, len(text)
	} else if text != "" { // Spark takes orders$changed only in quotes.
		return token{kind: quotedToken, value: text, text: sparksql.Name(text)}, len(text)
	}
	if strings.HasPrefix(sql, "/*+") { // A hint is part of the query.
		return token{text: "/*+"}, 3
	}
	_, length = utf8.DecodeRuneInString(sql)
	return token{text: sql[:length]}, length
}

// skipBlank skips white space and comments, which may be nested.
func skipBlank(sql string) (string, error) {
	for depth := 0; ; {
		switch sql = strings.TrimLeftFunc(sql, sqltoken.IsBlank); {
		case strings.HasPrefix(sql, "/*") && (depth > 0 || !strings.HasPrefix(sql, "/*+")):
			depth, sql = depth+1, sql[2:]
		case depth == 0 && strings.HasPrefix(sql, "--"):
			sql = strings.TrimLeftFunc(sql, func(r rune) bool { return r != '\n' && r != '\r' })
		case depth == 0:
			return sql, nil
		case strings.HasPrefix(sql, "*/"):
			depth, sql = depth-1, sql[2:]
		case sql == "":
			return "", errUnclosed
		default:
			sql = sql[1:]
		}
	}
}
