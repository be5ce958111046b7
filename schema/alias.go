package schema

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
