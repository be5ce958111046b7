package xlsxfile

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"

	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/internal/fileformat/tabular"
)

// rows yields the rows of a sheet that are not blank. It implements
// [tabular.Rows], and reads one row ahead.
type rows struct {
	*archive
	book    *workbook
	part    io.Reader
	decoder *xml.Decoder
	above   int64 // the last row to pass over

	line           int64
	cell           content
	current, ahead *tabular.Record // ahead is nil at the end
	err            error           // met in reading ahead
}

func (a *archive) rows(book *workbook, s sheet, above int64) (*rows, error) {
	if err := a.readShared(book); err != nil {
		return nil, err
	}
	part, err := a.open(s.part)
	if err != nil {
		return nil, err
	}
	r := &rows{archive: a, book: book, part: part, decoder: xml.NewDecoder(part), above: above, current: new(tabular.Record)}
	r.readAhead(new(tabular.Record))
	return r, nil
}

func (r *rows) Next() (*tabular.Record, error) {
	if r.ahead == nil {
		return nil, r.err
	}
	spare := r.current
	r.current = r.ahead
	r.readAhead(spare)
	return r.current, nil
}

func (r *rows) Last() bool { return r.ahead == nil }

func (r *rows) readAhead(record *tabular.Record) {
	r.ahead = nil
	for r.err == nil {
		var token xml.Token
		if token, r.err = next(r.decoder); r.err != nil {
			break
		}
		switch element := token.(type) {
		case xml.StartElement:
			if element.Name.Local != "row" {
				continue
			}
			r.line++
			if number, err := strconv.ParseInt(attribute(element, "r"), 10, 32); err == nil {
				r.line = number
			}
			if err := r.readRow(record); err != nil {
				r.err = &fileformat.LineError{Line: r.line, Err: err}
			} else if r.line > r.above && (record.Fault != nil || !record.Blank()) {
				r.ahead = record
				return
			}
		case xml.EndElement:
			if element.Name.Local == "worksheet" {
				_, r.err = io.Copy(io.Discard, r.part) // the checksum is tested at the end
				return
			}
		}
	}
}

// next returns a token of a document that must have one.
func next(decoder *xml.Decoder) (xml.Token, error) {
	token, err := decoder.RawToken()
	if errors.Is(err, io.EOF) {
		err = errors.New("the sheet is cut short")
	}
	return token, err
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func (r *rows) readRow(record *tabular.Record) error {
	*record = tabular.Record{Data: record.Data[:0], Cells: record.Cells[:0], Line: r.line}
	for column := 0; ; {
		token, err := next(r.decoder)
		if err != nil {
			return err
		}
		switch element := token.(type) {
		case xml.StartElement:
			if element.Name.Local != "c" {
				continue
			}
			if column++; attribute(element, "r") != "" {
				if column, _, err = excelize.CellNameToCoordinates(attribute(element, "r")); err != nil {
					return err
				}
			}
			if err := r.readCell(record, element, column); err != nil {
				return err
			}
		case xml.EndElement:
			if element.Name.Local == "row" {
				record.Text = record.Data
				return nil
			}
		}
	}
}

// readCell adds the cell in a column, counted from 1, unless it is empty.
// Tabs stand between the cells, which makes Data the text of the record.
func (r *rows) readCell(record *tabular.Record, element xml.StartElement, column int) error {
	if err := r.cell.read(r.decoder, "c"); err != nil {
		return err
	}
	kind := attribute(element, "t")
	switch {
	case len(r.cell.text) == 0 && r.cell.formula && (kind != "str" || !r.cell.saved):
		record.Fault = fmt.Errorf("the formula in column %d has no saved result; open the workbook in a spreadsheet, and save it", column)
		return nil
	case len(r.cell.text) == 0:
		return nil
	case column <= len(record.Cells):
		return errors.New("the cells are out of order")
	case column > r.opts.MaxColumns:
		return fileformat.TooManyColumns(r.opts.MaxColumns)
	}
	for len(record.Cells) < column {
		if len(record.Cells) > 0 {
			record.Data = append(record.Data, '\t')
		}
		at := int32(len(record.Data))
		record.Cells = append(record.Cells, tabular.Cell{Start: at, End: at})
	}
	cell := &record.Cells[column-1]
	var err error
	record.Data, cell.Kind, err = r.appendValue(record.Data, kind, attribute(element, "s"))
	if cell.End = int32(len(record.Data)); int64(len(record.Data)) > r.opts.MaxRecordBytes {
		return fileformat.RecordTooLong(r.opts.MaxRecordBytes)
	}
	return err
}

func (r *rows) appendValue(dst []byte, kind, styleIndex string) ([]byte, tabular.Kind, error) {
	text := r.cell.text
	switch kind {
	case "s":
		i, err := strconv.Atoi(string(bytes.TrimSpace(text)))
		if err != nil || i < 0 || i >= len(r.shared) {
			return dst, 0, fmt.Errorf("a cell refers to the shared string %.20q, which is not there", text)
		}
		return append(dst, r.shared[i]...), tabular.Bare, nil
	case "b":
		return strconv.AppendBool(dst, string(text) == "1" || string(text) == "true"), tabular.Bare, nil
	case "", "n":
		var s style
		if i, err := strconv.Atoi(styleIndex); err == nil && i >= 0 && i < len(r.book.styles) {
			s = r.book.styles[i]
		}
		dst, cellKind := s.appendNumber(dst, bytes.TrimSpace(text), r.book.date1904)
		return dst, cellKind, nil
	}
	return append(dst, unescape(text)...), tabular.Bare, nil
}

// content is what a cell or a shared string holds.
type content struct {
	text []byte

	// saved says that there is a value, though it may be empty.
	formula, saved bool
}

// read gathers the runs of text up to the end of an element, but for the ones
// that only give a pronunciation.
func (c *content) read(decoder *xml.Decoder, name string) error {
	*c = content{text: c.text[:0]}
	inText, phonetic := false, false
	for {
		token, err := next(decoder)
		if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.StartElement:
			inText = token.Name.Local == "v" || token.Name.Local == "t" && !phonetic
			phonetic = phonetic || token.Name.Local == "rPh"
			c.saved = c.saved || inText
			c.formula = c.formula || token.Name.Local == "f"
		case xml.CharData:
			if inText {
				c.text = append(c.text, token...)
			}
		case xml.EndElement:
			if token.Name.Local == name {
				return nil
			}
			inText, phonetic = false, phonetic && token.Name.Local != "rPh"
		}
	}
}

var escapePattern = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

// unescape restores the characters that XML cannot hold, such as _x000D_.
func unescape(text []byte) []byte {
	if !bytes.Contains(text, []byte("_x")) {
		return text
	}
	return escapePattern.ReplaceAllFunc(text, func(escape []byte) []byte {
		code, _ := strconv.ParseUint(string(escape[2:6]), 16, 16) // the pattern allows only hex
		if !utf8.ValidRune(rune(code)) {
			return escape
		}
		return utf8.AppendRune(nil, rune(code))
	})
}
