package csvfile

import (
	"bytes"
	"errors"

	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/internal/fileformat/tabular"
)

var (
	// errShort says that the record goes on past what is buffered.
	errShort = errors.New("the record is incomplete")

	errUnclosed   = errors.New("a quote is never closed")
	errAfterQuote = errors.New("text follows a closing quote; double any quote within quotes, " +
		"or set `escape: \\` or `quote: none` if that is how the file is written")
)

// split takes the next record, whatever it holds.
func (s *scanner) split() error {
	text, r := s.buf[s.pos:], &s.record
	s.scratch, r.Cells = s.scratch[:0], r.Cells[:0]
	for i := 0; ; i += len(s.delimiter) {
		for s.spaced && i < len(text) && text[i] == ' ' {
			i++
		}
		cell := tabular.Cell{Start: int32(len(s.scratch))}
		if i < len(text) && int(text[i]) == s.quote {
			cell.Kind = tabular.Quoted
			var closed bool
			if i, closed = s.quoted(text, i+1); !closed {
				return s.giveUp(errUnclosed)
			}
		} else {
			i = s.bare(text, i)
		}
		cell.End = int32(len(s.scratch))
		if r.Cells = append(r.Cells, cell); len(r.Cells) > s.maxColumns {
			return fileformat.TooManyColumns(s.maxColumns)
		}
		switch {
		case s.atDelimiter(text[i:]):
		case i == len(text) || text[i] == '\n' || text[i] == '\r':
			r.Data = s.scratch
			return s.endRecord(i)
		case len(text)-i < len(s.delimiter) && !s.eof:
			return errShort
		default:
			return s.takeLine(errAfterQuote)
		}
	}
}

func (s *scanner) atDelimiter(text []byte) bool {
	n := len(s.delimiter)
	return n > 0 && len(text) >= n && text[0] == s.delimiter[0] && (n == 1 || string(text[:n]) == s.delimiter)
}

// bare copies a field that is not in quotes, and returns where it ends.
func (s *scanner) bare(text []byte, i int) int {
	for {
		start := i
		for i < len(text) && !s.stops[text[i]] {
			i++
		}
		s.scratch = append(s.scratch, text[start:i]...)
		if i == len(text) || text[i] == '\n' || text[i] == '\r' || s.atDelimiter(text[i:]) {
			return i
		}
		i = s.literal(text, i)
	}
}

// literal copies the byte at i, or the one after it if that is escaped. An
// escape before an ordinary character stays, so that \N is still known.
func (s *scanner) literal(text []byte, i int) int {
	if int(text[i]) == s.escape && i+1 < len(text) && (s.stops[text[i+1]] || int(text[i+1]) == s.quote) {
		i++
	}
	s.scratch = append(s.scratch, text[i])
	return i + 1
}

// quoted copies a field from after its opening quote, and returns where it
// ends, spaces after the closing quote included.
func (s *scanner) quoted(text []byte, i int) (end int, closed bool) {
	for {
		n := s.indexQuote(text[i:])
		if n < 0 {
			return 0, false
		}
		s.scratch = append(s.scratch, text[i:i+n]...)
		i += n
		switch {
		case int(text[i]) != s.quote:
			i = s.literal(text, i)
		case i+1 < len(text) && int(text[i+1]) == s.quote:
			s.scratch = append(s.scratch, text[i])
			i += 2
		default:
			for i++; i < len(text) && text[i] == ' ' && !s.atDelimiter(text[i:]); {
				i++
			}
			return i, true
		}
	}
}

// indexQuote returns the index of the first quote or escape, or -1.
func (s *scanner) indexQuote(text []byte) int {
	if s.escape == none {
		return bytes.IndexByte(text, byte(s.quote))
	}
	for i, c := range text {
		if int(c) == s.quote || int(c) == s.escape {
			return i
		}
	}
	return -1
}

// giveUp handles a record that is still open at the end of the buffer.
func (s *scanner) giveUp(fault error) error {
	switch {
	case !s.eof:
		return errShort
	case s.cut:
		return fileformat.ErrSplit
	}
	return s.takeLine(fault)
}

// takeLine makes a record of one line. A malformed record is never longer, so
// that a stray quote does not take the next ones with it.
func (s *scanner) takeLine(fault error) error {
	text, r := s.buf[s.pos:], &s.record
	end := bytes.IndexAny(text, "\r\n")
	if end < 0 {
		end = len(text)
	}
	r.Data, r.Cells, r.Fault = text[:end], append(r.Cells[:0], tabular.Cell{End: int32(end)}), fault
	return s.endRecord(end)
}

// endRecord moves past a record of this length, and its line end.
func (s *scanner) endRecord(length int) error {
	text := s.buf[s.pos:]
	switch {
	case length+1 >= len(text) && !s.eof:
		return errShort
	case length == len(text) && s.cut:
		return fileformat.ErrSplit
	}
	s.record.Text = text[:length]
	length += fileformat.LineEnd(text[length:])
	s.lines += fileformat.CountLines(text[:length])
	s.pos += length
	return nil
}
