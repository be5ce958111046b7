package sqldb

import (
	"fmt"
	"regexp"
	"strings"
)

// TableName names a table or view. Neither part is quoted.
type TableName struct {
	// Schema is empty for the connection's default.
	Schema string
	Name   string
}

// Quote returns the name as SQL.
func (n TableName) Quote(d Dialect) string {
	if n.Schema == "" {
		return d.Quote(n.Name)
	}
	return d.Quote(n.Schema) + "." + d.Quote(n.Name)
}

// String returns the name as a plan writes it.
func (n TableName) String() string {
	if n.Schema == "" {
		return spellPart(n.Name)
	}
	return spellPart(n.Schema) + "." + spellPart(n.Name)
}

func spellPart(part string) string {
	if strings.ContainsAny(part, ".\"`") {
		return Standard{}.Quote(part)
	}
	return part
}

const partPattern = "(\"(?:[^\"]|\"\")+\"|`(?:[^`]|``)+`|[^.\"`][^.]*)"

var tableNamePattern = regexp.MustCompile(`^(?:` + partPattern + `\.)?` + partPattern + `$`)

func parseTableName(text string) (TableName, error) {
	m := tableNamePattern.FindStringSubmatch(text)
	if m == nil {
		return TableName{}, fmt.Errorf("table %q is neither name nor schema.name; put a part that holds a dot in double quotes", text)
	}
	return TableName{Schema: unquotePart(m[1]), Name: unquotePart(m[2])}, nil
}

func unquotePart(part string) string {
	if part == "" || part[0] != '"' && part[0] != '`' {
		return part
	}
	quote := part[:1]
	return strings.ReplaceAll(part[1:len(part)-1], quote+quote, quote)
}
