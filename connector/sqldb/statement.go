package sqldb

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakelift/lakelift/internal/fold"
	"github.com/lakelift/lakelift/schema"
)

// The parameters that a dataset's SQL has beside the plan's variables.
const (
	watermarkParameter = "watermark"
	lastLoadParameter  = "last_load"
)

// parameters are the values of :name.
type parameters map[string]value

func newParameters(variables map[string]string) parameters {
	p := parameters{}
	for name, text := range variables {
		p[name] = value{Type: schema.String, Text: text}
	}
	return p
}

// check fails if t, the SQL under key in the plan, uses an unknown name.
func (p parameters) check(key string, t template) error {
	for _, name := range t.names {
		if _, ok := fold.Lookup(p, name); ok {
			continue
		}
		if strings.EqualFold(name, watermarkParameter) {
			return fmt.Errorf("%s uses :watermark, which only a dataset with a cursor has", key)
		}
		return fmt.Errorf("%s uses :%s, which is not among the variables %v", key, name, slices.Sorted(maps.Keys(p)))
	}
	return nil
}

// statements binds the statements under key in the plan.
func (p parameters) statements(d Dialect, key string, texts []string) ([]Statement, error) {
	syntax := d.Syntax()
	statements := make([]Statement, len(texts))
	for i, text := range texts {
		if syntax.Trim != nil {
			text = syntax.Trim(text)
		}
		t := syntax.parse(text)
		if err := p.check(key, t); err != nil {
			return nil, err
		}
		b := binder{dialect: d, parameters: p}
		statements[i] = b.statement(b.expand(t))
	}
	return statements, nil
}

// binder collects a statement's arguments. Its SQL must be made from left to
// right, since some servers match arguments by position.
type binder struct {
	dialect    Dialect
	parameters parameters
	args       []any
}

func (b *binder) statement(sql string) Statement { return Statement{SQL: sql, Args: b.args} }

func (b *binder) bind(v value, as schema.Type) string {
	b.args = append(b.args, v.argument())
	return b.dialect.Parameter(len(b.args), as)
}

func (b *binder) expand(t template) string {
	var sql strings.Builder
	for i, text := range t.text {
		sql.WriteString(text)
		if i < len(t.names) {
			v, _ := fold.Lookup(b.parameters, t.names[i]) // check has passed
			sql.WriteString(b.bind(v, v.Type))
		}
	}
	return sql.String()
}

// condition writes a SQL condition on the columns that ref names. The nil
// condition is true.
type condition func(b *binder, ref func(Column) string) string

func compare(c Column, op string, v value) condition {
	return func(b *binder, ref func(Column) string) string {
		if c.Compare != nil {
			return "(" + c.Compare(ref(c), op, func(as schema.Type) string { return b.bind(v, as) }) + ")"
		}
		return ref(c) + " " + op + " " + b.bind(v, v.Type)
	}
}

func isNull(c Column) condition {
	return func(_ *binder, ref func(Column) string) string {
		if c.IsNull != nil {
			return "(" + c.IsNull(ref(c)) + ")"
		}
		return ref(c) + " IS NULL"
	}
}

func notNull(c Column) condition {
	return func(b *binder, ref func(Column) string) string { return "NOT (" + isNull(c)(b, ref) + ")" }
}

func never(*binder, func(Column) string) string { return "1 = 0" }

func allOf(conditions ...condition) condition {
	return join(" AND ", slices.DeleteFunc(slices.Clone(conditions), func(c condition) bool { return c == nil }))
}

func anyOf(conditions ...condition) condition {
	if len(conditions) == 0 {
		return never
	}
	if slices.ContainsFunc(conditions, func(c condition) bool { return c == nil }) {
		return nil
	}
	return join(" OR ", conditions)
}

func join(operator string, conditions []condition) condition {
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return conditions[0]
	}
	return func(b *binder, ref func(Column) string) string {
		parts := make([]string, len(conditions))
		for i, c := range conditions {
			parts[i] = c(b, ref)
		}
		return "(" + strings.Join(parts, operator) + ")"
	}
}
