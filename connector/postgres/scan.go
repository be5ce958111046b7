package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow/go/v15/arrow/decimal128"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/schema"
)

// decoder appends a value as the server sent it.
type decoder func(f *sqldb.Field, raw []byte) error

// Scan decodes rows in the connection's buffer, and allocates nothing for them.
func (dialect) Scan(ctx context.Context, driverConn any, query sqldb.Statement, rows *sqldb.Rows) error {
	conn, err := lowLevel(driverConn)
	if err != nil {
		return err
	}
	description, err := conn.Prepare(ctx, "", query.SQL, nil)
	if err != nil {
		return err
	}
	if len(description.Fields) != len(rows.Fields) {
		return fmt.Errorf("the result has %d columns where %d were described", len(description.Fields), len(rows.Fields))
	}
	decoders, formats := make([]decoder, len(rows.Fields)), make([]int16, len(rows.Fields))
	for i, field := range description.Fields {
		f := &rows.Fields[i]
		if f.Source.Select == nil && (column(field).Type != f.Source.Type || native(field) != f.Source.Native) {
			return fmt.Errorf("column %q changed its type during the load; run the load again", f.Source.Name)
		}
		if f.Elements != nil {
			decoders[i], formats[i] = arrayDecoder(f.Elements.Type), pgtype.BinaryFormatCode
		} else {
			decoders[i], formats[i] = newDecoder(field, f.Type)
		}
	}
	result := conn.ExecPrepared(ctx, "", arguments(query.Args), nil, formats)
	for result.NextRow() {
		for i, raw := range result.Values() {
			if raw == nil {
				rows.Fields[i].AppendNull()
			} else if err := decoders[i](&rows.Fields[i], raw); err != nil {
				rows.Refuse(i, err)
			}
		}
		if err := rows.End(); err != nil {
			return err
		}
	}
	_, err = result.Close()
	return err
}

func arguments(args []any) [][]byte {
	texts := make([][]byte, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case nil:
		case []byte:
			texts[i] = fmt.Appendf(nil, `\x%x`, arg)
		default:
			texts[i] = fmt.Append([]byte{}, arg) // nil would be NULL
		}
	}
	return texts
}

// newDecoder picks the binary format where it is the cheaper.
func newDecoder(field pgconn.FieldDescription, to schema.Type) (decoder, int16) {
	oid := field.DataTypeOID
	switch precision, scale, decimal := to.Digits(); {
	case oid == pgtype.BPCharOID:
		return decodePadded, pgtype.TextFormatCode
	case to == schema.String:
		return decodeBytes, pgtype.TextFormatCode
	case decimal && precision <= maxLongDigits && to == numericType(field.TypeModifier):
		return numericDecoder(scale), pgtype.BinaryFormatCode
	}
	if decode, size := fixedDecoder(oid); decode != nil {
		return func(f *sqldb.Field, raw []byte) error {
			if len(raw) != size {
				return errMalformed
			}
			return decode(f, raw)
		}, pgtype.BinaryFormatCode
	}
	if oid == pgtype.ByteaOID {
		return decodeBytes, pgtype.BinaryFormatCode
	}
	return (*sqldb.Field).AppendText, pgtype.TextFormatCode
}

var (
	errMalformed = errors.New("the server sent a malformed value")
	errInfinity  = errors.New("the lake has no infinite dates")
	errTooLate   = errors.New("the timestamp is past the lake's last year, 294247")
)

func fixedDecoder(oid uint32) (_ decoder, size int) {
	be := binary.BigEndian
	switch oid {
	case pgtype.BoolOID:
		return func(f *sqldb.Field, raw []byte) error { f.AppendBool(raw[0] != 0); return nil }, 1
	case pgtype.Int2OID:
		return func(f *sqldb.Field, raw []byte) error { f.AppendInt16(int16(be.Uint16(raw))); return nil }, 2
	case pgtype.Int4OID:
		return func(f *sqldb.Field, raw []byte) error { f.AppendInt32(int32(be.Uint32(raw))); return nil }, 4
	case pgtype.Int8OID:
		return func(f *sqldb.Field, raw []byte) error { f.AppendInt64(int64(be.Uint64(raw))); return nil }, 8
	case pgtype.Float4OID:
		return func(f *sqldb.Field, raw []byte) error {
			f.AppendFloat32(math.Float32frombits(be.Uint32(raw)))
			return nil
		}, 4
	case pgtype.Float8OID:
		return func(f *sqldb.Field, raw []byte) error {
			f.AppendFloat64(math.Float64frombits(be.Uint64(raw)))
			return nil
		}, 8
	case pgtype.DateOID:
		return decodeDate, 4
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		return decodeTimestamp, 8
	}
	return nil, 0
}

func decodeBytes(f *sqldb.Field, raw []byte) error {
	f.AppendBytes(raw)
	return nil
}

// decodePadded drops the padding of a char(n), as the server does to compare it.
func decodePadded(f *sqldb.Field, raw []byte) error {
	f.AppendBytes(bytes.TrimRight(raw, " "))
	return nil
}

// The server counts from the start of 2000.
const (
	epochDays   = 10957
	epochMicros = epochDays * 24 * 60 * 60 * 1_000_000
)

func decodeDate(f *sqldb.Field, raw []byte) error {
	days := int32(binary.BigEndian.Uint32(raw))
	if days == math.MaxInt32 || days == math.MinInt32 {
		return errInfinity
	}
	f.AppendInt32(days + epochDays)
	return nil
}

func decodeTimestamp(f *sqldb.Field, raw []byte) error {
	switch micros := int64(binary.BigEndian.Uint64(raw)); {
	case micros == math.MaxInt64 || micros == math.MinInt64:
		return errInfinity
	case micros > math.MaxInt64-epochMicros:
		return errTooLate
	default:
		f.AppendInt64(micros + epochMicros)
		return nil
	}
}

// maxLongDigits is how many decimal digits always fit an int64.
const maxLongDigits = 18

// numericDecoder reads a numeric of up to maxLongDigits: a count of digits in
// base 10000, the first one's exponent, a sign, a scale, and the digits.
func numericDecoder(scale int) decoder {
	const header, positive, negative = 8, 0, 0x4000
	powers := [maxLongDigits + 1]int64{1}
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1] * 10
	}
	be := binary.BigEndian
	return func(f *sqldb.Field, raw []byte) error {
		if len(raw) < header || len(raw) != header+2*int(be.Uint16(raw)) {
			return errMalformed
		}
		sign := be.Uint16(raw[4:])
		if sign != positive && sign != negative {
			return errors.New("a decimal cannot be NaN")
		}
		var n int64
		exponent := 4*int(int16(be.Uint16(raw[2:]))) + scale
		for digits := raw[header:]; len(digits) > 0; digits, exponent = digits[2:], exponent-4 {
			switch digit := int64(be.Uint16(digits)); {
			case exponent >= 0 && exponent < len(powers):
				n += digit * powers[exponent]
			case exponent < 0 && exponent > -4 && digit%powers[-exponent] == 0:
				n += digit / powers[-exponent]
			default:
				return errMalformed
			}
		}
		if sign == negative {
			n = -n
		}
		f.AppendDecimal(decimal128.FromI64(n))
		return nil
	}
}
