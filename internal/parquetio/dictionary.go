package parquetio

import (
	"hash/maphash"

	"github.com/parquet-go/parquet-go/hashprobe"
)

// A dictionary numbers the distinct values of a column chunk in the order they
// first appear. Values are equal if their bytes are, so -0 and each NaN survive.
type dictionary struct {
	entries vector
	numbers *hashprobe.Uint64Table // by key: a number's own bits, or the hash of a string
	seed    maphash.Seed
	closed  bool // it takes no more values
}

func newDictionary(width int) *dictionary {
	return &dictionary{entries: newVector(width), numbers: hashprobe.NewUint64Table(0, 0.75), seed: maphash.MakeSeed()}
}

func (d *dictionary) reset(width int) {
	d.entries.resetTo(width)
	d.numbers.Reset()
	d.closed = false
}

// memory is what the dictionary holds, used or not.
func (d *dictionary) memory() int {
	return cap(d.entries.data) + 4*cap(d.entries.offsets) + 16*d.numbers.Cap()
}

// intern sets *indices to the index of each value, adding those that are new.
// It reports false if the dictionary is closed. Two values with one hash close it.
func (d *dictionary) intern(indices *[]int32, values *vector) bool {
	*indices = (*indices)[:0]
	var keys [256]uint64 // looked up together, so that their cache misses overlap
	for from, n := 0, values.len(); from < n && !d.closed; from += len(keys) {
		block := keys[:min(len(keys), n-from)]
		exact := d.fillKeys(block, values, from)
		found := extend(indices, len(block))
		if added := d.numbers.Probe(block, found); added > 0 || !exact {
			d.closed = !d.record(found, values, from, exact)
		}
	}
	return !d.closed
}

// fillKeys makes the keys of values from an index on, and reports whether equal
// keys are sure to mean equal values.
func (d *dictionary) fillKeys(keys []uint64, values *vector, from int) (exact bool) {
	switch values.width {
	case 4:
		for i, v := range view[uint32](values.data)[from:][:len(keys)] {
			keys[i] = uint64(v)
		}
	case 8:
		copy(keys, view[uint64](values.data)[from:])
	default:
		for i := range keys {
			keys[i] = maphash.Bytes(d.seed, values.at(from+i))
		}
		return false
	}
	return true
}

// record adds the values that got new indices, and reports whether the others
// equal the entries at theirs.
func (d *dictionary) record(indices []int32, values *vector, from int, exact bool) bool {
	next := int32(d.entries.len())
	for i, index := range indices {
		if index == next {
			d.entries.append(values.at(from + i))
			next++
		} else if !exact && string(d.entries.at(int(index))) != string(values.at(from+i)) {
			return false
		}
	}
	return true
}
