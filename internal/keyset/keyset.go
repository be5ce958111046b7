// Package keyset recognises the rows of some keys, of which it holds only keyed
// hashes.
package keyset

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
)

// hashSize is long enough that no other key will ever share a hash.
const hashSize = 16

// Set is keys of the same columns. It knows a key again in any type that its
// columns can widen to. Once it is filled, it is safe for concurrent use.
type Set struct {
	// Columns name the key's columns, in any letter case.
	Columns []string

	secret []byte
	hashes map[[hashSize]byte]struct{}
}

// New returns a set with no keys.
func New(secret []byte, columns []string) *Set {
	return &Set{Columns: columns, secret: secret, hashes: map[[hashSize]byte]struct{}{}}
}

// Add adds keys, which have the set's columns and no NULL. It returns the hashes
// that the set lacked, end to end, in an order that says nothing about the keys.
func (s *Set) Add(keys arrow.Record) []byte {
	var added [][]byte
	h := s.hasher(keys)
	for row := range int(keys.NumRows()) {
		// A column that widens to text keeps the second spelling.
		for _, spell := range []spelling{byValue, literal.Append} {
			if sum, _ := h.sum(row, spell); !s.has(sum) {
				s.hashes[sum], added = struct{}{}, append(added, sum[:])
			}
		}
	}
	slices.SortFunc(added, bytes.Compare)
	return slices.Concat(added...)
}

// AddHashes adds what [Set.Add] returned for the same secret and columns.
func (s *Set) AddHashes(hashes []byte) {
	for ; len(hashes) >= hashSize; hashes = hashes[hashSize:] {
		s.hashes[[hashSize]byte(hashes)] = struct{}{}
	}
}

func (s *Set) has(sum [hashSize]byte) bool {
	_, found := s.hashes[sum]
	return found
}

// Find calls found with each row that has one of the keys. Rows that lack one of
// the columns have none.
func (s *Set) Find(rows arrow.Record, found func(row int)) {
	h := s.hasher(rows)
	if h == nil {
		return
	}
	for row := range int(rows.NumRows()) {
		if sum, ok := h.sum(row, byValue); ok && s.has(sum) {
			found(row)
		}
	}
}

type hasher struct {
	columns []arrow.Array
	mac     hash.Hash
	buffer  []byte
}

func (s *Set) hasher(rows arrow.Record) *hasher {
	h := &hasher{mac: hmac.New(sha256.New, s.secret)}
	for _, name := range s.Columns {
		at := laketype.Index(rows.Schema(), name)
		if at < 0 {
			return nil
		}
		h.columns = append(h.columns, rows.Column(at))
	}
	return h
}

// sum reports false for a key that holds NULL.
func (h *hasher) sum(row int, spell spelling) (sum [hashSize]byte, ok bool) {
	text := h.buffer[:0]
	for _, column := range h.columns {
		if column.IsNull(row) {
			return sum, false
		}
		start := len(text)
		text = spell(text, column, row)
		text = binary.BigEndian.AppendUint32(text, uint32(len(text)-start))
	}
	h.mac.Reset()
	h.mac.Write(text)
	h.buffer = h.mac.Sum(text[:0])
	return [hashSize]byte(h.buffer), true
}

type spelling func(dst []byte, a arrow.Array, row int) []byte

// byValue spells equal values alike, whatever their types: 7 and 7.00, a date
// and its midnight.
func byValue(dst []byte, a arrow.Array, row int) []byte {
	switch a := a.(type) {
	case *array.Float32:
		return appendFloat(dst, float64(a.Value(row)))
	case *array.Float64:
		return appendFloat(dst, a.Value(row))
	}
	text := literal.Append(dst, a, row)
	switch dt := a.DataType().(type) {
	case *arrow.TimestampType:
		return bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("Z")), []byte(" 00:00:00"))
	case arrow.DecimalType:
		if dt.GetScale() > 0 {
			return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
		}
	}
	return text
}

func appendFloat(dst []byte, v float64) []byte {
	if v == 0 { // of either sign
		return append(dst, '0')
	}
	return literal.AppendFloat(dst, v, 64)
}
