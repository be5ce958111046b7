package parquetio

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/parquet-go/parquet-go/hashprobe"
)

// A dictionary numbers the distinct values of a column chunk in the order they
// first appear. Values are equal if their bytes are, so -0 and each NaN survive.
type dictionary struct {
	entries vector
	heads   []head                 // of the entries, unless they are numbers
	numbers *hashprobe.Uint64Table // by key: a number's own bits, or the hash of a string
	seed    maphash.Seed
	salt    head
	closed  bool // it takes no more values

	// source, if set, is the dictionary of a chunk that is being rewritten. The
	// values to intern are then indices into it, and renumbered holds for each
	// of those its new index plus one.
	source     *vector
	renumbered []int32
}

// A head is the first 15 bytes of a value and, up to 16, its length. That is all
// of most values in a dictionary, and compares without a call or a branch.
type head struct{ low, high uint64 }

const headBytes = 16

// internBlock values are looked up together, so that their cache misses overlap.
const internBlock = 256

func newDictionary(width int) *dictionary {
	return &dictionary{
		entries: newVector(width), numbers: hashprobe.NewUint64Table(0, 0.75),
		seed: maphash.MakeSeed(), salt: head{rand.Uint64(), rand.Uint64()},
	}
}

func (d *dictionary) reset(width int) {
	d.entries.resetTo(width)
	if d.numbers.Len() > 0 {
		d.numbers.Reset()
	}
	d.heads, d.renumbered, d.source, d.closed = d.heads[:0], d.renumbered[:0], nil, false
}

// memory is about what the entries need, with the slack of the tables that hold them.
func (d *dictionary) memory() int { return 3*d.entries.size()/2 + 24*d.entries.len() + 20*len(d.heads) }

// intern sets *indices to the index of each value, adding those that are new.
// It reports false if the dictionary is closed. Two values with one hash close it.
func (d *dictionary) intern(indices *[]int32, values *vector) bool {
	*indices = (*indices)[:0]
	for from, n := 0, values.len(); from < n && !d.closed; from += internBlock {
		found := extend(indices, min(internBlock, n-from))
		switch {
		case d.source != nil:
			d.renumber(found, view[int32](values.data)[from:])
		case values.width == 4 || values.width == 8:
			d.internNumbers(found, values, from)
		default:
			d.closed = !d.internStrings(found, values, from)
		}
	}
	return !d.closed
}

func (d *dictionary) internNumbers(found []int32, values *vector, from int) {
	var block [internBlock]uint64
	keys := block[:len(found)]
	if values.width == 8 {
		copy(keys, view[uint64](values.data)[from:])
	} else {
		for i, v := range view[uint32](values.data)[from:][:len(keys)] {
			keys[i] = uint64(v)
		}
	}
	next := int32(d.entries.len())
	if d.numbers.Probe(keys, found) == 0 {
		return
	}
	for i, index := range found {
		if index == next {
			d.entries.append(values.at(from + i))
			next++
		}
	}
}

// internStrings reports whether each value equals the entry that its hash led to.
func (d *dictionary) internStrings(found []int32, values *vector, from int) bool {
	var keys [internBlock]uint64
	var heads [internBlock]head
	long := false
	for i := range found {
		value := values.at(from + i)
		heads[i] = headOf(value)
		if len(value) < headBytes {
			high, low := bits.Mul64(heads[i].low^d.salt.low, heads[i].high^d.salt.high)
			keys[i] = high ^ low
		} else {
			keys[i], long = maphash.Bytes(d.seed, value), true
		}
	}
	if d.numbers.Probe(keys[:len(found)], found) > 0 {
		for i, index := range found {
			if int(index) == len(d.heads) {
				d.entries.append(values.at(from + i))
				extend(&d.heads, 1)[0] = heads[i]
			}
		}
	}
	var difference uint64
	for i, index := range found {
		difference |= (d.heads[index].low ^ heads[i].low) | (d.heads[index].high ^ heads[i].high)
	}
	for i := 0; long && i < len(found); i++ {
		if value := values.at(from + i); len(value) >= headBytes && string(value) != string(d.entries.at(int(found[i]))) {
			return false
		}
	}
	return difference == 0
}

func headOf(value []byte) head {
	n := uint(min(len(value), headBytes))
	if cap(value) < headBytes {
		value = append(make([]byte, 0, headBytes), value...)
	}
	value = value[:headBytes]
	kept := 8 * min(n, headBytes-1)
	return head{
		low:  binary.LittleEndian.Uint64(value) & (1<<kept - 1),
		high: binary.LittleEndian.Uint64(value[8:])&(1<<(max(kept, 64)-64)-1) | uint64(n)<<56,
	}
}

func (d *dictionary) renumber(found, old []int32) {
	if missing := d.source.len() - len(d.renumbered); missing > 0 {
		clear(extend(&d.renumbered, missing))
	}
	for i, index := range old[:len(found)] {
		if d.renumbered[index] == 0 {
			d.entries.append(d.source.at(int(index)))
			d.renumbered[index] = int32(d.entries.len())
		}
		found[i] = d.renumbered[index] - 1
	}
}
