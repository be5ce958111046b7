package loader

import (
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/compaction"
	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/storage"
)

// yield is what one dataset brought to a load.
type yield struct {
	// label names the dataset in messages.
	label      string
	definition *datasetDefinition
	cursor     []string

	// description is empty if the dataset had no data. Its Schema is the
	// source's, and columns is that of the files.
	description connector.Description
	columns     *arrow.Schema

	harvest

	// state holds the entries that changed.
	state map[string]string
}

// harvest is what reading some chunks produced.
type harvest struct {
	parts []compaction.Part

	// reconciles says that a Keep batch came, even an empty one.
	reconciles bool

	read       int64
	counts     map[string]int64
	badRecords []storage.File
}

func (h *harvest) add(other harvest) {
	h.parts = append(h.parts, other.parts...)
	h.badRecords = append(h.badRecords, other.badRecords...)
	h.reconciles = h.reconciles || other.reconciles
	h.read += other.read
	for name, n := range other.counts {
		h.count(name, n)
	}
}

func (h *harvest) count(name string, n int64) {
	if h.counts == nil {
		h.counts = map[string]int64{}
	}
	h.counts[name] += n
}

// rowFiles returns the files that hold the rows as they were read.
func (h *harvest) rowFiles() (files []storage.File) {
	for _, part := range h.parts {
		if part.Role == compaction.Rows || part.Role == compaction.Resumed {
			files = append(files, part.File)
		}
	}
	return files
}

// merging tells compaction how a yield meets the stored rows.
func (l *load) merging(y *yield) compaction.Dataset {
	d := compaction.Dataset{
		ID: y.definition.ID, Parts: y.parts, Cursor: l.columns(y.cursor), LastRead: y.definition.LastRead,
		Rereads: y.description.Rereads, Replaces: y.description.Replaces, Reconciles: y.reconciles,
	}
	if y.columns != nil {
		volatile := l.columns(y.description.Volatile)
		d.Content = slices.DeleteFunc(l.columns(fieldNames(y.columns)), func(name string) bool { return slices.Contains(volatile, name) })
	}
	return d
}

// remember records what the dataset's next load needs.
func (l *load) remember(y *yield) {
	l.draft.SetState(y.definition.scope(), y.state)
	if y.columns == nil {
		return
	}
	y.definition.Columns, y.definition.Volatile = l.columns(fieldNames(y.columns)), y.description.Volatile
	if !l.draft.Changed() {
		return // its files are deleted, and the last read still holds all that it has
	}
	y.definition.LastRead = nil
	if l.needsLastRead(y) {
		y.definition.LastRead = y.rowFiles()
	}
	// Extracted files are what a damaged version is repaired from, but for a
	// partitioned table they would be a second copy of every row.
	if len(l.object.table.PartitionBy) == 0 || l.needsLastRead(y) {
		l.draft.Retain(y.rowFiles()...)
	}
}

// needsLastRead reports whether a row that the dataset reads again may have been
// displaced meanwhile. It cannot where the key is that of the only source.
func (l *load) needsLastRead(y *yield) bool {
	key := l.draft.Shape().Key
	return y.description.Rereads && len(key) > 0 &&
		(len(l.yields) > 1 || !slices.Equal(foldedSet(key), foldedSet(y.description.Key)))
}

// column returns a column's name as the draft spells it, or "" if it has none.
func (l *load) column(name string) string {
	s := l.draft.Shape().Schema
	if at := laketype.Index(s, name); at >= 0 {
		return s.Field(at).Name
	}
	return ""
}

// columns is column for several names. It leaves out those that the draft lacks.
func (l *load) columns(names []string) (spelt []string) {
	for _, name := range names {
		if name = l.column(name); name != "" {
			spelt = append(spelt, name)
		}
	}
	return spelt
}

func fieldNames(s *arrow.Schema) []string {
	names := make([]string, s.NumFields())
	for i := range names {
		names[i] = s.Field(i).Name
	}
	return names
}
