package postgres

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/schema"
)

// textDecoders returns decoders that make of the log's text what a query makes
// of the same values.
func textDecoders(ctx context.Context, conn *sql.Conn, fields []sqldb.Field) ([]decoder, error) {
	decoders := make([]decoder, len(fields))
	for i, f := range fields {
		oid, err := strconv.ParseUint(f.Source.Native, 10, 32)
		if err != nil {
			return nil, err
		}
		if field := (pgconn.FieldDescription{DataTypeOID: uint32(oid)}); f.Source.Element == "" {
			decoders[i], err = textDecoder(ctx, conn, field.DataTypeOID, f.Type)
		} else {
			decoders[i], err = arrayTextDecoder(ctx, conn, field, f.Elements)
		}
		if err != nil {
			return nil, err
		}
	}
	return decoders, nil
}

func textDecoder(ctx context.Context, conn *sql.Conn, oid uint32, to schema.Type) (decoder, error) {
	switch {
	case oid == pgtype.BPCharOID:
		return decodePadded, nil
	case oid == moneyOID:
		var scale int
		err := conn.QueryRowContext(ctx, "SELECT scale(1::money::numeric)").Scan(&scale)
		return moneyDecoder(scale), err
	case to == schema.String:
		return decodeBytes, nil
	case to == schema.Boolean:
		return func(f *sqldb.Field, text []byte) error { f.AppendBool(string(text) == "t"); return nil }, nil
	case to == schema.Binary:
		return hexDecoder(), nil
	case to == schema.Date || to == schema.Timestamp || to == schema.TimestampNTZ:
		return decodeTimeText, nil
	}
	return (*sqldb.Field).AppendText, nil
}

func hexDecoder() decoder {
	var value []byte
	return func(f *sqldb.Field, text []byte) (err error) {
		digits, ok := bytes.CutPrefix(text, []byte(`\x`))
		if value, err = hex.AppendDecode(value[:0], digits); err != nil || !ok {
			return errMalformed
		}
		f.AppendBytes(value)
		return nil
	}
}

// moneyDecoder reads any locale's spelling, which has all the digits of the scale.
func moneyDecoder(scale int) decoder {
	var number []byte
	return func(f *sqldb.Field, text []byte) error {
		if number = number[:0]; bytes.ContainsAny(text, "-(") {
			number = append(number, '-')
		}
		for _, c := range text {
			if '0' <= c && c <= '9' {
				number = append(number, c)
			}
		}
		number = strconv.AppendInt(append(number, 'e'), int64(-scale), 10)
		return f.AppendText(number)
	}
}

// decodeTimeText reads a year of any length or era as one of the years 2000 to
// 2399, since the calendar repeats itself every 400.
func decodeTimeText(f *sqldb.Field, text []byte) error {
	const daysPerCycle, microsPerDay = 146097, 24 * 60 * 60 * 1_000_000
	text, bc := bytes.CutSuffix(text, []byte(" BC"))
	if !bc && bytes.IndexByte(text, '-') == len("2006") {
		return f.AppendText(text)
	}
	digits, rest, _ := bytes.Cut(text, []byte("-"))
	year, err := strconv.Atoi(string(digits))
	if err != nil {
		return errInfinity
	}
	if bc {
		year = 1 - year
	}
	like := 2000 + (year%400+400)%400
	micros, _, err := literal.Timestamp(fmt.Appendf(nil, "%d-%s", like, rest))
	switch days := int64(year-like) / 400 * daysPerCycle; {
	case err != nil:
		return err
	case f.Type == schema.Date:
		f.AppendInt32(int32(days + micros/microsPerDay))
	case days > (math.MaxInt64-micros)/microsPerDay:
		return errTooLate
	default:
		f.AppendInt64(micros + days*microsPerDay)
	}
	return nil
}

// arrayTextDecoder is for an array that becomes a list of elements, or else a string.
func arrayTextDecoder(ctx context.Context, conn *sql.Conn, array pgconn.FieldDescription, elements *sqldb.Field) (decoder, error) {
	element, _, err := elementOf(ctx, conn, array)
	if err != nil {
		return nil, err
	}
	oid := element.DataTypeOID
	switch respelt := slices.Contains([]uint32{moneyOID, pgtype.BPCharOID, pgtype.InetOID, pgtype.BoxOID}, oid); {
	case elements == nil && respelt:
		return func(*sqldb.Field, []byte) error { return errors.New("a query spells this array otherwise") }, nil
	case elements == nil:
		return decodeBytes, nil
	case oid == pgtype.InetOID:
		return listDecoder(decodeHostWithMask, ','), nil
	case oid == pgtype.BoxOID:
		return listDecoder(decodeBytes, ';'), nil
	}
	decode, err := textDecoder(ctx, conn, oid, elements.Type)
	return listDecoder(decode, ','), err
}

// decodeHostWithMask spells an inet as its cast to text does.
func decodeHostWithMask(f *sqldb.Field, text []byte) error {
	switch {
	case bytes.ContainsRune(text, '/'):
		f.AppendBytes(text)
	case bytes.ContainsRune(text, ':'):
		f.AppendString(string(text) + "/128")
	default:
		f.AppendString(string(text) + "/32")
	}
	return nil
}

// listDecoder reads {a,"b c",NULL}. Any other index than 1 is written before the
// brace, and any further dimension opens another.
func listDecoder(decode decoder, delimiter byte) decoder {
	var unquoted []byte
	return func(f *sqldb.Field, text []byte) error {
		if len(text) < 2 || text[0] != '{' || text[1] == '{' {
			return errors.New("the array is no list: it has several dimensions, or does not start at index 1")
		}
		for text = text[1 : len(text)-1]; len(text) > 0; {
			var element []byte
			if text[0] == '"' {
				unquoted, text = unquote(unquoted[:0], text[1:])
				element, text = unquoted, bytes.TrimPrefix(text, []byte{delimiter})
			} else if element, text, _ = bytes.Cut(text, []byte{delimiter}); string(element) == "NULL" {
				f.Elements.AppendNull()
				continue
			}
			if err := decode(f.Elements, element); err != nil {
				return err
			}
		}
		f.EndList()
		return nil
	}
}

// unquote appends text up to its closing quote to value, and returns what follows.
func unquote(value, text []byte) (_, rest []byte) {
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			return value, text[i+1:]
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		value = append(value, text[i])
	}
	return value, nil
}
