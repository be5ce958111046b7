package sqldb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
)

// relation is what a dataset selects from: a table, or a query.
type relation struct {
	dialect    Dialect
	parameters parameters

	name  TableName // empty for a query
	query template
	where template

	// describe sets these.
	table   Table
	columns []Column

	// asOf is the snapshot's, once there is one.
	asOf string
}

func (r *relation) isTable() bool { return r.name.Name != "" }

func (r *relation) isFiltered() bool { return len(r.where.text) > 0 }

func (r *relation) uses(parameter string) bool {
	return r.query.uses(parameter) || r.where.uses(parameter)
}

func (r *relation) describe(ctx context.Context, c *conn) (err error) {
	r.table, r.asOf = Table{Name: r.name}, ""
	if cataloger, ok := r.dialect.(Cataloger); ok && r.isTable() {
		if r.table, err = cataloger.Table(ctx, c.Conn, r.name); err != nil {
			return err
		}
	}
	if r.columns, err = r.dialect.Columns(ctx, c.Conn, r.selectList("*", never)); err != nil {
		return err
	}
	if len(r.columns) == 0 {
		return errors.New("it has no columns")
	}
	seen := map[string]bool{}
	for i, column := range r.columns {
		folded := strings.ToLower(column.Name)
		if seen[folded] {
			return fmt.Errorf("two columns are named %q, letter case aside; read it with a query that renames one", column.Name)
		}
		seen[folded] = true
		r.columns[i].NotNull = column.NotNull || slices.Contains(r.table.Key, column.Name)
	}
	if _, err := findColumns(r.columns, r.table.Key, "key"); err != nil {
		r.table.Key = nil // a hidden column
	}
	return nil
}

// ref qualifies a column, so that ORDER BY cannot take it for the converted
// value in the select list.
func (r *relation) ref(c Column) string {
	if r.isTable() {
		return r.dialect.Quote(r.table.Name.Name) + "." + r.dialect.Quote(c.Name)
	}
	return "q." + r.dialect.Quote(c.Name)
}

// selectColumns returns the statement that reads columns of the rows that meet filter.
func (r *relation) selectColumns(columns []Column, filter condition) Statement {
	converted := slices.ContainsFunc(columns, func(c Column) bool { return c.Select != nil })
	if !r.isTable() && filter == nil && !converted && !r.isFiltered() && r.asOf == "" &&
		slices.Equal(columnNames(columns), columnNames(r.columns)) {
		b := binder{dialect: r.dialect, parameters: r.parameters}
		return b.statement(b.expand(r.query)) // as written, which keeps its order
	}
	ordered := *r
	if syntax := r.dialect.Syntax(); syntax.endsInOrder(strings.Join(r.query.text, "?")) {
		ordered.query.text = slices.Clone(r.query.text)
		ordered.query.text[len(r.query.text)-1] += syntax.KeepOrder
	}
	return ordered.selectList(r.list(columns), filter)
}

func (r *relation) list(columns []Column) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		if list[i] = r.ref(c); c.Select != nil {
			list[i] = c.Select(list[i])
		}
	}
	return strings.Join(list, ", ")
}

func (r *relation) selectList(list string, filter condition) Statement {
	b := binder{dialect: r.dialect, parameters: r.parameters}
	sql := "SELECT " + list + " FROM "
	if r.isTable() {
		sql += strings.TrimSpace(r.table.Name.Quote(r.dialect) + " " + r.asOf)
	} else {
		sql += strings.TrimSpace("("+b.expand(r.query)+") "+r.asOf) + " q"
	}
	if r.isFiltered() {
		filter = allOf(func(b *binder, _ func(Column) string) string { return "(" + b.expand(r.where) + ")" }, filter)
	}
	if filter != nil {
		sql += " WHERE " + filter(&b, r.ref)
	}
	return b.statement(sql)
}

func (r *relation) count(ctx context.Context, c *conn, filter condition) (n int64, err error) {
	query := r.selectList("COUNT(*)", filter)
	err = c.QueryRowContext(ctx, query.SQL, query.Args...).Scan(&n)
	return n, err
}

// errOddValue says that a value cannot be sent back to the server.
var errOddValue = errors.New("a date is outside the years 1 to 9999")

// nth returns the columns of the row that follows skip rows in their order, or
// nil. A row that could not serve as a bound gives errOddValue.
func (r *relation) nth(ctx context.Context, c *conn, columns []Column, filter condition, direction string, skip int64) ([]value, error) {
	order := make([]string, len(columns))
	for i, column := range columns {
		order[i] = r.ref(column) + " " + direction
	}
	query := r.selectList(r.list(columns), filter)
	query.SQL = r.dialect.Nth(query.SQL+" ORDER BY "+strings.Join(order, ", "), skip)
	var found []value
	err := c.values(ctx, query, columns, func(row []value) { found = slices.Clone(row) })
	if errors.As(err, new(valueError)) || slices.ContainsFunc(found, func(v value) bool { return v.Null }) {
		return nil, errOddValue
	}
	return found, err
}

// values calls each for the rows of query, in the columns' own types.
func (c *conn) values(ctx context.Context, query Statement, columns []Column, each func(row []value)) error {
	l, err := newLayout(columns, typing{}, nil)
	if err != nil {
		return err
	}
	row := make([]value, len(columns))
	rows := newRows(l, func(rec arrow.Record) error {
		for n := range int(rec.NumRows()) {
			for i, column := range columns {
				var ok bool
				if row[i], ok = valueAt(rec.Column(i), n, column.Type); !ok {
					return valueError{fmt.Errorf("column %q: %w", column.Name, errOddValue)}
				}
			}
			each(row)
		}
		return nil
	})
	rows.drain = true
	return c.scan(ctx, query, rows)
}
