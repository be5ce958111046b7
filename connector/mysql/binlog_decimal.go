package mysql

import (
	"bytes"
	"fmt"

	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/schema"
)

// A stored decimal is groups of nine digits in four bytes, counted outwards
// from the point. The first bit is set for a positive number, and a negative
// one has every bit inverted.
const groupDigits = 9

var (
	groupSize  = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}
	groupRange = [groupDigits + 1]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}
)

// decimalGroups returns how many digits each group has.
func decimalGroups(precision, scale int) (groups []int) {
	for whole := precision - scale; whole > 0; whole -= groups[len(groups)-1] {
		groups = append(groups, (whole-1)%groupDigits+1)
	}
	for ; scale > 0; scale -= groupDigits {
		groups = append(groups, min(scale, groupDigits))
	}
	return groups
}

func decimalSize(precision, scale int) (size int) {
	for _, digits := range decimalGroups(precision, scale) {
		size += groupSize[digits]
	}
	return size
}

// walkDecimal visits the groups of a stored decimal.
func walkDecimal(raw []byte, groups []int, visit func(digits int, value uint64)) (negative bool) {
	negative = raw[0]&0x80 == 0
	for i, digits := range groups {
		size := groupSize[digits]
		value := bigEndian(raw[:size])
		if i == 0 {
			value ^= 0x80 << (8*size - 8)
		}
		if negative {
			value ^= 1<<(8*size) - 1
		}
		visit(digits, value)
		raw = raw[size:]
	}
	return negative
}

func decimalDecoder(precision, scale int, to schema.Type, zerofill bool) decodeFunc {
	if to == schema.String {
		return textDecoder(func(text, raw []byte) ([]byte, error) {
			return appendDecimal(text, raw, precision, scale, zerofill), nil
		})
	}
	groups := decimalGroups(precision, scale)
	return func(f *sqldb.Field, raw []byte) error {
		var n decimal128.Num
		negative := walkDecimal(raw, groups, func(digits int, value uint64) {
			if n.HighBits() == 0 && n.LowBits() < 1<<32 {
				n = decimal128.FromU64(n.LowBits()*groupRange[digits] + value)
			} else {
				n = n.Mul(decimal128.FromU64(groupRange[digits])).Add(decimal128.FromU64(value))
			}
		})
		if negative {
			n = n.Negate()
		}
		f.AppendDecimal(n)
		return nil
	}
}

func appendDecimal(text, raw []byte, precision, scale int, zerofill bool) []byte {
	var all []byte
	if walkDecimal(raw, decimalGroups(precision, scale), func(digits int, value uint64) { all = fmt.Appendf(all, "%0*d", digits, value) }) {
		text = append(text, '-')
	}
	whole, part := all[:len(all)-scale], all[len(all)-scale:]
	if !zerofill {
		whole = bytes.TrimLeft(whole, "0")
	}
	if text = append(text, whole...); len(whole) == 0 {
		text = append(text, '0')
	}
	if scale > 0 {
		text = append(append(text, '.'), part...)
	}
	return text
}
