package sqldb

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/lakelift/lakelift/connector"
)

// spool is one table's changes, in order, as an Arrow stream in a scratch file.
type spool struct {
	dir     string
	columns *arrow.Schema

	path string
	// changes describe the file's batches, and hold no rows.
	changes []change

	file   *os.File
	buffer *bufio.Writer
	writer *ipc.Writer
}

func (s *spool) write(c change) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "changes-"); err != nil {
			return err
		}
		s.path, s.buffer = s.file.Name(), bufio.NewWriter(s.file)
		s.writer = ipc.NewWriter(s.buffer, ipc.WithSchema(s.columns))
	}
	s.changes = append(s.changes, change{op: c.op, absent: c.absent})
	return s.writer.Write(c.rows)
}

func (s *spool) close() error {
	if s.file == nil {
		return nil
	}
	defer func() { s.file, s.buffer, s.writer = nil, nil, nil }()
	return cmp.Or(s.writer.Close(), s.buffer.Flush(), s.file.Close())
}

func (s *spool) discard() error {
	if s.path == "" {
		return nil
	}
	defer func() { s.path, s.changes = "", nil }()
	return errors.Join(s.close(), os.Remove(s.path))
}

// replay writes the changes to out. Those that delete have only the key.
func (s *spool) replay(key []int, out connector.Sink) error {
	file, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := ipc.NewReader(bufio.NewReader(file))
	if err != nil {
		return err
	}
	defer reader.Release()
	for _, c := range s.changes {
		if !reader.Next() {
			return fmt.Errorf("read %s: %w", s.path, cmp.Or(reader.Err(), io.ErrUnexpectedEOF))
		}
		var fields []arrow.Field
		var columns []arrow.Array
		for i, column := range reader.Record().Columns() {
			if slices.Contains(key, i) || c.op == connector.Upsert && !slices.Contains(c.absent, i) {
				fields, columns = append(fields, s.columns.Field(i)), append(columns, column)
			}
		}
		rows := array.NewRecord(arrow.NewSchema(fields, nil), columns, reader.Record().NumRows())
		if err := out.Write(connector.Batch{Rows: rows, Op: c.op}); err != nil {
			return err
		}
	}
	return nil
}
