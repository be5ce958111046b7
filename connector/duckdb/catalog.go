//go:build cgo

package duckdb

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/sqltoken"
)

// catalog declares the inputs that a query reads, and no others. At first each
// is an empty table, which is enough to compile and trace a script. For a run,
// fill then swaps the tables for views of the files.
type catalog struct {
	db     *database
	inputs map[connector.ObjectName]*connector.Input // by keyOf; nil where two share a name

	relations []*relation // each after those that it reads
	declared  map[connector.ObjectName]*relation
	open      map[*connector.Input]bool // views being compiled
}

// relation is an input under one name in DuckDB. Spellings that DuckDB tells
// apart, such as É and é, are relations of their own.
type relation struct {
	name  connector.ObjectName // as a script spells it
	input *connector.Input
	view  *statement // nil for files
}

func (r *relation) sql() string { return quoteObject(r.name.Schema, r.name.Object) }

func quoteObject(schema, object string) string {
	return sqltoken.QuoteName(schemaName(schema)) + "." + sqltoken.QuoteName(object)
}

// keyOf is the same for names that differ only in case.
func keyOf(name connector.ObjectName) connector.ObjectName {
	return connector.ObjectName{Schema: strings.ToLower(name.Schema), Object: strings.ToLower(name.Object)}
}

// relationKey is the same for names that DuckDB takes for one.
func relationKey(schema, object string) connector.ObjectName {
	return connector.ObjectName{Schema: lowerASCII(schemaName(schema)), Object: lowerASCII(object)}
}

func newCatalog(db *database, inputs []connector.Input) *catalog {
	c := &catalog{
		db:       db,
		inputs:   make(map[connector.ObjectName]*connector.Input, len(inputs)),
		declared: make(map[connector.ObjectName]*relation),
		open:     make(map[*connector.Input]bool),
	}
	for i := range inputs {
		key := keyOf(inputs[i].Name)
		if _, twice := c.inputs[key]; twice {
			c.inputs[key] = nil
		} else {
			c.inputs[key] = &inputs[i]
		}
	}
	return c
}

// compileQuery compiles the query's own script, which sees no hidden input.
func (c *catalog) compileQuery(ctx context.Context, q connector.Query) (*statement, error) {
	stmt, err := c.compile(ctx, q.SQL, q.Schema, q.Variables, false)
	if err != nil {
		return nil, err
	}
	// Should DuckDB not see a CTE where the script's check did, it would look
	// for a table, a system view or a file of that name. It finds a dead end.
	for _, cte := range stmt.script.ctes {
		if r := c.declared[relationKey(q.Schema, cte)]; r != nil && r.input.Hidden {
			return nil, fmt.Errorf("the name %q is taken; give the CTE another", cte)
		}
		deadEnd := "SELECT error(" + sqltoken.QuoteText("the CTE "+cte+" cannot be used in this place") + ")"
		if err := c.db.exec(ctx, "CREATE VIEW IF NOT EXISTS "+quoteObject(q.Schema, cte)+" AS "+deadEnd); err != nil {
			return nil, err
		}
	}
	return stmt, nil
}

// compile parses a script, declares what it reads and binds its variables. It
// leaves the script's schema as the current one.
func (c *catalog) compile(
	ctx context.Context, source, schema string, values map[string]connector.Value, seesHidden bool,
) (*statement, error) {
	s, err := parseScript(ctx, c.db, source, schema)
	if err != nil {
		return nil, err
	}
	for _, name := range s.objects() {
		input, ok := c.inputs[keyOf(name)]
		switch {
		case ok && input == nil:
			return nil, fmt.Errorf("two inputs are named %s", name)
		case !ok || input.Hidden && !seesHidden:
			return nil, fmt.Errorf("there is no object %s", name)
		}
		if err := c.declare(ctx, name, input); err != nil {
			return nil, fmt.Errorf("%s: %w", input.Name, err)
		}
	}
	if err := s.avoidReservedSchemas(ctx, c.db); err != nil {
		return nil, err
	}
	current := "memory." + sqltoken.QuoteName(schemaName(schema))
	if err := c.db.exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+current+"; USE "+current); err != nil {
		return nil, err
	}
	return bind(ctx, c.db, s, values)
}

// declare creates the empty table that stands for an input.
func (c *catalog) declare(ctx context.Context, name connector.ObjectName, input *connector.Input) error {
	key := relationKey(name.Schema, name.Object)
	if c.declared[key] != nil {
		return nil
	}
	r := &relation{name: name, input: input}
	create := c.declareFiles
	if input.View != "" {
		create = c.declareView
	}
	if err := create(ctx, r); err != nil {
		return err
	}
	c.declared[key] = r
	c.relations = append(c.relations, r)
	return nil
}

func (c *catalog) declareFiles(ctx context.Context, r *relation) error {
	columns, err := columnsOf(r.input)
	if err != nil {
		return err
	}
	definitions := make([]string, len(columns))
	for i, column := range columns {
		definitions[i] = sqltoken.QuoteName(column.name) + " " + column.sqlType
	}
	return c.db.exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+sqltoken.QuoteName(schemaName(r.name.Schema))+
		"; CREATE TABLE "+r.sql()+" ("+strings.Join(definitions, ", ")+")")
}

func (c *catalog) declareView(ctx context.Context, r *relation) (err error) {
	if c.open[r.input] {
		return fmt.Errorf("the view %s reads itself", r.input.Name)
	}
	c.open[r.input] = true
	defer delete(c.open, r.input)
	if r.view, err = c.compile(ctx, r.input.View, r.name.Schema, r.input.ViewVariables, true); err != nil {
		return err
	}
	if r.view.script.pivotsOnData {
		return errors.New("a view's PIVOT needs an IN list")
	}
	err = c.db.exec(ctx, "CREATE TABLE "+r.sql()+" AS FROM ("+r.view.sql+"\n) LIMIT 0")
	return r.view.script.explain(ctx, err)
}

// fill puts rows behind every relation, and returns the paths that they read.
func (c *catalog) fill(ctx context.Context) ([]string, error) {
	var paths []string
	for _, r := range c.relations {
		s, err := c.scanOf(ctx, r)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.input.Name, err)
		}
		kind := "VIEW"
		if s.filtered {
			// DuckDB evaluates nothing that can fail before the filters of a secure
			// view, so no error is caused by, or shows, a row that is left out.
			kind = "SECURE VIEW"
		}
		if err := c.db.exec(ctx, "DROP TABLE "+r.sql()+"; CREATE "+kind+" "+r.sql()+" AS "+s.sql); err != nil {
			return nil, fmt.Errorf("%s: %w", r.input.Name, new(script).explain(ctx, err))
		}
		paths = append(paths, s.paths...)
	}
	return paths, nil
}

func (c *catalog) scanOf(ctx context.Context, r *relation) (*scan, error) {
	if r.view != nil {
		return &scan{sql: r.view.sql, filtered: true}, nil
	}
	return newScan(ctx, c.db, r.input)
}
