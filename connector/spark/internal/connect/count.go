package connect

import (
	"strings"

	"github.com/google/uuid"
)

// written is the label under which [Session.Write] counts its rows.
const written = ""

// Count has Spark work out an aggregate, a 64-bit integer, as the rows go by on
// their way to [Session.Write]. [Session.Counts] then has it under the label.
func (r Relation) Count(label, aggregate string) Relation {
	name := uuid.NewString() + " " + label
	return Relation{message{}.bytes(29, message{}.bytes(1, r.encoded).text(2, name).bytes(3, expression(aggregate+" AS n")))}
}

// countsIn adds a response's counts to those by name.
func countsIn(response message, counts map[string]int64) {
	for _, f := range response.fields() {
		if f.id != 6 {
			continue
		}
		if count := f.bytes.get(2, 7); count.id != 0 {
			counts[string(f.bytes.get(1).bytes)] = int64(count.number)
		}
	}
}

// tally takes the counts of one write, and returns its rows or -1.
func (s *Session) tally(counts map[string]int64) (rows int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows, s.counts = -1, map[string]int64{}
	for name, n := range counts {
		if _, label, _ := strings.Cut(name, " "); label == written {
			rows = n
		} else if n != 0 {
			s.counts[label] += n
		}
	}
	return rows
}

// Counts returns, by label, the sums that the last write counted, but for zeros.
func (s *Session) Counts() map[string]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}
