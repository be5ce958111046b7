package storage

import (
	"github.com/RoaringBitmap/roaring/v2"
)

// changes says what a commit did to the rows, leaving out those that were only
// rewritten. For a full load it is empty: everything changed.
type changes struct {
	// Arrived holds the paths of the files whose rows are all new or changed.
	Arrived []string `json:"arrived,omitempty"`

	Left []departure `json:"left,omitempty"`
}

// departure is the rows that left one file of the version before, as
// serialized roaring bitmaps of their positions.
type departure struct {
	Path string `json:"path"`

	// Replaced rows gave way to an arrived row of the same key.
	Replaced []byte `json:"replaced"`

	// Deleted rows took their key with them.
	Deleted []byte `json:"deleted"`
}

func newDeparture(replaced, deleted *roaring.Bitmap) (d departure, err error) {
	replaced.RunOptimize()
	deleted.RunOptimize()
	if d.Replaced, err = replaced.ToBytes(); err != nil {
		return d, err
	}
	d.Deleted, err = deleted.ToBytes()
	return d, err
}
