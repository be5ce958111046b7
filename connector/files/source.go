// Package files loads the files of a folder or bucket.
package files

// Source reads the files of one [Place].
type Source struct {
	place Place
}

// Open returns the source for a local folder, or for a single file.
func Open(dir string) (*Source, error) { return New(folder(dir)), nil }

// New returns the source for a place.
func New(place Place) *Source { return &Source{place: place} }
