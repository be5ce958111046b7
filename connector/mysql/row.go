package mysql

import (
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/schema"
)

// decoder reads one column of the binary protocol's rows.
type decoder struct {
	// size is that of every value, or zero where each starts with its own.
	size   int
	decode func(f *sqldb.Field, raw []byte) error
}

type typedRows interface {
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypePrecisionScale
}

var errMalformed = errors.New("the server sent a malformed row")

// DecodeRows takes the rows straight from the wire. Where there is none, or a
// column has no decoder, they are left to the driver.
func (*dialect) DecodeRows(driverConn any, result driver.Rows, rows *sqldb.Rows) error {
	conn, wired := driverConn.(*wiredConn)
	types, typed := result.(typedRows)
	if !wired || !typed {
		return nil
	}
	decoders := make([]decoder, len(rows.Fields))
	for i := range decoders {
		_, digits, _ := types.ColumnTypePrecisionScale(i)
		if decoders[i] = newDecoder(types.ColumnTypeDatabaseTypeName(i), int(digits), &rows.Fields[i]); decoders[i].decode == nil {
			return nil
		}
	}
	for {
		packet, err := conn.wire.nextRow()
		if err == nil && packet == nil {
			return nil
		}
		if err == nil {
			err = decodeRow(packet, decoders, rows)
		}
		if err != nil {
			_ = conn.wire.Close() // the driver could not find its place again
			return fmt.Errorf("read a row: %w", err)
		}
		if err := rows.End(); err != nil {
			return err
		}
	}
}

// decodeRow reads a zero byte, a bitmap of NULLs that skips two bits, and the
// other values.
func decodeRow(packet []byte, decoders []decoder, rows *sqldb.Rows) error {
	start := 1 + (len(decoders)+2+7)/8
	if len(packet) < start {
		return errMalformed
	}
	nulls, data := packet[1:start], packet[start:]
	for i, d := range decoders {
		f := &rows.Fields[i]
		if bit := uint(i + 2); nulls[bit/8]&(1<<(bit%8)) != 0 {
			f.AppendNull()
			continue
		}
		size := uint64(d.size)
		switch {
		case size > 0:
		case len(data) > 0 && data[0] < 0xfb:
			size, data = uint64(data[0]), data[1:]
		default:
			size, data = longSize(data)
		}
		if size > uint64(len(data)) {
			return errMalformed
		}
		if err := d.decode(f, data[:size]); err != nil {
			rows.Refuse(i, err)
		}
		data = data[size:]
	}
	if len(data) > 0 {
		return errMalformed
	}
	return nil
}

// longSize reads a size of two, three or eight bytes. A malformed one is too
// great for any row.
func longSize(data []byte) (size uint64, rest []byte) {
	switch {
	case len(data) > 2 && data[0] == 0xfc:
		return uint64(binary.LittleEndian.Uint16(data[1:])), data[3:]
	case len(data) > 3 && data[0] == 0xfd:
		return uint64(payloadSize(data[1:])), data[4:]
	case len(data) > 8 && data[0] == 0xfe:
		return binary.LittleEndian.Uint64(data[1:]), data[9:]
	}
	return math.MaxUint64, nil
}

// newDecoder returns the decoder from a type of the result to a field, or the
// zero decoder. digits is the length of the type's fraction.
func newDecoder(sent string, digits int, f *sqldb.Field) decoder {
	le := binary.LittleEndian
	name, unsigned := strings.CutPrefix(sent, "UNSIGNED ")
	if size := map[string]int{"TINYINT": 1, "SMALLINT": 2, "YEAR": 2, "MEDIUMINT": 4, "INT": 4, "BIGINT": 8}[name]; size > 0 {
		return decoder{size, integerDecoder(size, unsigned, f.Type)}
	}
	switch {
	case f.Type == schema.Timestamp && sent == "DECIMAL":
		return decoder{0, appendEpochText}
	case sent != f.Source.Native && (!isText(sent) || !isText(f.Source.Native)):
		return decoder{}
	case sent == "FLOAT":
		return decoder{4, func(f *sqldb.Field, raw []byte) error {
			f.AppendFloat32(math.Float32frombits(le.Uint32(raw)))
			return nil
		}}
	case sent == "DOUBLE":
		return decoder{8, func(f *sqldb.Field, raw []byte) error {
			f.AppendFloat64(math.Float64frombits(le.Uint64(raw)))
			return nil
		}}
	case sent == "DATE" && f.Type == schema.Date:
		return decoder{0, decodeDate}
	case sent == "DATETIME" && f.Type == schema.TimestampNTZ:
		return decoder{0, decodeDatetime}
	case sent == "TIME":
		return decoder{0, timeDecoder(digits)}
	case sent == "DECIMAL":
		return decoder{0, (*sqldb.Field).AppendText}
	case f.Source.Native == "CHAR":
		return decoder{0, decodeChar}
	case isText(sent) || f.Type == schema.Binary || sent == "NULL":
		return decoder{0, func(f *sqldb.Field, raw []byte) error { f.AppendBytes(raw); return nil }}
	}
	return decoder{}
}

func isText(name string) bool {
	return strings.HasSuffix(name, "CHAR") || strings.HasSuffix(name, "TEXT") || name == "ENUM" || name == "SET" || name == "JSON"
}

func integerDecoder(size int, unsigned bool, to schema.Type) func(*sqldb.Field, []byte) error {
	le := binary.LittleEndian
	switch {
	case size == 4 && !unsigned && to == schema.Int:
		return func(f *sqldb.Field, raw []byte) error { f.AppendInt32(int32(le.Uint32(raw))); return nil }
	case size == 8 && !unsigned && to == schema.Long:
		return func(f *sqldb.Field, raw []byte) error { f.AppendInt64(int64(le.Uint64(raw))); return nil }
	case size == 8 && unsigned && to == unsignedLong:
		return func(f *sqldb.Field, raw []byte) error {
			f.AppendDecimal(decimal128.FromU64(le.Uint64(raw)))
			return nil
		}
	case size == 8 && to == schema.Timestamp:
		return func(f *sqldb.Field, raw []byte) error { appendMicros(f, int64(le.Uint64(raw))*1e6); return nil }
	case to == schema.Boolean:
		return func(f *sqldb.Field, raw []byte) error { f.AppendBool(raw[0] != 0); return nil }
	case size == 8 && unsigned && to == schema.Long:
		return func(f *sqldb.Field, raw []byte) error {
			if n := le.Uint64(raw); n > math.MaxInt64 {
				return fmt.Errorf("%d does not fit a long", n)
			}
			f.AppendInt64(int64(le.Uint64(raw)))
			return nil
		}
	case size == 8 && unsigned, to != schema.Byte && to != schema.Short && to != schema.Int && to != schema.Long:
		return nil
	}
	return func(f *sqldb.Field, raw []byte) error {
		var padded [8]byte
		copy(padded[:], raw)
		n := int64(le.Uint64(padded[:]))
		if spare := 64 - 8*size; !unsigned {
			n = n << spare >> spare
		}
		return f.AppendInteger(n)
	}
}

// datetime is year (2 bytes), month, day, hour, minute, second and microsecond
// (4 bytes). The server leaves out the zeros at its end.
type datetime [11]byte

func (d *datetime) days() (int32, bool) {
	return literal.Days(int(binary.LittleEndian.Uint16(d[:])), int(d[2]), int(d[3]))
}

// appendOdd leaves what is no date to the code that the driver's text gets.
func (d *datetime) appendOdd(f *sqldb.Field) error {
	text := fmt.Appendf(nil, "%04d-%02d-%02d", binary.LittleEndian.Uint16(d[:]), d[2], d[3])
	if f.Type != schema.Date {
		text = fmt.Appendf(text, " %02d:%02d:%02d.%06d", d[4], d[5], d[6], binary.LittleEndian.Uint32(d[7:]))
	}
	return appendDate(f, text)
}

func decodeDate(f *sqldb.Field, raw []byte) error {
	var d datetime
	copy(d[:], raw)
	days, ok := d.days()
	if !ok {
		return d.appendOdd(f)
	}
	f.AppendInt32(days)
	return nil
}

func decodeDatetime(f *sqldb.Field, raw []byte) error {
	var d datetime
	copy(d[:], raw)
	days, ok := d.days()
	if !ok {
		return d.appendOdd(f)
	}
	seconds := ((int64(days)*24+int64(d[4]))*60+int64(d[5]))*60 + int64(d[6])
	f.AppendInt64(seconds*1e6 + int64(binary.LittleEndian.Uint32(d[7:])))
	return nil
}

// timeDecoder spells a TIME as the server does. It is sent as a sign, days
// (4 bytes), hour, minute, second and microsecond (4 bytes).
func timeDecoder(digits int) func(*sqldb.Field, []byte) error {
	cut := len(".000000")
	if digits > 0 && digits <= 6 {
		cut = 6 - digits
	}
	var text []byte
	return func(f *sqldb.Field, raw []byte) error {
		var t [12]byte
		copy(t[:], raw)
		if text = text[:0]; t[0] == 1 {
			text = append(text, '-')
		}
		hours := binary.LittleEndian.Uint32(t[1:])*24 + uint32(t[5])
		text = fmt.Appendf(text, "%02d:%02d:%02d.%06d", hours, t[6], t[7], binary.LittleEndian.Uint32(t[8:]))
		f.AppendBytes(text[:len(text)-cut])
		return nil
	}
}
