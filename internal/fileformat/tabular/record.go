// Package tabular reads rows of cells under a header, as CSV files and
// spreadsheets hold them: it finds the header, and turns the rows into columns.
package tabular

import (
	"bytes"
	"slices"

	"github.com/lakelift/lakelift/internal/fileformat"
)

// Rows yields the records of a piece of a file.
type Rows interface {
	// Next returns a record that is valid until the next call, or nil at the end.
	Next() (*Record, error)

	// Last reports whether only blank records follow in the file.
	Last() bool
}

// Record is one row of a file.
type Record struct {
	// Data holds the text of the Cells.
	Data  []byte
	Cells []Cell

	Line int64

	// ASCII, if it is set, spares the check that Data is valid text.
	ASCII bool

	// Text is the record as the file has it.
	Text []byte

	// Fault says why the record cannot be divided into cells.
	Fault error
}

// Cell is a range of a record's Data.
type Cell struct {
	Start, End int32
	Kind       Kind
}

// Kind is what a file says about a cell.
type Kind uint8

// The kinds of cell.
const (
	Bare   Kind = iota // when empty it is NULL
	Quoted             // when empty it is the empty text
	Number             // with a decimal point
)

// Clone returns a record that shares no memory with r.
func (r *Record) Clone() Record {
	return Record{Data: bytes.Clone(r.Data), Cells: slices.Clone(r.Cells), Line: r.Line, Fault: r.Fault}
}

// Cell returns the text of the cell at i.
func (r *Record) Cell(i int) []byte { return r.Data[r.Cells[i].Start:r.Cells[i].End] }

// word returns the text at i without its spaces, or nothing past the last cell.
func (r *Record) word(i int) []byte {
	if i >= len(r.Cells) {
		return nil
	}
	return fileformat.Trim(r.Cell(i))
}

// first returns the index of the first cell that is not blank, or -1.
func (r *Record) first() int {
	for i := range r.Cells {
		if len(r.word(i)) > 0 {
			return i
		}
	}
	return -1
}

// Blank reports whether the record holds nothing but spaces.
func (r *Record) Blank() bool { return r.first() < 0 }

// extent returns the number of cells up to the last that is not blank.
func (r *Record) extent() int {
	n := len(r.Cells)
	for n > 0 && len(r.word(n-1)) == 0 {
		n--
	}
	return n
}

// Filled counts the cells that are not blank.
func (r *Record) Filled() (n int) {
	for i := range r.Cells {
		if len(r.word(i)) > 0 {
			n++
		}
	}
	return n
}

// class returns the broad kind of the cell at i. A blank one is words.
func (r *Record) class(i int) fileformat.Class { return fileformat.ClassOf(r.word(i)) }

// hasValues reports whether a cell holds what a header seldom does.
func (r *Record) hasValues() bool {
	for i := range r.Cells {
		if class := r.class(i); class != fileformat.Words && class != fileformat.Year {
			return true
		}
	}
	return false
}

// Commonest returns the measure that most records have, the greater of two
// that tie, and how many have it.
func Commonest(records []Record, measure func(*Record) int) (value, count int) {
	counts := map[int]int{}
	for i := range records {
		v := measure(&records[i])
		if counts[v]++; counts[v] > count || counts[v] == count && v > value {
			value, count = v, counts[v]
		}
	}
	return value, count
}

// Width returns the number of cells.
func (r *Record) Width() int { return len(r.Cells) }
