package literal

import (
	"bytes"
	"math"
	"strconv"
	"unsafe"
)

// Float parses a number as a double, or NaN, Inf or Infinity in any letter
// case. The double must give the text's digits back when it is printed with as
// many: 0.1 and 0.10000000000000001 are fine, and 9007199254740993 is not.
func Float(text []byte) (float64, error) {
	digits, negative := cutSign(text)
	// Below 2^52 both operands are exact, so the division rounds correctly,
	// and doubles lie closer together than a step of the last digit.
	if v, places, ok := shortNumber(digits); ok && v < 1<<52 {
		f := float64(v) / float64(intPowers[places])
		if negative {
			f = -f
		}
		return f, nil
	}
	return longFloat(text, 64, "double")
}

// Float32 is [Float] for single precision.
func Float32(text []byte) (float32, error) {
	digits, negative := cutSign(text)
	const exactPlaces = 10 // the last power of ten that a float32 holds
	if v, places, ok := shortNumber(digits); ok && v < 1<<23 && places <= exactPlaces {
		f := float32(v) / float32(intPowers[places])
		if negative {
			f = -f
		}
		return f, nil
	}
	f, err := longFloat(text, 32, "float")
	return float32(f), err
}

func longFloat(text []byte, bits int, typeName string) (float64, error) {
	n, ok := scan(text)
	if !ok {
		return nonFinite(text)
	}
	f, err := strconv.ParseFloat(unsafe.String(&text[0], len(text)), bits)
	switch {
	case err != nil, f == 0 && n.len() > 0:
		return 0, refuse(text, "does not fit "+typeName)
	case f == 0, printsAs(f, n.len()-1, bits, &n), printsAs(f, -1, bits, &n):
		return f, nil
	}
	return 0, refuse(text, "has more digits than a "+typeName+" holds")
}

// printsAs reports whether f is n when printed with strconv's precision.
func printsAs(f float64, precision, bits int, n *number) bool {
	const longestDouble = 767 // digits
	var buf [64]byte
	printed, _ := scan(strconv.AppendFloat(buf[:0], f, 'e', min(precision, longestDouble), bits))
	return printed.sameMagnitude(n)
}

func nonFinite(text []byte) (float64, error) {
	word, negative := cutSign(text)
	switch {
	case bytes.EqualFold(word, []byte("nan")):
		return math.NaN(), nil
	case !bytes.EqualFold(word, []byte("inf")) && !bytes.EqualFold(word, []byte("infinity")):
		return 0, refuse(text, notNumber)
	case negative:
		return math.Inf(-1), nil
	}
	return math.Inf(1), nil
}
