package oracle

import (
	"regexp"
	"strings"
)

var (
	leadingComments = regexp.MustCompile(`^(?s:\s|--[^\n]*|/\*.*?\*/)*`)
	// A script ends a statement with a semicolon or a line of one slash. No
	// quote may follow, so that neither is taken from inside a string.
	terminator = regexp.MustCompile(`(?:;|\n\s*/)(?:[\s;/]|--[^\n'"]*|/\*[^'"*]*\*/)*$`)
	call       = regexp.MustCompile(`(?i)^(?:CALL|EXEC|EXECUTE)\s+`)
	immediate  = regexp.MustCompile(`(?i)^EXECUTE\s+IMMEDIATE\b`)
	plsql      = regexp.MustCompile(`(?i)^(?:BEGIN|DECLARE|CREATE\s+(?:OR\s+REPLACE\s+)?(?:(?:NON)?EDITIONABLE\s+)?(?:PROCEDURE|FUNCTION|PACKAGE|TRIGGER|TYPE))\b`)
)

// uncomment drops the comments before a statement. go-ora tells what to commit
// and what to fetch by the first word, which it misses after a comment that
// holds an apostrophe.
func uncomment(statement string) string { return leadingComments.ReplaceAllString(statement, "") }

// tidy takes a statement as people write it in a script. PL/SQL must end in a
// semicolon and SQL must not. go-ora commits a block but not a CALL, so calls
// become blocks.
func tidy(statement string) string {
	statement = strings.TrimSpace(terminator.ReplaceAllString(uncomment(statement), ""))
	switch {
	case plsql.MatchString(statement):
		return statement + ";"
	case strings.HasPrefix(statement, "<<"), immediate.MatchString(statement):
		return "BEGIN " + statement + ";\nEND;"
	case call.MatchString(statement):
		return "BEGIN " + call.ReplaceAllString(statement, "") + ";\nEND;"
	}
	return statement
}

// fetchable returns a query in a form that go-ora knows for one. For any other
// it reports no rows, and no error.
func fetchable(query string) string {
	if query = uncomment(query); strings.HasPrefix(query, "(") {
		return "SELECT * FROM (" + query + ")"
	}
	return query
}
