package pgwire

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/jackc/pgx/v5/pgtype"
	wire "github.com/jeroenrinzema/psql-wire"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/ddm"
	"github.com/lakelift/lakelift/internal/cast"
	"github.com/lakelift/lakelift/internal/laketype"
)

// rowsPerWrite is how many rows are converted before they are sent.
const rowsPerWrite = 1024

// query is a prepared query.
type query struct {
	session *session
	sql     string

	// parameters are the types that the client gave, or 0.
	parameters []uint32
	columns    *arrow.Schema
}

func (s *session) prepareQuery(st statement, given []uint32) (*wire.PreparedStatement, error) {
	if columns := emptyCatalogQuery(st.tokens); columns != nil {
		return wire.NewStatement(func(_ context.Context, w wire.DataWriter, _ []wire.Parameter) error {
			return w.Complete("SELECT 0")
		}, wire.WithColumns(columns), wire.WithParameters(given)), nil
	}
	sql, parameters, err := translate(st, s.user)
	if err != nil {
		return nil, err
	}
	q := &query{session: s, sql: sql, parameters: make([]uint32, max(parameters, len(given)))}
	copy(q.parameters, given)
	ctx, done := s.cancelable()
	defer done()
	if err := s.withSnapshot(ctx, q.describe); err != nil {
		return nil, err
	}
	columns := make(wire.Columns, q.columns.NumFields())
	for i, field := range q.columns.Fields() {
		t := typeOf(field.Type)
		columns[i] = wire.Column{Name: field.Name, Oid: t.oid, Width: t.size}
	}
	return wire.NewStatement(q.execute, wire.WithColumns(columns), wire.WithParameters(q.parameters)), nil
}

func (q *query) forStore(snapshot *ddm.Snapshot, sql string, values []connector.Value) ddm.Query {
	variables := map[string]connector.Value{}
	for i, value := range values {
		variables[parameterName(i+1)] = value
	}
	return ddm.Query{SQL: sql, Variables: variables, Tables: catalogOf(snapshot)}
}

// describe finds the query's columns before its parameters have values. One
// without a type is taken for text, or else for a number. An engine refuses two
// columns of one name, so they are numbered by a query around this one.
func (q *query) describe(ctx context.Context, snapshot *ddm.Snapshot) (first error) {
	untyped := []connector.Value{{Null: true}}
	if len(q.parameters) > 0 {
		untyped = append(untyped, connector.Value{Text: "1"})
	}
	for _, sql := range []string{q.sql, "SELECT * FROM (" + q.sql + "\n)"} {
		for _, standIn := range untyped {
			values := make([]connector.Value, len(q.parameters))
			for i, oid := range q.parameters {
				if values[i] = (connector.Value{Type: parameterType(oid), Null: true}); values[i].Type == "" {
					values[i] = standIn
				}
			}
			columns, err := snapshot.Describe(ctx, q.forStore(snapshot, sql, values))
			if err == nil {
				q.sql, q.columns = sql, columns
				return nil
			}
			if first == nil {
				first = err
			}
		}
	}
	return first
}

func (q *query) execute(ctx context.Context, w wire.DataWriter, parameters []wire.Parameter) error {
	values, err := q.bind(wire.TypeMap(ctx), parameters)
	if err != nil {
		return err
	}
	ctx, done := q.session.cancelable()
	defer done()
	var answer *ddm.Answer
	err = q.session.withSnapshot(ctx, func(ctx context.Context, snapshot *ddm.Snapshot) (err error) {
		answer, err = snapshot.Query(ctx, q.forStore(snapshot, q.sql, values))
		return err
	})
	if err != nil {
		return err
	}
	defer answer.Close()
	for rec, err := range answer.Batches() {
		if err == nil {
			err = q.send(ctx, w, rec)
		}
		if err != nil {
			return err
		}
	}
	return w.Complete(fmt.Sprint("SELECT ", answer.Rows))
}

func (q *query) bind(types *pgtype.Map, parameters []wire.Parameter) ([]connector.Value, error) {
	if len(parameters) != len(q.parameters) {
		return nil, failure(codes.ProtocolViolation, "the query has %d parameters, but %d were given", len(q.parameters), len(parameters))
	}
	values := make([]connector.Value, len(parameters))
	for i, p := range parameters {
		var err error
		if values[i], err = parameterValue(types, q.parameters[i], p); err != nil {
			return nil, failure(codes.InvalidParameterValue, "parameter $%d: %w", i+1, err)
		}
	}
	return values, nil
}

func (q *query) send(ctx context.Context, w wire.DataWriter, rec arrow.Record) error {
	columns, err := q.asDescribed(rec)
	if err != nil {
		return failure(codes.FeatureNotSupported, "the query no longer has the columns that it was prepared with; prepare it again, and cast its parameters: %w", err)
	}
	for first := 0; first < int(rec.NumRows()); first += rowsPerWrite {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		rows := make([][]any, min(rowsPerWrite, int(rec.NumRows())-first))
		for i := range rows {
			rows[i] = make([]any, len(columns))
			for c, column := range columns {
				rows[i][c] = wireValue(column, first+i)
			}
		}
		if err := wire.WriteRows(w, rows); err != nil {
			return err
		}
	}
	return nil
}

// asDescribed returns a batch's columns in the types that the client expects. A
// load or the value of a parameter may have given them others.
func (q *query) asDescribed(rec arrow.Record) ([]arrow.Array, error) {
	if int(rec.NumCols()) != q.columns.NumFields() {
		return nil, fmt.Errorf("it has %d instead of %d", rec.NumCols(), q.columns.NumFields())
	}
	columns := make([]arrow.Array, rec.NumCols())
	for i, field := range q.columns.Fields() {
		if !strings.EqualFold(field.Name, rec.ColumnName(i)) {
			return nil, fmt.Errorf("%q is in place of %q", rec.ColumnName(i), field.Name)
		}
		if columns[i] = rec.Column(i); typeOf(field.Type) == typeOf(columns[i].DataType()) {
			continue
		}
		if field.Type.ID() == arrow.DATE32 { // the one cast that is not exact
			return nil, fmt.Errorf("%q is a %s", field.Name, laketype.Name(columns[i].DataType()))
		}
		var err error
		if columns[i], err = cast.Array(columns[i], field.Type); err != nil {
			return nil, fmt.Errorf("%q: %w", field.Name, err)
		}
	}
	return columns, nil
}
