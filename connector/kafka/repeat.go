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

func (p place) beside(other place) bool { return slices.Equal(p.Position[:2], other.Position[:2]) }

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

	// Prints are the fingerprints of the last events, all of one place or of none.
	Prints []byte `json:"prints,omitempty"`

	// Due is how many of the last place's events a run of repeats has yet to bring.
	Due int `json:"due,omitempty"`
}

// knows reports whether an event is a repeat. Different events may share a place
// and even a fingerprint, so those of the last place are applied again, which
// leaves each key as it was. Only a table that appends must tell them apart.
func (m *memory) knows(e *event, appends bool) bool {
	last := m.Reached[e.origin]
	switch {
	case !e.place.known():
		return m.printed(e)
	case e.place.behind(last):
		m.Due = len(m.Prints) / printBytes
		return true
	case !appends || !e.place.beside(last) || !m.printed(e):
		return false
	case m.Due > 0:
		m.Due--
		return true
	}
	return len(e.key) > 0 // rows that have no key may be alike
}

func (m *memory) printed(e *event) bool {
	for at := 0; e.fingerprint != 0 && at+printBytes <= len(m.Prints); at += printBytes {
		if binary.BigEndian.Uint64(m.Prints[at:]) == e.fingerprint {
			return true
		}
	}
	return false
}

// note remembers an event that was applied. If that was a repeat after all, the
// events after it must be applied again too. So one that could not have been
// known as a repeat takes the memory back.
func (m *memory) note(e *event) {
	last := m.Reached[e.origin]
	if e.place.known() && !e.place.beside(last) || !e.place.known() && (e.fingerprint == 0 || m.printed(e)) {
		m.Prints = nil
	}
	// Changes that were under way during a snapshot stand before its place.
	if e.action == read || !e.place.known() {
		delete(m.Reached, e.origin)
	} else {
		if m.Reached == nil {
			m.Reached = map[string]place{}
		}
		m.Reached[e.origin] = place{Position: e.place.Position, Time: max(e.place.Time, last.Time)}
	}
	if m.Due = 0; e.fingerprint != 0 {
		m.Prints = binary.BigEndian.AppendUint64(m.Prints[max(len(m.Prints)-(maxPrints-1)*printBytes, 0):], e.fingerprint)
	}
}
