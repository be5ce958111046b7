package storage

import "slices"

// fileList is files in order, any of which is replaced in constant time. A load may
// replace every file of a table.
type fileList struct {
	files []File

	// places has each file's index, once one was replaced. One that left is a zero File.
	places map[string]int
}

// all returns the list's own slice, which is good until the next replacement.
func (l *fileList) all() []File {
	if l.places != nil {
		l.files, l.places = slices.DeleteFunc(l.files, func(f File) bool { return f.Path == "" }), nil
	}
	return l.files
}

// replace puts a file in the place of old, or nothing if it has no rows. It reports
// whether old was in the list.
func (l *fileList) replace(old, replacement File) bool {
	if l.places == nil {
		l.places = make(map[string]int, len(l.files))
		for i, f := range l.files {
			l.places[f.Path] = i
		}
	}
	at, found := l.places[old.Path]
	if !found {
		return false
	}
	delete(l.places, old.Path)
	if l.files[at] = (File{}); replacement.Rows > 0 {
		l.files[at], l.places[replacement.Path] = replacement, at
	}
	return true
}
