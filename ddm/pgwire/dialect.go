package pgwire

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
	wire "github.com/jeroenrinzema/psql-wire"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/lakelift/lakelift/ddm"
	"github.com/lakelift/lakelift/internal/sqltoken"
)

// maxCallDepth limits how deep PostgreSQL's own functions are nested, since one
// may repeat its arguments.
const maxCallDepth = 2

// translator respells what is particular to PostgreSQL: its parameters, and what
// tools use to read its catalog. Security does not rest on it, since the engine
// judges whatever it yields.
type translator struct {
	source string
	user   string

	// aboutCatalog is set for a statement that names pg_catalog or something in it.
	aboutCatalog bool

	parameters int
	depth      int
	err        error
}

func parameterName(number int) string { return fmt.Sprint("parameter_", number) }

// translate returns a statement for the engine, and how many parameters it has.
func translate(st statement, user string) (sql string, parameters int, err error) {
	t := &translator{source: st.source, user: user, aboutCatalog: slices.ContainsFunc(st.tokens, func(t sqltoken.Token) bool {
		return t.Is(catalogSchema) || t.Kind == sqltoken.Word && catalogTable(catalogSchema, t.Text) != nil
	})}
	sql = t.text(st.tokens)
	return sql, t.parameters, t.err
}

// text keeps what lies between the tokens, so that errors name the right line.
func (t *translator) text(tokens []sqltoken.Token) string {
	var b strings.Builder
	for i := 0; i < len(tokens) && t.err == nil; {
		replacement, used := t.rewrite(tokens[i:], i > 0 && tokens[i-1].Is(".", "as"))
		if used == 0 {
			replacement, used = tokens[i].Text, 1
		}
		b.WriteString(replacement)
		if i += used; i < len(tokens) {
			b.WriteString(t.source[tokens[i-1].End():tokens[i].Start])
		}
	}
	return b.String()
}

// starts reports whether tokens begin with some words and signs, of which "" is any.
func starts(tokens []sqltoken.Token, texts ...string) bool {
	for i, text := range texts {
		if i >= len(tokens) || text != "" && !tokens[i].Is(text) {
			return false
		}
	}
	return true
}

// rewrite returns what stands for the first tokens, and for how many.
func (t *translator) rewrite(tokens []sqltoken.Token, isName bool) (string, int) {
	switch {
	case starts(tokens, "$", "") && tokens[1].Kind == sqltoken.Number:
		return t.parameter(tokens[1].Text), 2
	case isName:
		return "", 0
	case tokens[0].Is("current_user", "session_user", "current_role") && !starts(tokens, "", "("):
		return sqltoken.QuoteText(t.user), 1
	case starts(tokens, catalogSchema, ".", "", "("):
		if replacement, used := t.rewrite(tokens[2:], false); used > 0 {
			return replacement, 2 + used
		}
		return "", 2
	case starts(tokens, "", "(") && t.function(tokens[0].Text) != "":
		return t.call(tokens, t.function(tokens[0].Text))
	case starts(tokens, "array_to_string", "(", "", ".", "reloptions"), starts(tokens, "array_to_string", "(", "", ".", "datacl"):
		return t.call(tokens, "NULL::text")
	case t.aboutCatalog:
		return rewriteForCatalog(tokens)
	}
	return "", 0
}

func (t *translator) parameter(text string) string {
	number, err := strconv.Atoi(text)
	if err != nil || number < 1 || number > math.MaxInt16 {
		t.err = failure(codes.UndefinedParameter, "there is no parameter $%.20s", text)
		return ""
	}
	t.parameters = max(t.parameters, number)
	return " :" + parameterName(number)
}

func rewriteForCatalog(tokens []sqltoken.Token) (string, int) {
	switch {
	case starts(tokens, "collate", catalogSchema, ".", ""):
		return "", 4
	case starts(tokens, ":", ":", catalogSchema, ".", ""):
		return "::" + catalogType(tokens[4].Text), 5
	case starts(tokens, ":", ":", ""):
		return "::" + catalogType(tokens[2].Text), 3
	case starts(tokens, "operator", "(", catalogSchema, ".", "~", ")", ""):
		return "~ " + partialMatch(tokens[6]), 7
	case starts(tokens, "operator", "(", catalogSchema, ".", "=", ")"):
		return "=", 6
	case starts(tokens, "~", "") && tokens[1].Kind == sqltoken.String:
		return "~ " + partialMatch(tokens[1]), 2
	}
	return "", 0
}

// partialMatch makes a pattern match anywhere in a text, as PostgreSQL's do. The
// letter case of an object's name does not count.
func partialMatch(pattern sqltoken.Token) string {
	return "('(?is).*(?:' || " + pattern.Text + " || ').*')"
}

func catalogType(name string) string {
	switch strings.ToLower(name) {
	case "oid":
		return "bigint"
	case "name", "regtype", "regclass", "regnamespace", "regproc", `"char"`:
		return "text"
	}
	return name
}

// function returns what stands for a call of one of PostgreSQL's functions, with
// ?1 and ?2 for its arguments, or "".
func (t *translator) function(name string) string {
	switch strings.ToLower(name) {
	case "version":
		return "'PostgreSQL " + serverVersion + " (Lakelift)'"
	case "current_database", "pg_get_userbyid":
		return sqltoken.QuoteText(databaseName)
	case "current_schema":
		return sqltoken.QuoteText(ddm.DefaultSchema)
	case "pg_table_is_visible", "pg_type_is_visible", "has_table_privilege", "has_schema_privilege":
		return "true"
	case "pg_encoding_to_char":
		return "'UTF8'"
	case "pg_get_expr", "pg_get_viewdef", "pg_get_partkeydef", "pg_table_size", "pg_total_relation_size", "pg_size_pretty":
		return "NULL::text"
	case "obj_description":
		return "(SELECT described.description FROM pg_catalog.pg_description described WHERE described.objoid = (?1) AND described.objsubid = 0)"
	case "col_description":
		return "(SELECT described.description FROM pg_catalog.pg_description described WHERE described.objoid = (?1) AND described.objsubid = (?2))"
	case "format_type":
		return formatType()
	}
	return ""
}

func formatType() string {
	var cases strings.Builder
	for _, t := range pgTypes {
		fmt.Fprintf(&cases, " WHEN %d THEN '%s'", t.oid, t.spelling)
	}
	return "(CASE (?1)" + cases.String() + " END || CASE WHEN (?2) > 4 THEN '(' || ((?2) - 4) // 65536 || ',' || ((?2) - 4) % 65536 || ')' ELSE '' END)"
}

// call replaces a call by a template.
func (t *translator) call(tokens []sqltoken.Token, template string) (string, int) {
	if t.depth++; t.depth > maxCallDepth {
		t.err = failure(codes.StatementTooComplex, "calls of PostgreSQL's functions are nested more than %d deep", maxCallDepth)
		return "", len(tokens)
	}
	defer func() { t.depth-- }()
	items, used := list(tokens[2:], ")")
	if used == len(tokens[2:]) {
		t.err = failure(codes.Syntax, "the call of %s has no closing bracket", tokens[0].Text)
		return "", len(tokens)
	}
	arguments := []string{"?1", "NULL", "?2", "NULL"}
	for i, item := range items {
		if text := t.text(item); i < 2 {
			arguments[2*i+1] = text
		}
	}
	return strings.NewReplacer(arguments...).Replace(template), 2 + used + 1
}

// list cuts tokens at their commas, up to an end that is outside all brackets.
// It returns the index of that end, or the number of tokens.
func list(tokens []sqltoken.Token, end string) (items [][]sqltoken.Token, at int) {
	depth, first := 0, 0
	for ; at < len(tokens) && (depth > 0 || !tokens[at].Is(end)); at++ {
		switch t := tokens[at]; {
		case t.Is("(", "[", "{"):
			depth++
		case t.Is(")", "]", "}"):
			depth--
		case t.Is(",") && depth == 0:
			items, first = append(items, tokens[first:at]), at+1
		}
	}
	return append(items, tokens[first:at]), at
}

// emptyCatalogQuery returns the columns of a query that lists policies,
// publications or the like, of which a lake has none, and else nil. What psql
// asks about them is beyond other dialects.
func emptyCatalogQuery(tokens []sqltoken.Token) (columns wire.Columns) {
	items, from := list(tokens, "from")
	if from == len(tokens) || !tokens[0].Is("select") || slices.ContainsFunc(tokens[:from], func(t sqltoken.Token) bool { return t.Is("count") }) {
		return nil
	}
	relations, _ := list(tokens[from+1:], "where")
	if !slices.ContainsFunc(relations, func(r []sqltoken.Token) bool {
		return starts(r, catalogSchema, ".", "") &&
			r[2].Is("pg_policy", "pg_statistic_ext", "pg_publication", "pg_inherits", "pg_rewrite", "pg_trigger", "pg_proc", "pg_extension")
	}) {
		return nil
	}
	for _, item := range items {
		column := wire.Column{Name: "?column?", Oid: pgtype.TextOID, Width: -1}
		if len(item) > 0 && item[len(item)-1].IsName() {
			column.Name = item[len(item)-1].Value()
		}
		columns = append(columns, column)
	}
	return columns
}
