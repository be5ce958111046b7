// Package schema says what to load, as plain data.
//
// A [Schema] groups objects: a [Table] is extracted from one or more datasets,
// and an [MV] is computed from other objects. The zero value of every field is
// its default. [Validate] reports every problem of a set of schemas at once,
// without any I/O.
//
// The yaml tags give each field's key in a plan file.
package schema

// Schema is a named group of objects, and a folder of the lake.
type Schema struct {
	Name           string          `yaml:"-"`
	Tables         []Table         `yaml:"tables"`
	MVs            []MV            `yaml:"mvs"`
	SQLTables      []SQLTable      `yaml:"sql_tables"`
	AnalyzerTables []AnalyzerTable `yaml:"analyzer_tables"`
	Views          []View          `yaml:"views"`
	Aliases        []Alias         `yaml:"aliases"`
	RemoteTables   []RemoteTable   `yaml:"remote_tables"`
}
