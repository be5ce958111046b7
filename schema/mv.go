package schema

// MV is a materialized view: an object computed from other objects.
type MV struct {
	Name string `yaml:"-"`

	// SQL computes all the rows. It names its inputs as schema.object.
	SQL string `yaml:"sql"`
}

func (mv MV) problems() []string {
	var f findings
	f.when(mv.SQL == "", "sql is missing")
	return f
}
