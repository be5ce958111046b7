//go:build cgo

package duckdb

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/fold"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/schema"
)

// statement is a script with its variables bound.
type statement struct {
	script *script
	sql    string

	// spelling turns the expressions that read variables back into :name.
	spelling *strings.Replacer
}

// looseText is a mention of a text variable that spells a number or a moment.
type looseText struct {
	variable variable
	text     string
	sqlType  string // of what it spells
}

// bind gives each mention of a variable a session variable of its own, since
// one text may be a number in one place and text in another.
func bind(ctx context.Context, db *database, s *script, values map[string]connector.Value) (*statement, error) {
	var (
		edits    []edit
		spelling []string
		loose    []looseText
	)
	// The parser repeats some expressions, such as the operand of a CASE.
	for _, p := range slices.CompactFunc(slices.Clone(s.parameters), func(a, b parameter) bool { return a.start == b.start }) {
		if p.start < 0 || p.end > len(s.sql) || !strings.ContainsAny(s.sql[p.start:p.end], "$?") {
			return nil, fmt.Errorf("the variable :%s cannot be used in this place", p.name)
		}
		value, ok := fold.Lookup(values, p.name)
		if !ok {
			return nil, fmt.Errorf("the variable :%s has no value", p.name)
		}
		v := db.newVariable()
		expression, err := expressionFor(&value)
		if err != nil {
			return nil, fmt.Errorf("the variable :%s: %w", p.name, err)
		}
		if spelt := spelledType(value); spelt != "" && p.operand {
			expression = "$1::" + spelt
		} else if spelt != "" && !p.cast {
			loose = append(loose, looseText{v, value.Text, spelt})
		}
		if err := v.set(ctx, db, expression, argumentFor(value)); err != nil {
			return nil, fmt.Errorf("the variable :%s: %w", p.name, s.explain(ctx, err))
		}
		edits = append(edits, edit{p.start, p.end, v.sql()})
		spelling = append(spelling, strings.TrimSuffix(v.sql()[1:], ")"), ":"+p.name)
	}
	sql := applyEdits(s.sql, edits)
	if err := keepDigits(ctx, db, s, sql, loose); err != nil {
		return nil, err
	}
	sql = strings.ReplaceAll(sql, pivotStandIn, "")
	return &statement{script: s, sql: sql, spelling: strings.NewReplacer(spelling...)}, nil
}

func argumentFor(value connector.Value) any {
	if value.Null {
		return nil
	}
	return value.Text
}

// expressionFor returns the SQL that makes a value of its text, $1. The text is
// checked and respelt first, because DuckDB would round what does not fit.
func expressionFor(value *connector.Value) (string, error) {
	if value.Type == "" {
		return "$1", nil
	}
	dt, err := laketype.Of(value.Type)
	if err != nil {
		return "", err
	}
	return typedExpression(value, dt)
}

func typedExpression(value *connector.Value, dt arrow.DataType) (string, error) {
	switch {
	case dt.ID() == arrow.BINARY:
		if _, err := hex.DecodeString(value.Text); err != nil && !value.Null {
			return "", errors.New("a binary value must be in hexadecimal")
		}
		return "unhex($1::VARCHAR)", nil
	case !value.Null:
		column := batch.NewColumn(dt)
		if err := column.AppendText([]byte(value.Text)); err != nil {
			return "", err
		}
		value.Text = literal.Format(column.Array(), 0)
	}
	name, err := sqlType(dt)
	return "$1::" + name, err
}

var numberText = regexp.MustCompile(`^[+-]?(\d*)(?:\.(\d*))?([eE][+-]?\d+)?$`)

// spelledType returns the type of the number, date or timestamp that a value
// with no type spells, or "".
func spelledType(value connector.Value) string {
	if value.Type != "" || value.Null {
		return ""
	}
	text := strings.TrimSpace(value.Text)
	if m := numberText.FindStringSubmatch(text); m != nil && m[1]+m[2] != "" {
		return numberType(text, len(m[1]), len(m[2]), m[3] != "")
	}
	if _, err := literal.Date([]byte(text)); err == nil {
		return "DATE"
	}
	switch _, zoned, err := literal.Timestamp([]byte(text)); {
	case err != nil:
		return ""
	case zoned:
		return "TIMESTAMPTZ"
	default:
		return "TIMESTAMP"
	}
}

func numberType(text string, whole, fraction int, exponent bool) string {
	if _, err := strconv.ParseInt(text, 10, 32); err == nil {
		return "INTEGER"
	}
	if _, err := strconv.ParseInt(text, 10, 64); err == nil {
		return "BIGINT"
	}
	if exponent || whole+fraction > schema.MaxPrecision {
		return "DOUBLE"
	}
	return fmt.Sprintf("DECIMAL(%d,%d)", whole+fraction, fraction)
}

// keepDigits gives text its own type wherever DuckDB would round it to the type
// beside it, and so find 2 = '1.5' true. The plan shows those places as casts.
func keepDigits(ctx context.Context, db *database, s *script, sql string, loose []looseText) error {
	if len(loose) == 0 {
		return nil
	}
	tree, err := serialize(ctx, db, "json_serialize_plan", sql)
	if err != nil {
		return err
	}
	targets := castTargets(tree, sql)
	for _, l := range loose {
		exact := l.sqlType == "INTEGER" || l.sqlType == "BIGINT" || l.sqlType == "DATE"
		if tree.flag("error") && !exact {
			return s.errorAt(tree.text("error_message"), s.lineOf(tree.text("position")))
		}
		if slices.ContainsFunc(targets[l.variable], l.mayNotFit) {
			if err := l.variable.set(ctx, db, "$1::"+l.sqlType, l.text); err != nil {
				return s.explain(ctx, err)
			}
		}
	}
	return nil
}

var variableRead = regexp.MustCompile(`^\(*getvariable\('(lakelift\$\d+)'\)`)

// castTargets returns the types that a plan casts each variable to.
func castTargets(plan node, sql string) map[variable][]string {
	targets := make(map[variable][]string)
	plan.visit(func(n node) {
		operands := n.nodes("children")
		if n.text("type") != "OPERATOR_CAST" || len(operands) != 1 || operands[0].text("type") != "VALUE_CONSTANT" {
			return
		}
		start := operands[0].number("query_location")
		if start < 0 || start > len(sql) {
			return
		}
		if m := variableRead.FindStringSubmatch(sql[start:]); m != nil {
			targets[variable(m[1])] = append(targets[variable(m[1])], n.child("return_type").text("id"))
		}
	})
	return targets
}

func (l looseText) mayNotFit(target string) bool {
	switch l.sqlType {
	case "DATE":
		return false
	case "TIMESTAMP":
		return target == "DATE"
	case "TIMESTAMPTZ":
		return target == "DATE" || target == "TIMESTAMP"
	default:
		return target == "DECIMAL" || strings.HasSuffix(target, "INT") || strings.HasSuffix(target, "INTEGER")
	}
}
