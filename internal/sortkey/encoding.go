package sortkey

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow/go/v15/arrow/decimal128"
)

// The first byte of a key.
const (
	null    = 0x00
	present = 0x01

	// An integer takes as few bytes as hold it, and its first byte says how
	// many: nonNegative+n, or negative-n.
	negative    = 0x7f
	nonNegative = 0x80
)

// What follows a zero byte in the key of a string.
const (
	endOfString = 0x01
	escapedZero = 0xff
)

const (
	signBit = 1 << 63
	nanBits = 0x7ff8 << 48
)

func appendInt(dst []byte, v int64) []byte {
	sign := v >> 63
	n := (bits.Len64(uint64(v^sign)) + 7) / 8
	dst = append(dst, byte(nonNegative+n)^byte(sign))
	return binary.BigEndian.AppendUint64(dst, uint64(v)<<uint(64-8*n))[:len(dst)+n]
}

func appendDecimal(dst []byte, v decimal128.Num) []byte {
	high, low := v.HighBits(), v.LowBits()
	if high == int64(low)>>63 {
		return appendInt(dst, int64(low))
	}
	sign := high >> 63
	n := 8 + (bits.Len64(uint64(high^sign))+7)/8
	var value [16]byte
	binary.BigEndian.PutUint64(value[:], uint64(high))
	binary.BigEndian.PutUint64(value[8:], low)
	return append(append(dst, byte(nonNegative+n)^byte(sign)), value[16-n:]...)
}

// cutInteger reads what appendInt or appendDecimal wrote.
func cutInteger(key []byte) (v decimal128.Num, rest []byte, ok bool) {
	var sign byte
	if key[0] <= negative {
		sign = 0xff
	}
	n := int(key[0]^sign) - nonNegative
	if n > 16 || n >= len(key) {
		return v, nil, false
	}
	var value [16]byte
	for i := range value {
		value[i] = sign
	}
	copy(value[16-n:], key[1:])
	return decimal128.New(int64(binary.BigEndian.Uint64(value[:])), binary.BigEndian.Uint64(value[8:])), key[1+n:], true
}

func appendFloat(dst []byte, v float64, signedZero bool) []byte {
	b := math.Float64bits(v)
	switch {
	case math.IsNaN(v):
		b = nanBits
	case v == 0 && !signedZero:
		b = 0
	}
	// Negative floats grow as their bits shrink, so all of theirs are flipped.
	b ^= uint64(int64(b)>>63) | signBit
	return binary.BigEndian.AppendUint64(append(dst, present), b)
}

func cutFloat(key []byte) (v float64, rest []byte, ok bool) {
	if len(key) < 9 || key[0] != present {
		return 0, nil, false
	}
	b := binary.BigEndian.Uint64(key[1:])
	return math.Float64frombits(b ^ (uint64(int64(^b)>>63) | signBit)), key[9:], true
}

func appendBytes(dst, v []byte) []byte {
	dst = append(dst, present)
	for {
		zero := bytes.IndexByte(v, 0)
		if zero < 0 {
			return append(append(dst, v...), 0, endOfString)
		}
		dst = append(append(dst, v[:zero]...), 0, escapedZero)
		v = v[zero+1:]
	}
}

func cutBytes(key []byte) (v, rest []byte, ok bool) {
	if key[0] != present {
		return nil, nil, false
	}
	for rest = key[1:]; ; {
		part, after, _ := bytes.Cut(rest, []byte{0})
		if len(after) == 0 {
			return nil, nil, false
		}
		v, rest = append(v, part...), after[1:]
		if after[0] != escapedZero {
			return v, rest, after[0] == endOfString
		}
		v = append(v, 0)
	}
}
