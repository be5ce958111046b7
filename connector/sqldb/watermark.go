package sqldb

import (
	"slices"
	"time"

	"github.com/lakelift/lakelift/schema"
)

// maxMarks bounds a cursor's state.
const maxMarks = 32

// watermark says where a cursor is read from.
//
// A mark is the cursor's greatest committed value at some time. A transaction
// that begins later writes no lower value. So once every transaction that is
// still open began after a mark, no row below the mark can appear any more,
// and the mark becomes the watermark.
type watermark struct {
	Type schema.Type `json:"type"`
	// Value is nil while every row must be read.
	Value *string `json:"value,omitempty"`
	// Marks are those that wait to become Value, oldest first.
	Marks []mark `json:"marks,omitempty"`
}

type mark struct {
	At    time.Time `json:"at"`
	Value string    `json:"value"`
}

func (w *watermark) value() (value, bool) {
	if w.Value == nil {
		return value{Type: w.Type, Null: true}, false
	}
	return value{Type: w.Type, Text: *w.Value}, true
}

// note records the greatest value that was committed by the time at.
func (w *watermark) note(greatest value, at time.Time) {
	last := w.Value
	if len(w.Marks) > 0 {
		last = &w.Marks[len(w.Marks)-1].Value
	}
	if last != nil && *last == greatest.Text {
		return
	}
	w.Marks = append(w.Marks, mark{At: at.UTC(), Value: greatest.Text})
	if len(w.Marks) <= maxMarks {
		return
	}
	// To forget a mark only makes a later load read more. The one with the
	// closest neighbours costs least.
	gap := func(i int) time.Duration { return w.Marks[i+1].At.Sub(w.Marks[i-1].At) }
	closest := 1
	for i := 2; i < len(w.Marks)-1; i++ {
		if gap(i) < gap(closest) {
			closest = i
		}
	}
	w.Marks = slices.Delete(w.Marks, closest, closest+1)
}

// advance moves the watermark as far as is safe, given that no transaction
// which the snapshot misses began before horizon.
func (w *watermark) advance(horizon time.Time) {
	for len(w.Marks) > 0 && !w.Marks[0].At.After(horizon) {
		w.raise(value{Type: w.Type, Text: w.Marks[0].Value})
		w.Marks = w.Marks[1:]
	}
	if !isTemporal(w.Type) {
		return
	}
	// A time need not wait for its mark: whatever its zone, its clock went on
	// no faster than the server's.
	for _, m := range w.Marks {
		w.raise(value{Type: w.Type, Text: m.Value}.earlier(m.At.Sub(horizon)))
	}
}

func (w *watermark) raise(to value) {
	if from, ok := w.value(); !ok || !isTemporal(w.Type) || from.compare(to) < 0 {
		w.Value = &to.Text
	}
}

// turnBack follows a clock that was put back by d.
func (w *watermark) turnBack(d time.Duration) {
	if !isTemporal(w.Type) {
		return
	}
	if v, ok := w.value(); ok {
		w.Value = new(v.earlier(d).Text)
	}
	for i, m := range w.Marks {
		w.Marks[i].Value = value{Type: w.Type, Text: m.Value}.earlier(d).Text
	}
}
