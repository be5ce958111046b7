package schema

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// AnalyzerTable stores the answer to an [Analysis], and is loaded after the
// objects that it reads.
type AnalyzerTable struct {
	Name     string   `yaml:"-"`
	Analysis Analysis `yaml:",inline"`

	// The rest mean what they do in a [Table].

	Key                  []string          `yaml:"key"`
	Checks               Checks            `yaml:",inline"`
	Formulas             []Formula         `yaml:"formulas"`
	Joins                []Join            `yaml:"joins"`
	LoadFilter           string            `yaml:"load_filter"`
	PerformanceOptimized Switch            `yaml:"performance_optimized"`
	SecurityFilter       SecurityFilter    `yaml:"security_filter"`
	OnFailure            OnFailure         `yaml:"on_failure"`
	Comment              string            `yaml:"comment"`
	Tags                 map[string]string `yaml:"tags"`
}

// Table returns the fields that say how its rows are kept and served.
func (t AnalyzerTable) Table() Table {
	return Table{
		Name: t.Name, Key: t.Key, Checks: t.Checks, Formulas: t.Formulas, Joins: t.Joins, LoadFilter: t.LoadFilter,
		PerformanceOptimized: t.PerformanceOptimized, SecurityFilter: t.SecurityFilter,
		OnFailure: t.OnFailure, Comment: t.Comment, Tags: t.Tags,
	}
}

func (t AnalyzerTable) problems() []string {
	return append(t.Analysis.problems(), t.Table().storageProblems()...)
}

// Analysis is an Analyzer query: measures, grouped by dimensions. It names
// columns as object.column or schema.object.column, and the declared joins
// connect them. The answer has a row for each combination of dimensions that
// occurs, in their order, with NULL first.
type Analysis struct {
	Dimensions []Dimension `yaml:"dimensions" json:"dimensions,omitempty"`
	Measures   []Measure   `yaml:"measures" json:"measures,omitempty"`

	// Filters must all hold for a row to count.
	Filters []Filter `yaml:"filters" json:"filters,omitempty"`

	// From names the object whose rows are walked. By default each measure starts
	// from its own object, or else from the nearest child that is joined to it
	// and to all the dimensions and filters.
	From string `yaml:"from" json:"from,omitempty"`
}

// Dimension is a column to group by.
type Dimension struct {
	// Name is that of the answer's column. By default it is the column's own.
	Name   string `yaml:"-" json:"name,omitempty"`
	Column string `yaml:"column" json:"column"`
}

// ColumnName returns the name of its column in the answer.
func (d Dimension) ColumnName() string { return cmp.Or(d.Name, lastPart(d.Column)) }

// Measure is an aggregate of a column. Each row of the column's object counts
// once in a group, however many of its children are in that group.
type Measure struct {
	// Name is that of the answer's column. By default it is like sum_amount.
	Name string `yaml:"-" json:"name,omitempty"`

	// Column may be object.* for [Count], which then counts rows.
	Column string `yaml:"column" json:"column"`

	// Aggregate is [Sum] by default.
	Aggregate Aggregate `yaml:"aggregate" json:"aggregate,omitempty"`
}

// ColumnName returns the name of its column in the answer.
func (m Measure) ColumnName() string {
	return cmp.Or(m.Name, strings.TrimSuffix(string(cmp.Or(m.Aggregate, Sum))+"_"+lastPart(m.Column), "_*"))
}

func lastPart(column string) string { return column[strings.LastIndexByte(column, '.')+1:] }

// Aggregate is how a [Measure] combines values. All of them skip NULL.
type Aggregate string

// The aggregates.
const (
	Sum           Aggregate = "sum"
	Average       Aggregate = "average"
	Min           Aggregate = "min"
	Max           Aggregate = "max"
	Count         Aggregate = "count"
	CountDistinct Aggregate = "count_distinct"
)

// Filter compares a column with values. As in SQL, NULL passes only [IsNull].
type Filter struct {
	Column string `yaml:"column" json:"column"`

	// Operator is [In] by default.
	Operator Operator `yaml:"operator" json:"operator,omitempty"`

	// Values are read in the column's type: "12.50", "true", "2024-05-17".
	Values []string `yaml:"values" json:"values,omitempty"`
}

// Operator is how a [Filter] compares.
type Operator string

// The operators. Between includes both its ends.
const (
	In        Operator = "in"
	NotIn     Operator = "not_in"
	Less      Operator = "less"
	AtMost    Operator = "at_most"
	Greater   Operator = "greater"
	AtLeast   Operator = "at_least"
	Between   Operator = "between"
	IsNull    Operator = "is_null"
	IsNotNull Operator = "is_not_null"
)

// Validate reports what is wrong with the analysis, short of its names.
func (a Analysis) Validate() error {
	if problems := a.problems(); len(problems) > 0 {
		return errors.New(strings.Join(problems, "; "))
	}
	return nil
}

func (a Analysis) problems() []string {
	var f findings
	f.when(len(a.Dimensions)+len(a.Measures) == 0, "it needs dimensions or measures")
	var names []string
	for _, d := range a.Dimensions {
		names = append(names, d.ColumnName())
		f.qualified("dimension", d.Column)
	}
	for _, m := range a.Measures {
		names = append(names, m.ColumnName())
		f.qualified("measure", m.Column)
		f.when(!slices.Contains([]Aggregate{"", Sum, Average, Min, Max, Count, CountDistinct}, m.Aggregate),
			"measure %q: aggregate %q is not sum, average, min, max, count or count_distinct", m.ColumnName(), m.Aggregate)
		f.when(lastPart(m.Column) == "*" && m.Aggregate != Count, "measure %q: only count takes %s", m.ColumnName(), m.Column)
	}
	f.distinct("the list of dimensions and measures", names)
	for _, filter := range a.Filters {
		f.qualified("filter", filter.Column)
		f = append(f, filter.problems()...)
	}
	return f
}

func (f *findings) qualified(what, column string) {
	f.when(!strings.Contains(column, "."), "the column %q of a %s must be written as object.column", column, what)
}

func (filter Filter) problems() []string {
	var f findings
	takes := func(right bool, values string) {
		f.when(!right, "the filter on %s: %s takes %s", filter.Column, cmp.Or(filter.Operator, In), values)
	}
	switch n := len(filter.Values); filter.Operator {
	case "", In, NotIn:
		takes(n > 0, "one value or more")
	case Less, AtMost, Greater, AtLeast:
		takes(n == 1, "one value")
	case Between:
		takes(n == 2, "two values")
	case IsNull, IsNotNull:
		takes(n == 0, "no values")
	default:
		f.when(true, "the filter on %s: operator %q is not in, not_in, less, at_most, greater, at_least, between, is_null or is_not_null",
			filter.Column, filter.Operator)
	}
	return f
}
