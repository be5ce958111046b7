package loader

import (
	"strings"

	"github.com/lakelift/lakelift/schema"
)

// object is anything in a plan that has a name in the lake.
type object struct {
	schema string
	name   string // schema.object

	// table says how its rows are kept.
	table schema.Table
}

func objectsOf(schemas []schema.Schema) (all []*object) {
	for _, s := range schemas {
		for _, t := range s.Tables {
			all = append(all, &object{schema: s.Name, name: s.Name + "." + t.Name, table: t})
		}
	}
	return all
}

func (o *object) is(name string) bool { return strings.EqualFold(o.name, name) }

// in reports whether name is the object's, or its schema's.
func (o *object) in(name string) bool { return o.is(name) || strings.EqualFold(o.schema, name) }
