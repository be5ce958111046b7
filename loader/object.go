package loader

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakelift/lakelift/schema"
)

// Kind is what sort of thing an object is.
type Kind string

// The kinds of object.
const (
	KindTable         Kind = "table"
	KindMV            Kind = "mv"
	KindSQLTable      Kind = "sql table"
	KindAnalyzerTable Kind = "analyzer table"
	KindHistory       Kind = "history"
	KindSnapshots     Kind = "snapshots"
	KindAlias         Kind = "alias"
	KindView          Kind = "view"
	KindRemoteTable   Kind = "remote table"
)

// object is anything in a plan that has a name.
type object struct {
	schema string
	name   string // schema.object
	kind   Kind

	// table says how its rows are kept. A derived object has one dataset, which
	// names no source.
	table schema.Table

	// One of these is set for an MV or a SQL table, an Analyzer table, a view
	// and a remote table.
	mv       schema.MV
	analysis schema.Analysis
	view     string
	remote   schema.RemoteTable

	// of names the object that an alias stands for, or whose past is kept.
	of string
}

func (o *object) is(name string) bool { return strings.EqualFold(o.name, name) }

// keepsPast reports whether the object is another's history or snapshots.
func (o *object) keepsPast() bool { return o.kind == KindHistory || o.kind == KindSnapshots }

// stored reports whether the object has rows of its own in the lake.
func (o *object) stored() bool {
	return o.kind != KindAlias && o.kind != KindView && o.kind != KindRemoteTable
}

// owner names the object with which this one is selected and committed.
func (o *object) owner() string {
	if o.keepsPast() {
		return o.of
	}
	return o.name
}

// mapped reports whether the post-load step has anything to build for it.
func (o *object) mapped() bool {
	return len(o.table.Formulas)+len(o.table.Joins) > 0 || o.table.LoadFilter != ""
}

// objects are all of a plan's, in its order.
type objects struct {
	all    []*object
	byName map[string]*object
}

func objectsOf(schemas []schema.Schema) objects {
	set := objects{byName: map[string]*object{}}
	for _, s := range schemas {
		for _, t := range s.Tables {
			set.addStored(&object{schema: s.Name, kind: KindTable, table: t})
		}
		for _, mv := range s.MVs {
			set.addStored(derivedObject(s.Name, KindMV, mv))
		}
		for _, t := range s.SQLTables {
			set.addStored(derivedObject(s.Name, KindSQLTable, t.MV()))
		}
		for _, t := range s.AnalyzerTables {
			table := t.Table()
			table.Datasets = []schema.Dataset{{}}
			set.addStored(&object{schema: s.Name, kind: KindAnalyzerTable, table: table, analysis: t.Analysis})
		}
		for _, v := range s.Views {
			set.add(&object{schema: s.Name, kind: KindView, table: schema.Table{Name: v.Name}, view: v.SQL})
		}
		for _, a := range s.Aliases {
			set.add(&object{schema: s.Name, kind: KindAlias, table: schema.Table{Name: a.Name, Key: a.Key, Joins: a.Joins}, of: qualify(s.Name, a.Of)})
		}
		for _, r := range s.RemoteTables {
			set.add(&object{schema: s.Name, kind: KindRemoteTable, table: schema.Table{Name: r.Name}, remote: r})
		}
	}
	return set
}

func derivedObject(schemaName string, kind Kind, mv schema.MV) *object {
	table := mv.Table()
	table.Datasets = []schema.Dataset{{Incremental: mv.IncrementalSQL != ""}}
	return &object{schema: schemaName, kind: kind, table: table, mv: mv}
}

func qualify(schemaName, name string) string {
	if strings.Contains(name, ".") {
		return name
	}
	return schemaName + "." + name
}

func (s *objects) add(o *object) {
	o.name = o.schema + "." + o.table.Name
	s.all, s.byName[strings.ToLower(o.name)] = append(s.all, o), o
}

func (s *objects) addStored(o *object) {
	s.add(o)
	past := func(kind Kind, suffix string) {
		s.add(&object{schema: o.schema, kind: kind, of: o.name, table: schema.Table{
			Name: o.table.Name + suffix, Datasets: []schema.Dataset{{Incremental: true}},
			Append: true, DisableFullLoad: true, Group: o.table.Group, OnFailure: o.table.OnFailure, DeletionVectors: o.table.DeletionVectors,
		}})
	}
	if o.table.History {
		past(KindHistory, schema.HistorySuffix)
	}
	if o.table.Snapshots != "" {
		past(KindSnapshots, schema.SnapshotsSuffix)
	}
}

// find returns the object of a name, or nil.
func (s objects) find(name string) *object { return s.byName[strings.ToLower(name)] }

// selects reports whether a job that is limited to the names includes o.
func (s objects) selects(names []string, o *object) bool {
	return len(names) == 0 || slices.ContainsFunc(names, func(name string) bool {
		named := s.find(name)
		return strings.EqualFold(o.schema, name) || named != nil && named.owner() == o.owner()
	})
}

// target follows aliases to the name that has the rows.
func (s objects) target(name string) (string, error) {
	for range len(s.all) + 1 {
		o := s.find(name)
		if o == nil {
			return name, nil
		}
		if o.kind != KindAlias {
			return o.name, nil
		}
		name = o.of
	}
	return "", fmt.Errorf("the alias %s leads back to itself", name)
}

// aliasesOf returns the aliases that a name leads through.
func (s objects) aliasesOf(name string) (aliases []string) {
	for o := s.find(name); o != nil && o.kind == KindAlias; o = s.find(o.of) {
		aliases = append(aliases, o.name)
	}
	return aliases
}
