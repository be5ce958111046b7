package parquetio

import (
	"hash/maphash"
)

// A dictionary numbers the distinct values of a column chunk in the order they
// first appear. Values are equal if their bytes are, so -0 and each NaN survive.
type dictionary struct {
	entries vector
	seed    maphash.Seed
	table   []bucket // open addressing, at most half full
}

type bucket struct {
	hash   uint32
	number int32 // the entry's index plus one; 0 marks an empty bucket
}

func newDictionary() *dictionary {
	return &dictionary{seed: maphash.MakeSeed(), table: make([]bucket, 64)}
}

func (d *dictionary) reset(width int) {
	d.entries.width = width
	d.entries.reset()
	clear(d.table)
}

// memory is what the dictionary holds, used or not.
func (d *dictionary) memory() int {
	return cap(d.entries.data) + 4*cap(d.entries.offsets) + 8*len(d.table)
}

// intern appends the index of each value to indices, adding those that are new.
func (d *dictionary) intern(indices []int32, values *vector) []int32 {
	out := extend(&indices, values.len())
	count := d.entries.len()
	for i := range out {
		value := values.at(i)
		hash := uint32(maphash.Bytes(d.seed, value))
		b := d.find(hash, value)
		if b.number != 0 {
			out[i] = b.number - 1
			continue
		}
		out[i] = int32(count)
		count++
		*b = bucket{hash, int32(count)}
		d.entries.append(value)
		if 2*count > len(d.table) {
			d.grow()
		}
	}
	return indices
}

// find returns the bucket that holds value, or the empty one where it belongs.
func (d *dictionary) find(hash uint32, value []byte) *bucket {
	mask := uint32(len(d.table) - 1)
	for i := hash; ; i++ {
		b := &d.table[i&mask]
		if b.number == 0 || b.hash == hash && string(d.entries.at(int(b.number-1))) == string(value) {
			return b
		}
	}
}

func (d *dictionary) grow() {
	table := make([]bucket, 2*len(d.table))
	mask := uint32(len(table) - 1)
	for _, b := range d.table {
		if b.number == 0 {
			continue
		}
		i := b.hash
		for table[i&mask].number != 0 {
			i++
		}
		table[i&mask] = b
	}
	d.table = table
}
