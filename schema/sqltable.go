package schema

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
