package literal

import (
	"fmt"
	"math"

	"github.com/apache/arrow/go/v15/arrow/decimal128"
)

const (
	notNumber = "is not a number"

	// int64Digits is how many digits always fit an int64.
	int64Digits = 18
)

// Int parses an optional sign and digits.
func Int(text []byte) (int64, error) {
	digits, negative := cutSign(text)
	if len(digits) == 0 || len(digits) > int64Digits {
		return longInt(text)
	}
	var v int64
	for _, c := range digits {
		if c -= '0'; c > 9 {
			return longInt(text)
		}
		v = v*10 + int64(c)
	}
	if negative {
		v = -v
	}
	return v, nil
}

// longInt is [Int] for text that may overflow or be something else.
func longInt(text []byte) (int64, error) {
	digits, negative := cutSign(text)
	if len(digits) == 0 || countDigits(digits) < len(digits) {
		if _, ok := scan(text); ok {
			return 0, refuse(text, "is not an integer")
		}
		return 0, refuse(text, notNumber)
	}
	limit := uint64(math.MaxInt64)
	if negative {
		limit++
	}
	var v uint64
	for _, c := range digits {
		d := uint64(c - '0')
		if v > (limit-d)/10 {
			return 0, refuse(text, "does not fit long")
		}
		v = v*10 + d
	}
	if negative {
		v = -v
	}
	return int64(v), nil
}

// Decimal parses a number, which may have an exponent, as a count of units of
// 10^-scale. Digits past the scale must be 0. It needs
// 0 <= scale <= precision <= 38.
func Decimal(text []byte, precision, scale int32) (decimal128.Num, error) {
	digits, negative := cutSign(text)
	if v, places, ok := shortNumber(digits); ok && places <= int(scale) {
		if shift := int(scale) - places; len(digits)+shift <= int64Digits {
			v *= intPowers[shift]
			if v < intPowers[min(precision, int64Digits)] {
				if negative {
					v = -v
				}
				return decimal128.New(v>>63, uint64(v)), nil
			}
		}
	}
	return longDecimal(text, precision, scale)
}

func longDecimal(text []byte, precision, scale int32) (decimal128.Num, error) {
	var v decimal128.Num
	n, ok := scan(text)
	if !ok {
		return v, refuse(text, notNumber)
	}
	if n.len() == 0 {
		return v, nil
	}
	shift := n.exponent + int64(scale)
	if shift < 0 {
		return v, refuse(text, fmt.Sprintf("has more digits after the point than decimal(%d,%d) holds", precision, scale))
	}
	if int64(n.len())+shift > int64(precision) {
		return v, refuse(text, fmt.Sprintf("does not fit decimal(%d,%d)", precision, scale))
	}
	ten := decimal128.FromU64(10)
	for i := range n.len() {
		v = v.Mul(ten).Add(decimal128.FromU64(uint64(n.digit(i) - '0')))
	}
	v = v.Mul(decimal128.GetScaleMultiplier(int(shift)))
	if n.negative {
		v = v.Negate()
	}
	return v, nil
}

var intPowers = [int64Digits + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// shortNumber reads a few digits with at most one point as v × 10^-places.
func shortNumber(text []byte) (v int64, places int, ok bool) {
	if len(text) > int64Digits {
		return 0, 0, false
	}
	point := -1
	for i, c := range text {
		switch d := c - '0'; {
		case d <= 9:
			v = v*10 + int64(d)
		case c == '.' && point < 0:
			point = i
		default:
			return 0, 0, false
		}
	}
	if point < 0 {
		return v, 0, len(text) > 0
	}
	return v, len(text) - 1 - point, len(text) > 1
}

// number is the digits of whole and fraction, read as one integer, times
// 10^exponent. They neither start nor end with 0, so zero has none.
type number struct {
	negative        bool
	whole, fraction []byte
	exponent        int64
}

func (n *number) len() int { return len(n.whole) + len(n.fraction) }

func (n *number) digit(i int) byte {
	if i < len(n.whole) {
		return n.whole[i]
	}
	return n.fraction[i-len(n.whole)]
}

// sameMagnitude reports whether two numbers are equal, sign aside.
func (n *number) sameMagnitude(other *number) bool {
	if n.len() != other.len() || n.exponent != other.exponent {
		return false
	}
	for i := range n.len() {
		if n.digit(i) != other.digit(i) {
			return false
		}
	}
	return true
}

// scan reads a number of any length in decimal notation.
func scan(text []byte) (n number, ok bool) {
	text, n.negative = cutSign(text)
	end := countDigits(text)
	n.whole, text = text[:end], text[end:]
	if len(text) > 0 && text[0] == '.' {
		end = 1 + countDigits(text[1:])
		n.fraction, text = text[1:end], text[end:]
	}
	if n.exponent, ok = scanExponent(text); !ok || n.len() == 0 {
		return n, false
	}

	n.fraction = trimTrailingZeros(n.fraction)
	n.exponent -= int64(len(n.fraction))
	if len(n.fraction) == 0 {
		trimmed := trimTrailingZeros(n.whole)
		n.exponent += int64(len(n.whole) - len(trimmed))
		n.whole = trimmed
	}
	if n.whole = trimLeadingZeros(n.whole); len(n.whole) == 0 {
		n.fraction = trimLeadingZeros(n.fraction)
	}
	return n, true
}

// scanExponent reads nothing, or an exponent such as e-7.
func scanExponent(text []byte) (exponent int64, ok bool) {
	if len(text) == 0 {
		return 0, true
	}
	digits, negative := cutSign(text[1:])
	if text[0] != 'e' && text[0] != 'E' || len(digits) == 0 || countDigits(digits) < len(digits) {
		return 0, false
	}
	const beyondAnyText = 1 << 40
	for _, c := range digits {
		exponent = min(exponent*10+int64(c-'0'), beyondAnyText)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, true
}

func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

// countDigits returns how many digits text starts with.
func countDigits(text []byte) int {
	for i, c := range text {
		if c-'0' > 9 {
			return i
		}
	}
	return len(text)
}

func trimLeadingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	return digits
}

func trimTrailingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	return digits
}
