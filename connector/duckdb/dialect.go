//go:build cgo

package duckdb

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/sqltoken"
)

const (
	// maxTokens keeps a script from overflowing the stack of DuckDB's parser,
	// which would end the process.
	maxTokens      = 100_000
	maxScriptBytes = 16 << 20

	// maxNameParts bounds a.b.c…, which DuckDB takes minutes to resolve when it
	// has thousands of parts.
	maxNameParts = 100
)

// standardize turns a script into SQL that DuckDB takes as a subquery: with
// $name for :name, no closing semicolon and only plain spaces between tokens.
// Every line stays where it was.
func standardize(script string) (string, error) {
	list, err := checkedTokens(script)
	if err != nil {
		return "", err
	}
	for len(list) > 0 && list[len(list)-1].Is(";") {
		list = list[:len(list)-1]
	}
	if len(list) == 0 {
		return "", errors.New("the script is empty")
	}
	var b strings.Builder
	done := 0
	for i, t := range list {
		b.WriteString(strings.Map(plainBlank, script[done:t.Start]))
		if startsVariable(list, i) {
			t.Text = "$"
		}
		b.WriteString(t.Text)
		done = t.End()
	}
	return b.String(), nil
}

// checkedTokens returns the tokens of a script that is safe to hand to DuckDB's parser.
func checkedTokens(script string) ([]sqltoken.Token, error) {
	if len(script) > maxScriptBytes {
		return nil, fmt.Errorf("the script is longer than %d MiB", maxScriptBytes>>20)
	}
	if !utf8.ValidString(script) || strings.ContainsRune(script, 0) {
		return nil, errors.New("the script is not text in UTF-8")
	}
	if strings.Contains(lowerASCII(script), "lakelift$") {
		return nil, errors.New("a script cannot hold the text lakelift$, which starts the engine's own names")
	}
	var list []sqltoken.Token
	dots := 0 // in the current name
	for t := range sqltoken.All(script) {
		if list = append(list, t); len(list) > maxTokens {
			return nil, fmt.Errorf("the script has more than %d words and signs; put long lists of values in a table", maxTokens)
		}
		if t.Is(".") {
			dots++
		} else if len(list) < 2 || !list[len(list)-2].Is(".") {
			dots = 0
		}
		if dots >= maxNameParts {
			return nil, fmt.Errorf("the script has a name of more than %d parts", maxNameParts)
		}
	}
	return list, nil
}

func plainBlank(r rune) rune {
	if r != '\n' && r != '\r' && sqltoken.IsBlank(r) {
		return ' '
	}
	return r
}

// startsVariable tells the colon of :name from those of casts, slices, struct
// literals and prefix aliases, all of which touch what comes before them.
func startsVariable(list []sqltoken.Token, i int) bool {
	if !list[i].Is(":") || i+1 == len(list) {
		return false
	}
	next := list[i+1]
	if next.Kind != sqltoken.Word || next.Start != list[i].End() {
		return false
	}
	if i == 0 || list[i-1].End() != list[i].Start {
		return true
	}
	return list[i-1].Kind == sqltoken.Sign && !strings.ContainsAny(list[i-1].Text, ":)]}")
}

// pivotStandIn is given to a PIVOT that takes its columns from the data. DuckDB
// shows the syntax tree of no such statement, but does once it has a list.
const pivotStandIn = " IN ('lakelift$pivot')"

// pivotClause follows one level of brackets through a PIVOT … ON a, b IN (…) statement.
type pivotClause struct {
	open   bool // after PIVOT
	on     bool // in its list of columns
	listed bool // the current column has an IN
	joins  int  // joins in its source that have yet to see their ON
}

// step takes the next token of the level, and reports whether it ends a column with no IN.
func (p *pivotClause) step(t sqltoken.Token) bool {
	word := lowerASCII(t.Text)
	switch {
	case word == "pivot" || word == "pivot_wider":
		*p = pivotClause{open: true}
	case !p.open:
	case !p.on:
		p.stepInSource(word)
	case word == "in":
		p.listed = true
	case slices.Contains([]string{",", ")", ";", "using", "group", "order", "limit", "offset", "union", "except", "intersect"}, word):
		bare := !p.listed
		*p = pivotClause{open: word == ",", on: word == ","}
		return bare
	}
	return false
}

func (p *pivotClause) stepInSource(word string) {
	switch word {
	case "join":
		p.joins++
	case "cross", "natural", "positional", "using":
		p.joins--
	case "on":
		p.on = p.joins == 0
		p.joins--
	case "select", "from", "where", "group": // it was the PIVOT (…) of a FROM clause
		p.open = false
	}
}

// listPivots adds [pivotStandIn] wherever a PIVOT lacks a list of values.
func listPivots(sql string) string {
	var edits []edit
	levels, previousEnd := []pivotClause{{}}, 0
	for t := range sqltoken.All(sql + "\n)") {
		if levels[len(levels)-1].step(t) {
			edits = append(edits, edit{previousEnd, previousEnd, pivotStandIn})
		}
		switch {
		case t.Is("(") || t.Is("[") || t.Is("{"):
			levels = append(levels, pivotClause{})
		case (t.Is(")") || t.Is("]") || t.Is("}")) && len(levels) > 1:
			levels = levels[:len(levels)-1]
		}
		previousEnd = min(t.End(), len(sql))
	}
	return applyEdits(sql, edits)
}

// reservedSchema reports whether DuckDB keeps a name for a database or schema of its own.
func reservedSchema(name string) bool {
	return slices.Contains([]string{"", "temp", "system", "memory", "pg_catalog", "information_schema"}, lowerASCII(name))
}

// schemaName returns what a schema is called inside DuckDB.
func schemaName(name string) string {
	if reservedSchema(name) {
		return "lakelift$" + name
	}
	return name
}

// renameSchemas applies [schemaName] wherever sql names one of the objects.
func renameSchemas(sql string, objects []connector.ObjectName) string {
	var edits []edit
	list := sqltoken.Split(sql)
	for i := 0; i+2 < len(list); i++ {
		name := connector.ObjectName{Schema: list[i].Value(), Object: list[i+2].Value()}
		if list[i+1].Is(".") && reservedSchema(name.Schema) &&
			slices.ContainsFunc(objects, func(o connector.ObjectName) bool { return keyOf(o) == keyOf(name) }) {
			edits = append(edits, edit{list[i].Start, list[i].End(), sqltoken.QuoteName(schemaName(name.Schema))})
		}
	}
	return applyEdits(sql, edits)
}
