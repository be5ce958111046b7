package postgres

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/schema"
)

// elementOf looks up what an array holds, past any domains.
func elementOf(ctx context.Context, conn *sql.Conn, field pgconn.FieldDescription) (element pgconn.FieldDescription, isArray bool, err error) {
	if slices.Contains([]uint32{pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.UUIDOID, pgtype.JSONBOID}, field.DataTypeOID) {
		return element, false, nil // the usual strings cost no round trip
	}
	err = conn.QueryRowContext(ctx, `WITH RECURSIVE element (id, modifier, base, base_modifier) AS (
			SELECT oid, $2::int, typbasetype, typtypmod FROM pg_type WHERE typarray = $1
			UNION ALL SELECT oid, base_modifier, typbasetype, typtypmod FROM element JOIN pg_type ON oid = base
		) SELECT id::bigint, modifier FROM element WHERE base = 0`, field.DataTypeOID, field.TypeModifier).Scan(&element.DataTypeOID, &element.TypeModifier)
	if errors.Is(err, sql.ErrNoRows) {
		return element, false, nil
	}
	return element, err == nil, err
}

// arrayColumn is a list of what a column of the element's type would be. The
// server turns into text the elements whose binary form we do not read.
func arrayColumn(element pgconn.FieldDescription) sqldb.Column {
	c := sqldb.Column{Type: schema.String, Element: column(element).Type, Loose: true, Unordered: true}
	cast := func(to string) func(string) string { return func(c string) string { return c + to } }
	switch oid := element.DataTypeOID; {
	case oid == moneyOID:
		c.Select = cast("::numeric[]::text[]")
	case oid == pgtype.OIDOID:
		c.Select = cast("::bigint[]")
	case binaryElement(c.Element) == 0 && oid != pgtype.TextOID && oid != pgtype.VarcharOID:
		c.Select = cast("::text[]")
	}
	return c
}

// binaryElement returns the type in whose binary form elements of type t arrive,
// or zero for text.
func binaryElement(t schema.Type) uint32 {
	return map[schema.Type]uint32{
		schema.Boolean: pgtype.BoolOID, schema.Short: pgtype.Int2OID, schema.Int: pgtype.Int4OID, schema.Long: pgtype.Int8OID,
		schema.Float: pgtype.Float4OID, schema.Double: pgtype.Float8OID, schema.Binary: pgtype.ByteaOID,
		schema.Date: pgtype.DateOID, schema.TimestampNTZ: pgtype.TimestampOID, schema.Timestamp: pgtype.TimestamptzOID,
	}[t]
}

// arrayDecoder reads the number of dimensions, flags and the element's type, then
// each dimension's length and first index, then each element's size and bytes.
func arrayDecoder(element schema.Type) decoder {
	const header, dimension, null = 12, 8, 0xffffffff
	decode := decoder((*sqldb.Field).AppendText)
	if oid := binaryElement(element); oid != 0 {
		decode, _ = newDecoder(pgconn.FieldDescription{DataTypeOID: oid}, element)
	}
	be := binary.BigEndian
	return func(f *sqldb.Field, raw []byte) error {
		switch {
		case len(raw) == header:
			f.EndList()
			return nil
		case len(raw) < header+dimension:
			return errMalformed
		case be.Uint32(raw) > 1:
			return fmt.Errorf("the array has %d dimensions, and a list has one", be.Uint32(raw))
		case be.Uint32(raw[header+4:]) != 1:
			return errors.New("the array does not start at index 1, which a list cannot tell")
		}
		data := raw[header+dimension:]
		for range be.Uint32(raw[header:]) {
			if len(data) < 4 {
				return errMalformed
			}
			size := be.Uint32(data)
			if data = data[4:]; size == null {
				f.Elements.AppendNull()
				continue
			}
			if uint64(size) > uint64(len(data)) {
				return errMalformed
			}
			if err := decode(f.Elements, data[:size]); err != nil {
				return err
			}
			data = data[size:]
		}
		f.EndList()
		return nil
	}
}
