package schema

import "strings"

// SQLTable is an object that is computed after a job's tables and MVs, always in
// full.
type SQLTable struct {
	Name string `yaml:"-"`

	// SQL computes the rows, as an [MV]'s does.
	SQL string `yaml:"sql"`

	// The rest mean what they do in a [Table].

	Key                  []string          `yaml:"key"`
	Columns              []Column          `yaml:"columns"`
	Checks               Checks            `yaml:",inline"`
	Formulas             []Formula         `yaml:"formulas"`
	Joins                []Join            `yaml:"joins"`
	LoadFilter           string            `yaml:"load_filter"`
	PerformanceOptimized Switch            `yaml:"performance_optimized"`
	SecurityFilter       SecurityFilter    `yaml:"security_filter"`
	OnFailure            OnFailure         `yaml:"on_failure"`
	Engine               string            `yaml:"engine"`
	Comment              string            `yaml:"comment"`
	Tags                 map[string]string `yaml:"tags"`
}

// MV returns the SQL table as the view that it is, apart from when it is computed.
func (t SQLTable) MV() MV {
	return MV{
		Name: t.Name, SQL: t.SQL, Key: t.Key, Columns: t.Columns, Checks: t.Checks,
		Formulas: t.Formulas, Joins: t.Joins, LoadFilter: t.LoadFilter, PerformanceOptimized: t.PerformanceOptimized,
		SecurityFilter: t.SecurityFilter, OnFailure: t.OnFailure, Engine: t.Engine, Comment: t.Comment, Tags: t.Tags,
	}
}

// Alias is another name for an object's rows. It stores nothing, and cannot be
// loaded.
type Alias struct {
	Name string `yaml:"-"`

	// Of names the object, as schema.object or within the alias's schema.
	Of string `yaml:"of"`

	// Key identifies its rows in joins and lookups. By default it is the object's.
	Key []string `yaml:"key"`

	// Joins are its own. It has the object's formulas, but none of its joins.
	Joins []Join `yaml:"joins"`

	// SecurityFilter holds in addition to the object's.
	SecurityFilter SecurityFilter `yaml:"security_filter"`
}

func (a Alias) problems() []string {
	f := findings(joinProblems(a.Joins))
	f.when(a.Of == "", "of is missing; name the object that it stands for")
	f.distinct("key", a.Key)
	return f
}

// RemoteTable is Parquet files or a Delta table outside the lake. Scripts read
// it where it is.
type RemoteTable struct {
	Name string `yaml:"-"`

	// Location is the path or URL of a Delta table or a folder of Parquet files,
	// or the path of one file.
	Location string `yaml:"location"`

	// Files is a glob below a folder of Parquet files. By default all are read.
	Files string `yaml:"files"`
}

func (r RemoteTable) problems() []string {
	var f findings
	f.when(r.Location == "", "location is missing")
	f.when(strings.HasPrefix(r.Files, "/"), "files is a glob below the location, so it cannot start with /")
	return f
}
