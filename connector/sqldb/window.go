package sqldb

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/sortkey"
)

// window says what the rows of one batch of a feed stand for. It nets them to one
// change for each key, so that the order among them no longer matters, and a log
// that alternates between inserts and deletes still gives large batches.
type window struct {
	deleted []bool
	// unchanged holds, by row, the fields that the log left out. It may end early.
	unchanged [][]int

	// keepsDeleted spares the row before a key's last delete, for a table that
	// marks it. The deletes then have to come last.
	keepsDeleted bool
}

// change is rows that have the same op, and lack the same columns.
type change struct {
	rows   arrow.Record
	op     connector.Op
	absent []int
}

func (w *window) len() int         { return len(w.deleted) }
func (w *window) add(deleted bool) { w.deleted = append(w.deleted, deleted) }
func (w *window) reset()           { w.deleted, w.unchanged = w.deleted[:0], w.unchanged[:0] }

// leaveOut marks a field of the row that is not added yet.
func (w *window) leaveOut(field int) {
	for len(w.unchanged) <= w.len() {
		w.unchanged = append(w.unchanged, nil)
	}
	w.unchanged[w.len()] = append(w.unchanged[w.len()], field)
}

func (w *window) leftOut(row int) []int {
	if row < len(w.unchanged) {
		return w.unchanged[row]
	}
	return nil
}

// net returns the last change of each key in rec.
func (w *window) net(rec arrow.Record, key []int) []change {
	if len(w.unchanged) == 0 && !slices.Contains(w.deleted, true) {
		return []change{{rows: rec}}
	}
	earlier, superseded := chainKeys(rec, key)
	donors := w.donors(rec, earlier)
	if w.keepsDeleted {
		w.spareDeleted(earlier, superseded)
	}
	var changes []change
	var members [][]int
	for row, deleted := range w.deleted {
		if superseded[row] {
			continue
		}
		c := change{op: connector.Delete}
		if !deleted {
			c = change{absent: slices.DeleteFunc(w.leftOut(row), func(field int) bool { return donors[field][row] >= 0 })}
		}
		at := slices.IndexFunc(changes, func(other change) bool { return other.op == c.op && slices.Equal(other.absent, c.absent) })
		if at < 0 {
			at, changes, members = len(changes), append(changes, c), append(members, nil)
		}
		members[at] = append(members[at], row)
	}
	for i := range changes {
		changes[i].rows = assemble(rec, members[i], donors)
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.op, b.op) })
	return changes
}

func (w *window) spareDeleted(earlier []int, superseded []bool) {
	for row, before := range earlier {
		if w.deleted[row] && !superseded[row] && before >= 0 && !w.deleted[before] {
			superseded[before] = false
		}
	}
}

// chainKeys finds, for each row, the one before it with the same key or else -1,
// and whether one follows.
func chainKeys(rec arrow.Record, key []int) (earlier []int, superseded []bool) {
	columns := make([]arrow.Array, len(key))
	for i, field := range key {
		columns[i] = rec.Column(field)
	}
	n, encoder, seed := int(rec.NumRows()), sortkey.NewEncoder(columns), maphash.MakeSeed()
	earlier, superseded = make([]int, n), make([]bool, n)
	latest := slices.Repeat([]int{-1}, 2*n) // an open-addressed table of rows
	var this, other []byte
	for row := range n {
		this = encoder.Append(this[:0], row)
		slot := int(maphash.Bytes(seed, this) % uint64(len(latest)))
		for ; latest[slot] >= 0; slot = (slot + 1) % len(latest) {
			if other = encoder.Append(other[:0], latest[slot]); slices.Equal(this, other) {
				superseded[latest[slot]] = true
				break
			}
		}
		earlier[row], latest[slot] = latest[slot], row
	}
	return earlier, superseded
}

// donors returns, for each field that some row leaves out, the row that has each
// row's value, or -1 where that came before the window.
func (w *window) donors(rec arrow.Record, earlier []int) [][]int {
	donors := make([][]int, rec.NumCols())
	for row, fields := range w.unchanged {
		for _, field := range fields {
			if donors[field] == nil {
				donors[field] = make([]int, w.len())
				for i := range donors[field] {
					donors[field][i] = i
				}
			}
			if donors[field][row] = -1; earlier[row] >= 0 {
				donors[field][row] = donors[field][earlier[row]]
			}
		}
	}
	return donors
}

func assemble(rec arrow.Record, rows []int, donors [][]int) arrow.Record {
	columns := make([]arrow.Array, rec.NumCols())
	for field := range columns {
		from := rows
		if donors[field] != nil {
			from = make([]int, len(rows))
			for i, row := range rows {
				from[i] = donors[field][row]
			}
		}
		columns[field] = batch.TakeArray(rec.Column(field), from)
	}
	return array.NewRecord(rec.Schema(), columns, int64(len(rows)))
}
