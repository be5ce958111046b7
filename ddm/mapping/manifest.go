package mapping

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/lakelift/lakelift/internal/fold"
	"github.com/lakelift/lakelift/schema"
)

// Manifest describes one complete set: table versions, and the formula files,
// filters and join maps that belong to exactly those. It is the Manifest of a
// [storage.DDMSet].
//
// A table's live rows are numbered from zero through the files of its version, in the
// order of [storage.Snapshot].Files.
type Manifest struct {
	// Definitions are the newest that a job has declared, by name. One has no
	// entry while its object is not loaded, or has never been built.
	Definitions []Definition `json:"definitions"`

	// Entries are the stored objects and aliases, by name. An entry that could not
	// be built stays as it was, and so do those that it is joined to.
	Entries []Entry `json:"entries"`

	// Erased is the number of the last set that followed an erase, or 0. No set
	// before it is served any more.
	Erased int64 `json:"erased,omitempty"`
}

// Definition is what a plan says about how an object is mapped and served. It
// holds nothing about sources, and no variable's value.
type Definition struct {
	// Name is schema.object.
	Name string `json:"name"`

	// Stored says that the object has rows of its own in the lake, and Derived
	// that they are computed from other objects.
	Stored  bool `json:"stored,omitempty"`
	Derived bool `json:"derived,omitempty"`

	// Of names what an alias stands for, as schema.object, and Key is its own key.
	Of  string   `json:"of,omitempty"`
	Key []string `json:"key,omitempty"`

	// PastOf names the object whose history or snapshots these are, and whose
	// security filter holds for them.
	PastOf string `json:"past_of,omitempty"`

	Formulas             []schema.Formula `json:"formulas,omitempty"`
	Joins                []schema.Join    `json:"joins,omitempty"`
	LoadFilter           string           `json:"load_filter,omitempty"`
	PerformanceOptimized schema.Switch    `json:"performance_optimized,omitempty"`

	SecurityFilter schema.SecurityFilter `json:"security_filter,omitempty"`

	// View is the SQL of a view, which has no entry, and Comment describes it.
	View    string `json:"view,omitempty"`
	Comment string `json:"comment,omitempty"`

	// Variables holds a hash of each variable that the formulas and the filter
	// use, by lower-case name, and Declared is when the job began that first
	// said all this. [NewBuilder] fills in both.
	Variables map[string]string `json:"variables,omitempty"`
	Declared  time.Time         `json:"declared,omitzero"`
}

// Entry is an object as one set has it.
type Entry struct {
	// Name is that of its [Definition].
	Name string `json:"name"`

	// Table names the entry that has the rows: itself, unless it is an alias. An
	// alias has that entry's formulas and filter, and only a key and joins of its own.
	Table string `json:"table"`

	// Version is that of Table, and Job the one that committed it.
	Version int64  `json:"version"`
	Job     string `json:"job,omitempty"`

	// Key names the columns that identify a row, if any do.
	Key []string `json:"key,omitempty"`

	// Inputs names the objects and aliases that a derived object's rows were
	// computed from, by any number of steps, in lower case.
	Inputs []string `json:"inputs,omitempty"`

	// Formulas are in the order of their declaration. Each of the Layers holds
	// the one before and more, so the last has all their values.
	Formulas []FormulaColumn `json:"formulas,omitempty"`
	Layers   []Layer         `json:"layers,omitempty"`

	// Filter has the one boolean column [FilterColumn]. It is nil if all rows are held.
	Filter *Layer `json:"filter,omitempty"`

	// Joins are the declared ones, and Lookups those that formulas imply.
	Joins   []JoinMap `json:"joins,omitempty"`
	Lookups []JoinMap `json:"lookups,omitempty"`

	// Clock says, by a hash of each expression, whether it depends on the clock.
	// Tick is the job that last computed those that do.
	Clock map[string]bool `json:"clock,omitempty"`
	Tick  string          `json:"tick,omitempty"`
}

// FormulaColumn is a formula whose values a set holds.
type FormulaColumn struct {
	Name string `json:"name"`

	// Reads names the objects and aliases that its values come from through
	// joins and lookups, also by way of other formulas.
	Reads []string `json:"reads,omitempty"`

	// Paths are the chains of join maps that lead to those, from its own table.
	Paths [][]Hop `json:"paths,omitempty"`
}

// Hop names a join map, among the Joins and Lookups of an entry.
type Hop struct {
	Entry string `json:"entry"`
	Join  string `json:"join"`
}

// FilterColumn is true, and never NULL, for the rows that a load filter keeps.
const FilterColumn = "lakelift_filter"

// Layer is columns that were computed together. They are in ddm/schemas, in one
// Parquet file for each of the table's, row for row.
type Layer struct {
	// Digest is a hash of all that the values depend on, beside their own row.
	Digest string `json:"digest"`

	// Columns are their names and types, as a Delta schema.
	Columns string `json:"columns"`

	// Files holds each file's name by the ID that the table's file had when it
	// was computed. The rows that were dead by then are NULL.
	Files map[string]string `json:"files"`
}

// JoinMap points each child row at its parent. It is an Arrow IPC file in
// ddm/joins with one record batch, not compressed, of one int32 column without
// NULLs: the number of the parent's row, or -1. Load filters play no part in it.
type JoinMap struct {
	// Name is the join's, and Parent that of the parent's entry, which may be an alias.
	Name   string `json:"name"`
	Parent string `json:"parent"`

	// File is its name in the lake. The values are little-endian, and start at
	// Offset, which is a multiple of 8.
	File   string `json:"file"`
	Offset int64  `json:"offset"`

	// Digest is a hash of all that it depends on, beside the child's files.
	Digest string `json:"digest"`

	// Paths are those of the formulas that the join is on, from the child.
	Paths [][]Hop `json:"paths,omitempty"`

	// Parts describe the rows of each of the child's files, in order.
	Parts []JoinPart `json:"parts"`
}

// JoinPart counts the rows of one of a child's files, and those of them that
// match no parent, or several.
type JoinPart struct {
	ID        string `json:"id"`
	Rows      int64  `json:"rows"`
	Orphans   int64  `json:"orphans,omitempty"`
	Ambiguous int64  `json:"ambiguous,omitempty"`

	// Checksum is the CRC-32 of its values.
	Checksum uint32 `json:"checksum"`
}

// ParseManifest reads the Manifest of a [storage.DDMSet], which may be empty.
func ParseManifest(data []byte) (*Manifest, error) {
	m := &Manifest{}
	if len(data) == 0 {
		return m, nil
	}
	if err := json.Unmarshal(data, m); err != nil {
		return nil, fmt.Errorf("the DDM manifest is damaged: %w", err)
	}
	return m, nil
}

// Definition returns the definition of a name in any letter case, or nil.
func (m *Manifest) Definition(name string) *Definition {
	if at, found := slices.BinarySearchFunc(m.Definitions, name, func(d Definition, name string) int { return fold.Compare(d.Name, name) }); found {
		return &m.Definitions[at]
	}
	return nil
}

// Entry returns the entry of a name in any letter case, or nil.
func (m *Manifest) Entry(name string) *Entry {
	if at, found := slices.BinarySearchFunc(m.Entries, name, func(e Entry, name string) int { return fold.Compare(e.Name, name) }); found {
		return &m.Entries[at]
	}
	return nil
}
