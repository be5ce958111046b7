package mysql

import (
	"encoding/binary"
	"fmt"

	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/schema"
)

func newDatetime(year, month, day uint64) (d datetime) {
	binary.LittleEndian.PutUint16(d[:], uint16(year))
	d[2], d[3] = byte(month), byte(day)
	return d
}

// unpackDatetime reads the bits that DATETIME columns and JSON have in common.
func unpackDatetime(bits, micros uint64) datetime {
	months := bits >> 22 & (1<<17 - 1)
	d := newDatetime(months/13, months%13, bits>>17&31)
	d[4], d[5], d[6] = byte(bits>>12&31), byte(bits>>6&63), byte(bits&63)
	binary.LittleEndian.PutUint32(d[7:], uint32(micros))
	return d
}

func (d *datetime) appendDate(text []byte) []byte {
	return fmt.Appendf(text, "%04d-%02d-%02d", binary.LittleEndian.Uint16(d[:]), d[2], d[3])
}

func (d *datetime) appendDatetime(text []byte, scale int) []byte {
	return appendClock(append(d.appendDate(text), ' '), uint64(d[4])<<12|uint64(d[5])<<6|uint64(d[6]), littleEndian(d[7:]), scale)
}

// appendClock spells hours, and six bits each of minutes and seconds.
func appendClock(text []byte, bits, micros uint64, scale int) []byte {
	text = fmt.Appendf(text, "%02d:%02d:%02d.%06d", bits>>12, bits>>6&63, bits&63, micros)
	if scale == 0 {
		return text[:len(text)-len(".000000")]
	}
	return text[:len(text)-6+min(scale, 6)]
}

func fraction(raw []byte) uint64 { return bigEndian(raw) * microsPerUnit[len(raw)&3] }

func decodeLoggedDate(f *sqldb.Field, raw []byte) error {
	bits := littleEndian(raw)
	d := newDatetime(bits>>9, bits>>5&15, bits&31)
	if f.Type == schema.String {
		return f.AppendText(d.appendDate(nil))
	}
	return decodeDate(f, d[:])
}

func (c *loggedColumn) decodeDatetime(f *sqldb.Field, raw []byte) error {
	d := unpackDatetime(bigEndian(raw[:5]), fraction(raw[5:]))
	if f.Type == schema.String {
		return f.AppendText(d.appendDatetime(nil, c.scale))
	}
	return decodeDatetime(f, d[:])
}

func decodeLoggedTimestamp(f *sqldb.Field, raw []byte) error {
	appendMicros(f, int64(bigEndian(raw[:4])*1e6+fraction(raw[4:])))
	return nil
}

// appendTime reads a TIME, which with its fraction is one number, offset by
// half its range.
func (c *loggedColumn) appendTime(text, raw []byte) ([]byte, error) {
	n := int64(bigEndian(raw)) - 1<<(8*len(raw)-1)
	if n < 0 {
		text, n = append(text, '-'), -n
	}
	size := len(raw) - 3
	return appendClock(text, uint64(n)>>(8*size), uint64(n)&(1<<(8*size)-1)*microsPerUnit[size&3], c.scale), nil
}
