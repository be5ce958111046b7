package kafka

import (
	"encoding/binary"
	"slices"
)

// place is where an event stands in its database's log.
type place struct {
	// Position grows from event to event, for as long as the log is the same one.
	// Its last part is only a hint: in a compressed transaction all events have
	// one position, and each counts its rows from zero.
	Position [3]int64 `json:"position"`

	// Time is when the database made the change. It tells a new log, as after
	// a failover, from an old part of the same one.
	Time int64 `json:"time"`
}

func (p place) known() bool { return p.Position != [3]int64{} }

func (p place) before(other place) bool { return slices.Compare(p.Position[:], other.Position[:]) < 0 }

// behind reports whether an event is surely older than the one at other.
func (p place) behind(other place) bool {
	undated := p.Time == 0 && other.Time != 0 // as the rows of some snapshots are
	return p.known() && slices.Compare(p.Position[:2], other.Position[:2]) < 0 && p.Time <= other.Time && !undated
}

const (
	printBytes = 8
	maxPrints  = 512
)

// memory is what a partition knows its repeated events by. A connector that
// restarts sends its last events again, in their order, and a load that ended
// halfway through those would bring older rows back.
type memory struct {
	// Reached is the place of the last change, by origin.
	Reached map[string]place `json:"reached,omitempty"`

	// Prints are the fingerprints of the last events that had no place.
	Prints []byte `json:"prints,omitempty"`
}

func (m *memory) knows(e *event) bool {
	if e.place.known() {
		return e.place.behind(m.Reached[e.origin])
	}
	for at := 0; e.fingerprint != 0 && at+printBytes <= len(m.Prints); at += printBytes {
		if binary.BigEndian.Uint64(m.Prints[at:]) == e.fingerprint {
			return true
		}
	}
	return false
}

// note remembers an event that was applied. If that was a repeat after all, the
// events after it must be applied again too, so it takes the memory back.
func (m *memory) note(e *event) {
	switch last := m.Reached[e.origin]; {
	case e.action == read:
		// Changes that were under way during a snapshot stand before its place.
		if e.place.behind(last) {
			delete(m.Reached, e.origin)
		}
	case e.place.known():
		if m.Reached == nil {
			m.Reached = map[string]place{}
		}
		m.Reached[e.origin] = place{Position: e.place.Position, Time: max(e.place.Time, last.Time)}
	}
	if e.place.known() || e.fingerprint == 0 {
		return
	}
	if m.knows(e) {
		m.Prints = nil
	}
	m.Prints = binary.BigEndian.AppendUint64(m.Prints[max(len(m.Prints)-(maxPrints-1)*printBytes, 0):], e.fingerprint)
}
