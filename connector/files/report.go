package files

import (
	"fmt"
	"strings"
)

// report gathers notes about files, with one note for all that it is true of.
type report struct {
	notes  []*note
	byFact map[string]*note
}

type note struct {
	fact  string
	names []string // the first few
	count int
}

// add notes a fact about a file, or with no name about the load. A fact about
// a file reads on from its name: "is empty".
func (r *report) add(fact, name string) {
	const named = 5
	n := r.byFact[fact]
	if n == nil {
		if r.byFact == nil {
			r.byFact = map[string]*note{}
		}
		n = &note{fact: fact}
		r.byFact[fact], r.notes = n, append(r.notes, n)
	}
	if n.count++; name != "" && len(n.names) < named {
		n.names = append(n.names, name)
	}
}

// addEach is add for a fact that gets a note of its own for every file.
func (r *report) addEach(fact, name string) { r.add(name+" "+fact, "") }

func (r *report) send(to func(string)) {
	for _, n := range r.notes {
		names := strings.Join(n.names, ", ")
		switch {
		case len(n.names) == 0:
			to(n.fact)
		case n.count == 1:
			to(names + " " + n.fact)
		case n.count == len(n.names):
			to(fmt.Sprintf("each of %s %s", names, n.fact))
		default:
			to(fmt.Sprintf("each of %s and %d more %s", names, n.count-len(n.names), n.fact))
		}
	}
}
