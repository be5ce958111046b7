package loader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/sqltoken"
)

// checkRowExpression refuses a check or a generated column that looks beyond its
// row. It would see only the rows of one load, and so give other answers in an
// incremental load than in a full one.
func (l *load) checkRowExpression(ctx context.Context, expression string) error {
	const advice = "but it can use only the columns of its own row; compute this in an MV"
	tokens := sqltoken.Split(expression)
	for i, token := range tokens {
		if token.Is("over") && i > 0 && tokens[i-1].Is(")") {
			return errors.New("it has a window function, " + advice)
		}
	}
	if !hasSubquery(expression) {
		return nil
	}
	needs, err := l.inspectExpression(ctx, expression)
	if err == nil && len(needs.Objects) > 0 {
		err = fmt.Errorf("it reads %s, %s", needs.Objects[0], advice)
	}
	return err
}

// checkConditions is checkRowExpression for all of the object's checks.
func (l *load) checkConditions(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := l.checkRowExpression(ctx, l.object.table.Checks.Rows[name]); err != nil {
			return fmt.Errorf("check %q: %w", name, err)
		}
	}
	return nil
}

// hasSubquery errs on the side of yes.
func hasSubquery(expression string) bool {
	return slices.ContainsFunc(sqltoken.Split(expression), func(t sqltoken.Token) bool { return t.Is("select", "from", "values") })
}

func (l *load) inspectExpression(ctx context.Context, expression string) (connector.Needs, error) {
	return l.engine().Inspect(ctx, connector.Query{SQL: "SELECT " + enclose(expression), Schema: l.object.schema})
}

// volatileGenerated names the generated columns of o that depend on the clock or
// on chance, so that a new value is no change to the row.
func (l *load) volatileGenerated(ctx context.Context, o *object) (names []string, err error) {
	for _, column := range generatedColumns(o.table) {
		needs, err := l.inspectExpression(ctx, column.Generated)
		if err != nil {
			return nil, err
		}
		usesOne := slices.ContainsFunc(sqltoken.Split(column.Generated), func(t sqltoken.Token) bool {
			return t.IsName() && slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, t.Value()) })
		})
		if needs.Volatile || usesOne {
			names = append(names, column.Name)
		}
	}
	return names, nil
}
