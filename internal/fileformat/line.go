package fileformat

import "bytes"

// LineEnd returns the length of the line end that text starts with: CR LF, LF,
// CR or none.
func LineEnd(text []byte) int {
	switch {
	case len(text) > 1 && text[0] == '\r' && text[1] == '\n':
		return 2
	case len(text) > 0 && (text[0] == '\n' || text[0] == '\r'):
		return 1
	}
	return 0
}

// CutLine returns the first line of text and what follows its line end.
func CutLine(text []byte) (line, rest []byte) {
	end := bytes.IndexAny(text, "\r\n")
	if end < 0 {
		return text, nil
	}
	return text[:end], text[end+LineEnd(text[end:]):]
}

// CountLines counts the line ends in text.
func CountLines(text []byte) int64 {
	n := bytes.Count(text, []byte("\n"))
	for {
		cr := bytes.IndexByte(text, '\r')
		if cr < 0 {
			return int64(n)
		}
		if LineEnd(text[cr:]) == 1 {
			n++
		}
		text = text[cr+1:]
	}
}
