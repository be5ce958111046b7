package schema

import "strings"

// View is a named query that stores nothing. Whoever reads it runs it, and the
// security filters of what it reads hold for them.
type View struct {
	Name string `yaml:"-"`

	// SQL is one query in the engine's dialect. It may use variables as :name.
	SQL string `yaml:"sql"`

	Comment string `yaml:"comment"`
}

func (v View) problems() []string {
	var f findings
	f.when(strings.TrimSpace(v.SQL) == "", "sql is missing")
	return f
}
