package sqldb

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lakelift/lakelift/schema"
)

// These patterns are for masked SQL, and know only the plain cases.
const (
	userVariable   = `(?:^|[\s(,=<>+*/-])@\w`
	temporaryTable = `CREATE\s+(?:OR\s+REPLACE\s+)?(?:LOCAL\s+|PRIVATE\s+)?TEMP(?:ORARY)?\b`
	sessionCommand = `\s*(?:(?:SET|USE|PREPARE|ALTER\s+SESSION)\b|` + temporaryTable +
		`|SELECT\b[^;]*(?:\bINTO\s+(?:@|TEMP(?:ORARY)?\s+\w)|\bset_config\s*\(|@\w+\s*:=))`
)

var (
	sessionStatement = regexp.MustCompile(`(?i)(?:^|;)` + sessionCommand + `|` + userVariable)
	setupStatement   = regexp.MustCompile(`(?i)^` + sessionCommand + `[^;]*[;\s]*$`)
	serverStatement  = regexp.MustCompile(`(?i)^\s*SET\s+(?:GLOBAL|PERSIST|PERSIST_ONLY|STATEMENT|PASSWORD)\b`)
	temporaryName    = regexp.MustCompile(`(?i)^\s*` + temporaryTable + `\s+TABLE\s+(?:IF\s+NOT\s+EXISTS\s+)?(\w+)`)
	writtenName      = regexp.MustCompile(`(?i)^\s*(?:INSERT\s+INTO|UPDATE|DELETE\s+FROM)\s+(\w+)\s*(?:\(|(?:SELECT|VALUES|SET|WHERE|WITH)\b)[^;]*[;\s]*$`)
	sessionRead      = regexp.MustCompile(`(?i)\b(?:current_setting|sys_context)\s*\(|` + userVariable)
	subquery         = regexp.MustCompile(`(?i)\b(?:SELECT|TABLE)\b`)
)

// sessionScoped finds the first statement, counted from 1, whose effect
// plainly ends with its connection.
func (s Syntax) sessionScoped(statements []string) (int, bool) {
	for i, statement := range statements {
		if code := s.mask(statement); sessionStatement.MatchString(code) && !serverStatement.MatchString(code) {
			return i + 1, true
		}
	}
	return 0, false
}

// sessionSetup returns the statements that plainly change nothing but their
// connection: its settings, and the temporary tables that they create.
func (s Syntax) sessionSetup(statements []string) (setup []string) {
	var temporary []string
	for _, statement := range statements {
		code := strings.ToLower(s.mask(statement))
		if m := temporaryName.FindStringSubmatch(code); m != nil {
			temporary = append(temporary, m[1])
		}
		written := writtenName.FindStringSubmatch(code)
		if setupStatement.MatchString(code) && !serverStatement.MatchString(code) || written != nil && slices.Contains(temporary, written[1]) {
			setup = append(setup, statement)
		}
	}
	return setup
}

// needsItsSession reports whether a dataset's rows may depend on what its
// Pre-SQL left in the connection.
func (s Syntax) needsItsSession(d schema.Dataset) bool {
	_, scoped := s.sessionScoped(d.PreSQL)
	return scoped || s.SessionTables || slices.ContainsFunc([]string{d.Where, d.Query, d.UpdateQuery}, func(sql string) bool {
		return sessionRead.MatchString(s.mask(sql))
	})
}

func (s Syntax) hasSubquery(sql string) bool { return subquery.MatchString(s.mask(sql)) }
