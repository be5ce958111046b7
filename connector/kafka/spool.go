package kafka

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/fileformat"
)

const chunkBytes = 16 << 20

// spool is a scratch file of rows, one a line, which is read for the types and
// then in chunks for the values. After the lines of each part comes its ledger.
type spool struct {
	dir   string
	file  *os.File // nil until there is something to write
	w     *bufio.Writer
	parts []fileformat.Piece

	// The part that is being filled.
	start, size, badBytes int64
	ledger                ledger
}

// ledger is what the lines of a part do not say.
type ledger struct {
	Tags []tag
	Bad  []badMessage
}

// tag belongs to one line.
type tag struct {
	At coordinates

	// Delete says that the line holds the key of a row that is to go.
	Delete bool

	// Unchanged names the fields that keep their values, as a JSON array.
	Unchanged string
}

// coordinates are where a message is in its topic.
type coordinates struct {
	Partition int32
	Offset    int64
}

func (c coordinates) String() string {
	return fmt.Sprintf("partition %d offset %d", c.Partition, c.Offset)
}

type badMessage struct {
	At           coordinates
	Text, Reason string
}

func (m badMessage) record(topic string) connector.BadRecord {
	return connector.BadRecord{File: fmt.Sprintf("%s %s", topic, m.At), Text: m.Text, Reason: m.Reason}
}

func (s *spool) Write(p []byte) (n int, err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "messages-*"); err != nil {
			return 0, err
		}
		s.w = bufio.NewWriterSize(s.file, 64<<10)
	}
	s.size += int64(len(p))
	return s.w.Write(p)
}

func (s *spool) add(line []byte, t tag) error {
	s.ledger.Tags = append(s.ledger.Tags, t)
	if _, err := s.Write(line); err != nil {
		return err
	}
	return s.endFullPart()
}

func (s *spool) addBad(m badMessage) error {
	s.ledger.Bad = append(s.ledger.Bad, m)
	s.badBytes += int64(len(m.Text) + len(m.Reason))
	return s.endFullPart()
}

func (s *spool) endFullPart() error {
	if s.size-s.start+s.badBytes < chunkBytes {
		return nil
	}
	return s.endPart()
}

// endPart makes all that was added readable.
func (s *spool) endPart() error {
	if len(s.ledger.Tags)+len(s.ledger.Bad) == 0 {
		return nil
	}
	s.parts = append(s.parts, fileformat.Piece{Start: s.start, End: s.size})
	if err := gob.NewEncoder(s).Encode(s.ledger); err != nil {
		return err
	}
	s.start, s.badBytes, s.ledger = s.size, 0, ledger{}
	return s.w.Flush()
}

func (s *spool) ledgerOf(part fileformat.Piece) (l ledger, err error) {
	err = gob.NewDecoder(io.NewSectionReader(s.file, part.End, math.MaxInt64)).Decode(&l)
	return l, err
}

func (s *spool) input() fileformat.Input {
	return fileformat.Input{Size: s.size, Open: func(_ context.Context, offset, length int64) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(s.file, offset, max(length, 0))), nil // only an empty part has no End
	}}
}

// clear removes all that was added.
func (s *spool) clear() error {
	file := s.file
	if *s = (spool{dir: s.dir}); file == nil {
		return nil
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}
