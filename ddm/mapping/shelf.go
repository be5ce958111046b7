package mapping

import (
	"maps"
	"slices"
	"strings"
)

// shelf holds, by digest, the files that a builder may reuse: those of the sets
// that it has open, and those that it made. [Builder.mu] guards it.
type shelf struct {
	layers map[string]map[string]string
	maps   map[string][]JoinMap

	// made holds the names of the files that the builder made.
	made map[string]bool
}

func newShelf() shelf {
	return shelf{layers: map[string]map[string]string{}, maps: map[string][]JoinMap{}, made: map[string]bool{}}
}

func (s shelf) addEntry(e Entry) {
	for _, l := range e.allLayers() {
		s.addLayer(l)
	}
	for _, m := range slices.Concat(e.Joins, e.Lookups) {
		s.addMap(m)
	}
}

// addLayer lets the newer file win, so that a job takes over what another has published.
func (s shelf) addLayer(l Layer) {
	if s.layers[l.Digest] == nil {
		s.layers[l.Digest] = map[string]string{}
	}
	maps.Copy(s.layers[l.Digest], l.Files)
}

func (s shelf) addMap(m JoinMap) { s.maps[m.Digest] = append([]JoinMap{m}, s.maps[m.Digest]...) }

func (b *Builder) withShelf(use func(shelf)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	use(b.shelf)
}

func (e *Entry) allLayers() []Layer {
	if e.Filter == nil {
		return e.Layers
	}
	return append(slices.Clone(e.Layers), *e.Filter)
}

// files returns the names of all the entry's own.
func (e *Entry) files() (names []string) {
	for _, l := range e.allLayers() {
		names = slices.AppendSeq(names, maps.Values(l.Files))
	}
	for _, m := range slices.Concat(e.Joins, e.Lookups) {
		names = append(names, m.File)
	}
	return names
}

// neighbours returns the names of the entries that this one refers to.
func (e *Entry) neighbours() []string {
	names := []string{e.Table}
	for _, m := range slices.Concat(e.Joins, e.Lookups) {
		names = append(names, m.Parent)
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.EqualFold(name, e.Name) })
}
