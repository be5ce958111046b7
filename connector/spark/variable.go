package spark

import (
	"context"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/spark/internal/connect"
	"github.com/lakelift/lakelift/internal/cast"
	"github.com/lakelift/lakelift/internal/fold"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/internal/sparksql"
	"github.com/lakelift/lakelift/schema"
)

// statement is a script as Spark runs it.
type statement struct {
	tokens tokens
	args   map[string]connect.Literal
}

func (s statement) relation() connect.Relation { return connect.SQL(s.tokens.String(), s.args) }

// bind puts a parameter in place of each variable.
func bind(ctx context.Context, session *connect.Session, ts tokens, variables map[string]connector.Value) (statement, error) {
	s := statement{tokens: ts, args: map[string]connect.Literal{}}
	loose := map[int]string{}
	for i, t := range ts {
		if t.kind != variableToken {
			continue
		}
		v, ok := fold.Lookup(variables, t.value)
		if !ok {
			return s, fmt.Errorf("the variable :%s has no value", t.value)
		}
		if v.Type == "" && ts.at(i-1).is("LIMIT", "OFFSET") {
			v.Type = schema.Int
		}
		if err := s.set(i, v); err != nil {
			return s, fmt.Errorf("the variable :%s: %w", t.value, err)
		}
		castByScript := ts.at(i+1).is(":") || ts.at(i+1).is("AS") && ts.at(i-2).is("CAST", "TRY_CAST")
		if v.Type == "" && !v.Null && !castByScript && (numberType(v.Text) != "" || hasTime(v.Text)) {
			loose[i] = v.Text
		}
	}
	return s, s.retype(ctx, session, loose)
}

// set binds the token at i to a value.
func (s statement) set(i int, v connector.Value) error {
	name := "v" + strconv.Itoa(i)
	sql := ":" + name
	if v.Null {
		sql = "NULL"
	} else {
		s.args[name] = connect.Text(v.Text)
	}
	if v.Type != "" {
		dt, err := laketype.Of(v.Type)
		if err != nil {
			return err
		}
		typed, err := typedValues([]connector.Value{v}, dt)
		if err != nil {
			return err
		}
		defer typed.Release()
		if bytes, ok := typed.(*array.Binary); ok && !v.Null {
			s.args[name] = connect.Bytes(bytes.Value(0))
		} else if !v.Null {
			s.args[name] = connect.Text(literal.Format(typed, 0))
		}
		sql = "CAST(" + sql + " AS " + sparksql.Type(dt) + ")"
	}
	s.tokens[i].text = " " + sql + " "
	return nil
}

// typedValues converts values to a type, exactly.
func typedValues(values []connector.Value, dt arrow.DataType) (arrow.Array, error) {
	holder := arrow.BinaryTypes.String
	if dt.ID() == arrow.BINARY {
		holder = arrow.BinaryTypes.Binary
	}
	builder := array.NewBinaryBuilder(memory.DefaultAllocator, holder)
	defer builder.Release()
	for _, v := range values {
		bytes, err := []byte(v.Text), error(nil)
		switch {
		case v.Null:
			builder.AppendNull()
			continue
		case dt.ID() == arrow.BINARY:
			bytes, err = hex.DecodeString(v.Text)
		case dt.ID() == arrow.DATE32: // A cast would drop a time of day.
			_, err = literal.Date(bytes)
		}
		if err != nil {
			return nil, err
		}
		builder.Append(bytes)
	}
	raw := builder.NewArray()
	defer raw.Release()
	texts := array.MakeFromData(raw.Data())
	defer texts.Release()
	return cast.Array(texts, dt)
}

var decimalText = regexp.MustCompile(`^[-+]?0*(\d+)(?:\.(\d+))?$`)

// numberType returns the type that holds a number exactly, or "" for other text.
func numberType(text string) schema.Type {
	m := decimalText.FindStringSubmatch(text)
	if m == nil || len(m[1])+len(m[2]) > schema.MaxPrecision {
		return ""
	}
	if _, err := strconv.ParseInt(text, 10, 32); err == nil {
		return schema.Int
	}
	if _, err := strconv.ParseInt(text, 10, 64); err == nil {
		return schema.Long
	}
	return schema.Decimal(len(m[1])+len(m[2]), len(m[2]))
}

func hasTime(text string) bool {
	_, _, err := literal.Timestamp([]byte(text))
	return err == nil && len(text) > len("2006-01-02")
}

var probeCast = regexp.MustCompile(`cast\(concat\(` + tagPrefix + `(\d+), cast\(null as string\)\) as (\w+)`)

// retype gives a type to each loose variable that Spark would bend. Spark makes
// text into whatever it meets: 1.5 into an integer, which fails, a decimal into a
// double, and noon into a date. A probe's plan tells what each one meets.
func (s statement) retype(ctx context.Context, session *connect.Session, loose map[int]string) error {
	if len(loose) == 0 {
		return nil
	}
	probe := statement{tokens: slices.Clone(s.tokens), args: s.args}
	for i := range loose {
		probe.tokens[i].text = fmt.Sprintf(" concat('%s%d', NULL) ", tagPrefix, i)
	}
	probe.tokens.unfoldBetween()
	// If the probe fails, the variables stay text, and the script's own error follows.
	plan, _ := session.Explain(ctx, probe.relation())
	for _, m := range probeCast.FindAllStringSubmatch(plan, -1) {
		i, _ := strconv.Atoi(m[1])
		v := connector.Value{Text: loose[i]}
		switch m[2] {
		case "tinyint", "smallint", "int", "bigint", "decimal", "double":
			v.Type = numberType(v.Text)
		case "date":
			if hasTime(v.Text) {
				v.Type = schema.Timestamp
			}
		}
		if v.Type != "" {
			if err := s.set(i, v); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// unfoldBetween makes an IN of each BETWEEN that has a variable for a bound. A
// plan shows the casts of the one, and hides those of the other.
func (ts tokens) unfoldBetween() {
	for i, t := range ts {
		if !t.is("BETWEEN") || ts.at(i-1).is("ROWS", "RANGE") {
			continue
		}
		and := i + slices.IndexFunc(ts[i:], func(t token) bool { return t.is("AND") })
		switch {
		case and < i:
		case ts.at(and+1).kind == variableToken && ts.at(and+2).endsOperand():
			ts[i].text, ts[and].text = "IN (", ","
			ts[and+1].text += ")"
		case ts.at(i+1).kind == variableToken:
			ts[i].text, ts[and].text = "IN (", ") AND NULL ="
		}
	}
}

func (t token) endsOperand() bool { return t.kind != signToken || t.is("", ")", ",") }
