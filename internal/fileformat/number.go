package fileformat

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"

	"github.com/lakelift/lakelift/internal/literal"
)

// number is a number as people write it, and what its spelling shows.
type number struct {
	// plain is the number as package literal reads it.
	plain []byte

	// whole and scale count the digits before and after the point, once any
	// exponent is applied. Zeros at the end count.
	whole, scale int

	marked    bool // it has a decimal mark or an exponent
	fraction  bool // it is no whole number
	grouped   bool // it has separators between thousands
	exponent  bool
	nonFinite bool

	// code says that the digits are a label whose spelling matters: 01220.
	code bool

	// doubtful says that it may well be text: (1), 10.200.100.250 or 12E34.
	doubtful bool
}

// readNumber reads text whose decimal mark is a point or a comma. It builds
// the plain spelling in buf.
func readNumber(buf, text []byte, mark byte) (n number, ok bool) {
	body, sign, doubtful := cutSign(text)
	if sign == '-' {
		buf = append(buf, '-')
	}
	if isNonFinite(body) {
		return number{plain: append(buf, body...), marked: true, fraction: true, nonFinite: true, doubtful: doubtful}, true
	}
	start := len(buf)
	buf, body, separator, ok := appendWhole(buf, body, mark)
	if !ok {
		return n, false
	}
	whole := buf[start:]
	n.grouped = separator != 0
	n.code = len(whole) > 1 && whole[0] == '0'

	var places []byte
	if len(body) > 0 && body[0] == mark {
		places, body = cutDigits(body[1:])
		buf = append(append(buf, '.'), places...)
		n.marked = true
	}
	if len(places) == 0 && (len(whole) == 0 || n.marked && mark == ',') {
		return n, false
	}
	shift, ok := readExponent(body)
	if !ok {
		return n, false
	}
	n.exponent = len(body) > 0

	const phoneDigits = 7
	n.code = n.code || sign == '+' && !n.marked && !n.exponent && len(whole) >= phoneDigits
	n.doubtful = doubtful || n.marked && len(places) == 0 ||
		!n.marked && (separator == ' ' || separator == '.' && len(whole) > 6 || n.exponent && isDigit(body[1]))
	n.marked = n.marked || n.exponent
	n.whole, n.scale = max(len(bytes.TrimLeft(whole, "0"))+shift, 0), max(len(places)-shift, 0)
	n.fraction = n.scale > trailingZeros(whole, places)
	buf = append(buf, body...)
	n.plain = buf
	return n, true
}

// cutSign takes off a sign: the usual ones, the typographic minus, and the
// doubtful ones of accountants, which are brackets and a minus at the end.
func cutSign(text []byte) (body []byte, sign byte, doubtful bool) {
	const typographicMinus = "\u2212"
	last := len(text) - 1
	switch {
	case last < 1:
		return text, 0, false
	case text[0] == '-' || text[0] == '+':
		return text[1:], text[0], false
	case text[0] == '(' && text[last] == ')':
		return text[1:last], '-', true
	case text[last] == '-' && bytes.ContainsAny(text, ".,"): // 2- is a grade
		return text[:last], '-', true
	case bytes.HasPrefix(text, []byte(typographicMinus)):
		return text[len(typographicMinus):], '-', false
	}
	return text, 0, false
}

func isNonFinite(word []byte) bool {
	switch string(word) {
	case "NaN", "nan", "NAN", "Inf", "inf", "INF", "Infinity", "infinity":
		return true
	}
	return false
}

// appendWhole appends the digits before the decimal mark, and returns the last
// byte of the separator between their groups, if they have one. Groups are of
// three digits, or of two before the last, as in India.
func appendWhole(buf, text []byte, mark byte) (_, rest []byte, separator byte, ok bool) {
	first, rest := cutDigits(text)
	buf = append(buf, first...)
	between := groupSeparator(rest, mark)
	if between == "" {
		return buf, rest, 0, true
	}
	if len(first) == 0 || len(first) > 3 || first[0] == '0' {
		return buf, nil, 0, false
	}
	var group []byte
	for groupSeparator(rest, mark) == between {
		if group, rest = cutDigits(rest[len(between):]); len(group) != 3 && (len(group) != 2 || between != ",") {
			return buf, nil, 0, false
		}
		buf = append(buf, group...)
	}
	return buf, rest, between[len(between)-1], len(group) == 3
}

// groupSeparator returns the separator of thousands that text starts with.
func groupSeparator(text []byte, mark byte) string {
	if len(text) == 0 || text[0] == mark {
		return ""
	}
	for _, s := range [...]string{",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"} {
		if len(text) > len(s) && string(text[:len(s)]) == s {
			return s
		}
	}
	return ""
}

// readExponent reads nothing, or an exponent of up to three digits.
func readExponent(text []byte) (exponent int, ok bool) {
	if len(text) == 0 {
		return 0, true
	}
	if len(text) < len("e1") || len(text) > len("e+308") || text[0] != 'e' && text[0] != 'E' {
		return 0, false
	}
	exponent, err := strconv.Atoi(string(text[1:]))
	return exponent, err == nil && exponent < 1000
}

// trailingZeros counts the zeros at the end of whole followed by places.
func trailingZeros(whole, places []byte) int {
	zeros := len(places) - len(bytes.TrimRight(places, "0"))
	if zeros == len(places) {
		zeros += len(whole) - len(bytes.TrimRight(whole, "0"))
	}
	return zeros
}

// doubleDigits is how many digits every double holds.
const doubleDigits = 15

// double returns the number if a double gives its digits back.
func (n *number) double() (float64, bool) {
	f, err := literal.Float(n.plain)
	// A long run of places is how programs print a double in full. With few,
	// the number is an id or an amount, and readers must print it unchanged.
	const printedPlaces = 10
	if err != nil || n.exponent || n.whole+n.scale <= doubleDigits || n.scale >= printedPlaces {
		return f, err == nil
	}
	written := n.plain
	if n.marked {
		written = bytes.TrimSuffix(bytes.TrimRight(written, "0"), []byte("."))
	}
	var buf [32]byte
	return f, bytes.Equal(strconv.AppendFloat(buf[:0], f, 'f', -1, 64), written)
}

// long returns the number if it is a whole one that fits 64 bits.
func (n *number) long() (int64, bool) {
	if n.fraction || n.whole > longDigits {
		return 0, false
	}
	v, err := literal.Decimal(n.plain, longDigits, 0)
	low := int64(v.LowBits())
	return low, err == nil && v.HighBits() == low>>63
}

// shortNumber reads the usual number at speed, as v × 10^-places: a minus, at
// most 18 characters, no zero in front, and digits on both sides of any mark.
func shortNumber(text []byte, mark byte) (v int64, places int, ok bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	if len(text) == 0 || len(text) > 18 || text[0] == '0' && len(text) > 1 && isDigit(text[1]) {
		return 0, 0, false
	}
	if len(text) <= 8 && cap(text) >= 8 {
		v, places, ok = digitsAtOnce(text, mark)
	} else {
		v, places, ok = digitsInTurn(text, mark)
	}
	if negative {
		return -v, places, ok && v != 0 // the sign of -0.0 would be lost
	}
	return v, places, ok
}

func digitsInTurn(text []byte, mark byte) (v int64, places int, ok bool) {
	for i, c := range text {
		if c-'0' <= 9 {
			v = v*10 + int64(c-'0')
			continue
		}
		if c != mark || places != 0 || i == 0 || i == len(text)-1 {
			return 0, 0, false
		}
		places = len(text) - 1 - i
	}
	return v, places, true
}

// digitsAtOnce is digitsInTurn in one word, with no branch on the length, which a
// processor cannot predict. It loads eight bytes, and drops those past the text.
func digitsAtOnce(text []byte, mark byte) (v int64, places int, ok bool) {
	const ones = 0x0101010101010101
	padding := uint(8-len(text)) * 8
	x := (binary.LittleEndian.Uint64(text[:8]) ^ '0'*ones) << padding
	if others := (x | (x + 0x76*ones)) & (0x80 * ones); others != 0 { // the top bit of each byte over 9
		at := uint(bits.TrailingZeros64(others)) &^ 7
		if others&(others-1) != 0 || byte(x>>at) != mark^'0' || at == padding || at == 56 {
			return 0, 0, false
		}
		before := uint64(1)<<at - 1
		x, places = x&^(before<<8|0xff)|x&before<<8, int(7-at/8)
	}
	x = (x * (10<<8 + 1)) >> 8 & 0x00ff00ff00ff00ff
	x = (x * (100<<16 + 1)) >> 16 & 0x0000ffff0000ffff
	return int64((x * (10000<<32 + 1)) >> 32), places, true
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16}

func isDigit(c byte) bool { return c-'0' <= 9 }

func cutDigits(text []byte) (digits, rest []byte) {
	end := 0
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	return text[:end], text[end:]
}
