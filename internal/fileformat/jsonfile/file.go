// Package jsonfile reads JSON records into columns: one a line, one after
// another over any number of lines, or the elements of an array. The layout
// needs no option.
//
// An object inside a record becomes a struct and an array a list. A value that
// no such type holds without loss is kept as JSON text.
package jsonfile

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/schema"
)

// searchBytes is how far Split looks for the start of a record.
const searchBytes = 1 << 20

type file struct {
	in   fileformat.Input
	opts *schema.FileOptions
}

// Open is the [fileformat.Format] of JSON.
func Open(_ context.Context, in fileformat.Input, opts *schema.FileOptions) (fileformat.File, error) {
	return &file{in: in, opts: opts}, nil
}

// Split cuts a run of objects where one line ends in } and the next starts
// with {. That is never inside a value, since JSON has no line break in a
// string and wants a comma between elements.
func (f *file) Split(ctx context.Context, size int64) ([]fileformat.Piece, error) {
	if f.opts.LenientJSON || f.in.Size <= size {
		return nil, nil
	}
	head, err := f.search(ctx, 0, func(c byte) bool { return c == '{' || c == '[' })
	if err != nil || head.found != '{' {
		return nil, err
	}
	pieces := []fileformat.Piece{{}}
	for at := size; at < f.in.Size-size/4; at += size {
		cut, err := f.search(ctx, at, boundary())
		if err != nil {
			return nil, err
		}
		if last := &pieces[len(pieces)-1]; cut.found != 0 && cut.offset > last.Start {
			last.End = cut.offset
			pieces = append(pieces, fileformat.Piece{Start: cut.offset})
		}
	}
	return pieces, nil
}

// boundary returns a test for the { that starts a line after a }.
func boundary() func(c byte) bool {
	var lastMark, previous byte
	return func(c byte) bool {
		found := c == '{' && previous == '\n' && lastMark == '}'
		if previous = c; c > ' ' {
			lastMark = c
		}
		return found
	}
}

// match is a byte and its offset. The byte is zero if none was found.
type match struct {
	found  byte
	offset int64
}

// search finds the first byte from an offset on that passes a test.
func (f *file) search(ctx context.Context, from int64, test func(c byte) bool) (match, error) {
	r, err := f.in.Open(ctx, from, searchBytes)
	if err != nil {
		return match{}, err
	}
	defer r.Close()
	for buffered, offset := bufio.NewReader(r), from; ; offset++ {
		c, err := buffered.ReadByte()
		if err == io.EOF {
			return match{}, nil
		}
		if err != nil || test(c) {
			return match{c, offset}, err
		}
	}
}

func (f *file) Scan(ctx context.Context, piece fileformat.Piece, limit int64, row *fileformat.Evidence) (bool, error) {
	var v *survey
	err := f.visit(ctx, piece, func(s *scanner) visitor {
		v = newSurvey(s, row, limit)
		return v
	})
	if err == nil && piece == (fileformat.Piece{}) {
		v.noteWrapper()
	}
	if errors.Is(err, errSampled) {
		return false, nil
	}
	return err == nil, err
}

func (f *file) Read(ctx context.Context, piece fileformat.Piece, columns []fileformat.Column, out fileformat.Output) error {
	var rows *reader
	err := f.visit(ctx, piece, func(s *scanner) visitor {
		rows = newReader(s, columns, out)
		return rows
	})
	if err != nil {
		return err
	}
	return rows.flush()
}

func (f *file) visit(ctx context.Context, piece fileformat.Piece, visitorOf func(*scanner) visitor) error {
	length := int64(-1)
	if piece.End > 0 {
		length = piece.End - piece.Start
	}
	r, err := f.in.Open(ctx, piece.Start, length)
	if err != nil {
		return err
	}
	defer r.Close()
	s := &scanner{
		window: newWindow(r, f.in.Size),
		tape:   tape{lenient: f.opts.LenientJSON, maxDepth: f.opts.MaxDepth},
		opts:   f.opts,
		start:  piece.Start,
		line:   1,
	}
	s.visitor = visitorOf(s)
	return s.run(ctx)
}
