package compaction

import (
	"iter"

	"github.com/zeebo/xxh3"

	"github.com/lakelift/lakelift/internal/sortkey"
)

// keyRun holds the keys of some rows of a window. Each step is done for all of
// them before the next, since a processor waits if it reads bytes that it has only
// just written, and can overlap the cache misses of one short loop.
type keyRun struct {
	data []byte
	keys []hashedKey
}

type hashedKey struct {
	hash       uint64
	start, end int // in data
	row        int // of the window
}

const (
	keyRunRows  = 512
	keyRunBytes = 64 << 10
)

// over fills the run with the next of a window's selected rows, at each step.
func (r *keyRun) over(w window, key *sortkey.Encoder) iter.Seq[*keyRun] {
	return func(yield func(*keyRun) bool) {
		for next, rows := 0, int(w.NumRows()); next < rows; {
			data, keys := r.data[:0], r.keys[:0]
			for ; next < rows && len(keys) < keyRunRows && len(data) < keyRunBytes; next++ {
				if w.only == nil || w.only.has(w.first+uint32(next)) {
					start := len(data)
					data = key.Append(data, next)
					keys = append(keys, hashedKey{start: start, end: len(data), row: next})
				}
			}
			for i := range keys {
				keys[i].hash = xxh3.Hash(data[keys[i].start:keys[i].end])
			}
			if r.data, r.keys = data, keys; !yield(r) {
				return
			}
		}
	}
}

// addTo sets a filter's bit for each key.
func (r *keyRun) addTo(filter *marks) {
	for _, k := range r.keys {
		filter.set(uint32(k.hash & uint64(filter.rows-1)))
	}
}

// keepIn drops the keys that a filter rules out. Nobody may be adding to it.
func (r *keyRun) keepIn(filter *marks) {
	words, mask, kept := filter.write(), uint64(filter.rows-1), 0
	for _, k := range r.keys {
		r.keys[kept] = k
		kept += int(words[k.hash&mask/64] >> (k.hash % 64) & 1)
	}
	r.keys = r.keys[:kept]
}
