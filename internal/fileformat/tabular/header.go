package tabular

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/internal/fold"
	"github.com/lakelift/lakelift/schema"
)

// HeadRecords is how many records [FindHeader] can make use of.
const HeadRecords = 50

// Header is the layout of a file's rows.
type Header struct {
	// Above counts the records before the first row of data.
	Above int

	// Serial, if it is set, spells the date that a number stands for, or
	// returns nil if it is no likely one.
	Serial func(number []byte) []byte

	// names has a name for each column. A column past the end of names, or
	// one marked as spare, exists only if it has a value.
	names []string
	spare []bool

	// written is the header as the file has it, to know it if it comes again.
	written []string

	// widths are the numbers of cells that a row may have. Nil allows any.
	widths []int

	// quotesAll says that the writer put every field in quotes, even NULL.
	quotesAll bool

	// wary marks the bytes that a blank row, a totals row or the header may
	// start with. A row that starts otherwise needs no closer look.
	wary [256]bool

	notes []string
	opts  *schema.FileOptions
}

// Locate returns the index of the header among the first records of a file,
// none of which is blank. It is the first, unless what stands above a later
// one can only be titles. ragged says that rows leave out blank cells at their end.
func Locate(head []Record, opts *schema.FileOptions, ragged bool) int {
	if opts.SkipRows != nil || headless(opts) {
		return 0
	}
	const mostTitles = 20
	found, widest := 0, 0
	for i := range min(len(head), mostTitles+1) {
		filled := head[i].Filled()
		if i > 0 && filled > widest && heads(&head[i], head[i+1:], ragged) && areTitles(head, i) {
			found = i
		}
		widest = max(widest, filled)
	}
	return found
}

func headless(opts *schema.FileOptions) bool { return opts.NoHeader || len(opts.ColumnNames) > 0 }

// heads reports whether a record could be the header of the rows below it.
func heads(r *Record, below []Record, ragged bool) bool {
	if len(below) == 0 {
		return !r.hasValues()
	}
	extent, _ := Commonest(below, (*Record).extent)
	width, _ := Commonest(below, (*Record).Width)
	fits := extent <= r.extent() && (ragged || width >= r.extent())
	return fits && (!r.hasValues() || r.Filled() > 2 && !resemble(r, &below[0]) && isSeries(r))
}

// isSeries reports whether the only values in a record are dates, as they are
// in a header with a column for each day.
func isSeries(r *Record) bool {
	dates := 0
	for i := range r.Cells {
		switch r.class(i) {
		case fileformat.Time:
			dates++
		case fileformat.Figure, fileformat.Truth:
			return false
		default:
		}
	}
	return dates > 1
}

// areTitles reports whether all the records above head[at] are titles, details
// of the export, or names for groups of columns.
func areTitles(head []Record, at int) bool {
	header := &head[at]
	apart := header.Line > head[at-1].Line+1
	// Words above numbers or dates are a header rather than a row.
	sure := at+1 < len(head) && head[at+1].hasValues() && !resemble(header, &head[at+1])
	for i := range head[:at] {
		r := &head[i]
		filled, padded := r.Filled(), r.Width() == header.Width()
		switch {
		case filled == 1 && r.first() == 1 && header.Width() == 2:
			return false // the header of an unnamed index and one column
		case filled == 1 && (apart || sure || padded || header.Filled() > 2 || bytes.HasPrefix(r.word(0), []byte("#"))):
		case filled == 2 && (apart || sure && header.Filled() > 3):
		case !r.hasValues() && sure && (apart || filled < r.extent()-r.first() || 2*filled <= header.Filled()):
		default:
			return false
		}
	}
	return true
}

// resemble reports whether two records have the same class of value wherever
// both have one, and not only words.
func resemble(a, b *Record) bool {
	typed := false
	for i := range a.Cells {
		if len(a.word(i)) == 0 || len(b.word(i)) == 0 {
			continue
		}
		class := a.class(i)
		if class != b.class(i) {
			return false
		}
		typed = typed || class != fileformat.Words
	}
	return typed
}

// isData reports whether a record in the header's place is one of the rows
// below it: it has a value where the next has, and no name above any.
func isData(r *Record, below []Record) bool {
	if len(below) == 0 {
		return r.hasValues() && !isSeries(r)
	}
	matches := false
	for i := range r.Cells {
		if fileformat.IsAbsent(r.word(i)) {
			continue
		}
		switch class, next := r.class(i), below[0].class(i); {
		case class == fileformat.Words && next != fileformat.Words:
			return false
		case class == next && class != fileformat.Words && class != fileformat.Year:
			matches = true
		}
	}
	return matches || resemble(r, &below[0])
}

// isRule reports whether a record is the dashes that underline a header.
func isRule(r *Record) bool {
	long := false
	for i := range r.Cells {
		word := r.word(i)
		if len(word) == 0 || len(bytes.Trim(word, "-")) > 0 {
			return false
		}
		long = long || len(word) > 2
	}
	return long && len(r.Cells) > 1
}

// Columns counts the cells of the header.
func (h *Header) Columns() int { return len(h.names) }

// FindHeader returns the layout of a file, given what [Locate] is.
func FindHeader(head []Record, opts *schema.FileOptions, ragged bool) (*Header, error) {
	h := &Header{opts: opts}
	if len(head) == 0 {
		return h, nil
	}
	width, _ := Commonest(head, (*Record).Width)
	given := make([]string, width)
	if len(opts.ColumnNames) > 0 {
		given = opts.ColumnNames
	}
	if !headless(opts) {
		at := Locate(head, opts, ragged)
		if err := h.take(head, at); err != nil {
			return nil, &fileformat.LineError{Line: head[at].Line, Err: err}
		}
		given = h.written
	}
	if len(given) > opts.MaxColumns {
		return nil, fileformat.TooManyColumns(opts.MaxColumns)
	}
	rows := head[h.Above:]
	h.name(given, rows)
	for c := range h.wary {
		h.wary[c] = c <= ' ' || c >= utf8.RuneSelf || strings.ContainsRune("tTgGsS(", rune(c)) ||
			len(h.written) > 0 && strings.HasPrefix(h.written[0], string(rune(c)))
	}
	if !ragged {
		h.allowWidths(rows)
	}
	h.quotesAll = !slices.ContainsFunc(head[max(h.Above-1, 0):], func(r Record) bool {
		return slices.ContainsFunc(r.Cells, func(c Cell) bool { return c.Kind != Quoted })
	})
	return h, nil
}

// take makes head[at] the header.
func (h *Header) take(head []Record, at int) error {
	r := &head[at]
	switch {
	case !utf8.Valid(r.Data) || bytes.IndexByte(r.Data, 0) >= 0:
		return fmt.Errorf("%w, or its `format`", fileformat.ErrNotText)
	case r.Fault != nil:
		return r.Fault
	case h.opts.SkipRows == nil && isData(r, head[at+1:]):
		return fileformat.OptionError("the first row looks like data, not like a header; " +
			"set `column_names` or `no_header: true`, or `skip_rows: 0` if it is the header")
	}
	if h.Above = at + 1; h.Above < len(head) && isRule(&head[h.Above]) {
		h.Above++
		h.notes = append(h.notes, "the dashes below the header were passed over")
	}
	for i := range r.Cells {
		h.written = append(h.written, string(r.word(i)))
	}
	if at > 0 {
		h.notes = append(h.notes, fmt.Sprintf("the header is on line %d, and what stands above it was passed over as a title", r.Line))
	}
	return nil
}

// name gives every column a name of its own.
func (h *Header) name(given []string, rows []Record) {
	taken := map[string]int{}
	for _, name := range given {
		taken[fileformat.Fold(tidy(name))] = 0
	}
	for i, name := range given {
		name = tidy(name)
		h.spare = append(h.spare, name == "" && !headless(h.opts) &&
			!slices.ContainsFunc(rows, func(r Record) bool { return len(r.word(i)) > 0 }))
		if name == "" {
			name = numbered(i)
		}
		key := fileformat.Fold(name)
		if taken[key]++; taken[key] > 1 {
			twin := name
			for ; ; taken[key]++ {
				name = twin + "_" + strconv.Itoa(taken[key])
				if _, clash := taken[fileformat.Fold(name)]; !clash {
					break
				}
			}
			taken[fileformat.Fold(name)] = 1
			h.notes = append(h.notes, fmt.Sprintf("a further column named %q was loaded as %q", twin, name))
		}
		h.names = append(h.names, name)
	}
}

// tidy joins the lines of a name, and leaves one space between its words.
func tidy(name string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(name, "\ufeff", "")), " ")
}

func numbered(i int) string { return "column" + strconv.Itoa(i+1) }

// allowWidths lets rows be as wide as the header, or differ from it by blank
// cells at the end if that is the writer's way. One row that differs has lost
// or gained a delimiter, and its values are in the wrong columns.
func (h *Header) allowWidths(rows []Record) {
	named := len(h.names)
	for named > 0 && h.spare[named-1] {
		named--
	}
	h.widths = []int{len(h.names), named}
	if width, count := Commonest(rows, (*Record).Width); count == len(rows) && width > len(h.names) &&
		!slices.ContainsFunc(rows, func(r Record) bool { return r.extent() > len(h.names) }) {
		h.widths[0] = width
	}
}

// Fits reports whether a record has as many cells as a row may.
func (h *Header) Fits(r *Record) bool {
	return h.widths == nil || len(r.Cells) == h.widths[1] || len(r.Cells) == h.widths[0] && r.extent() <= len(h.names)
}

// nameOf returns the name of the column at i.
func (h *Header) nameOf(i int) string {
	if i < len(h.names) {
		return h.names[i]
	}
	name := numbered(i)
	for fold.Contains(h.names, name) {
		name += "_"
	}
	return name
}
