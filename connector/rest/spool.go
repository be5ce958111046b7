package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/lakelift/lakelift/internal/fileformat"
)

const chunkBytes = 32 << 20

// spool is a scratch file of records, one a line. An API can be read only once
// and in order; its spool is read for the types, and then in chunks for the rows.
type spool struct {
	file    *os.File
	size    int64
	records int64
	parts   []part
	lines   bytes.Buffer
}

// part is the records of one chunk.
type part struct {
	fileformat.Piece
	before int64 // how many records come earlier
}

func newSpool(dir string) (*spool, error) {
	file, err := os.CreateTemp(dir, "pages-*.jsonl")
	if err != nil {
		return nil, err
	}
	return &spool{file: file}, nil
}

func (s *spool) add(records []*document) error {
	if len(records) == 0 {
		return nil
	}
	s.lines.Reset()
	for _, record := range records {
		if err := json.Compact(&s.lines, record.text); err != nil {
			return err
		}
		s.lines.WriteByte('\n')
	}
	if _, err := s.file.Write(s.lines.Bytes()); err != nil {
		return err
	}
	if len(s.parts) == 0 || s.size-s.parts[len(s.parts)-1].Start >= chunkBytes {
		s.parts = append(s.parts, part{fileformat.Piece{Start: s.size}, s.records})
	}
	s.size += int64(s.lines.Len())
	s.records += int64(len(records))
	s.parts[len(s.parts)-1].End = s.size
	return nil
}

func (s *spool) input() fileformat.Input {
	return fileformat.Input{Size: s.size, Open: func(_ context.Context, offset, length int64) (io.ReadCloser, error) {
		if length < 0 {
			length = s.size - offset
		}
		return io.NopCloser(io.NewSectionReader(s.file, offset, length)), nil
	}}
}

func (s *spool) remove() error { return errors.Join(s.file.Close(), os.Remove(s.file.Name())) }
