package parquetio

import (
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// A File is an open Parquet file from any writer. It is safe for concurrent
// use and holds nothing that needs closing.
type File struct {
	r        io.ReaderAt
	size     int64
	footer   *format.FileMetaData
	layout   *layout
	schema   *arrow.Schema
	calendar rebasing

	// footerBytes counts the trailer too.
	footerBytes int64
}

// Open reads the footer of the size bytes at r. Here and in every later read,
// damaged input gives an error that matches [ErrDamaged].
func Open(r io.ReaderAt, size int64) (_ *File, err error) {
	defer recoverDamage(&err)
	raw, err := readFooter(r, size)
	if err != nil {
		return nil, err
	}
	f := &File{r: r, size: size, footer: &format.FileMetaData{}, footerBytes: int64(len(raw)) + trailer}
	if _, err := unmarshal(raw, f.footer); err != nil {
		return nil, damaged("footer: %v", err)
	}
	if err := f.checkFooter(raw); err != nil {
		return nil, err
	}
	if f.footer.EncryptionAlgorithm.Value != nil {
		return nil, errEncrypted
	}
	if f.layout, err = newLayout(f.footer.Schema); err != nil {
		return nil, err
	}
	if err := f.checkGroups(); err != nil {
		return nil, err
	}
	if !f.ours() {
		if err := f.vetStatistics(raw); err != nil {
			return nil, err
		}
	}
	f.schema = arrow.NewSchema(fieldsOf(f.layout.fields), nil)
	return f.WithCalendar(DetectCalendar), nil
}

// Schema returns the Arrow types closest to the file's, all nullable. UUIDs,
// enums and JSON are strings, half floats are float32, fixed-length bytes are
// binary, and INT96 is a timestamp in UTC.
func (f *File) Schema() *arrow.Schema { return f.schema }

// Rows returns the number of rows in the file.
func (f *File) Rows() int64 { return f.footer.NumRows }

// Metadata returns the footer's value for key.
func (f *File) Metadata(key string) (string, bool) {
	for _, kv := range f.footer.KeyValueMetadata {
		if kv.Key == key {
			return kv.Value, true
		}
	}
	return "", false
}

const trailer = 8 // the footer's length, then the magic

func readFooter(r io.ReaderAt, size int64) ([]byte, error) {
	if size < int64(len(magic))+trailer {
		return nil, damaged("it has only %d bytes", size)
	}
	tail := make([]byte, min(size, 32<<10)) // most footers then take one read
	if err := readAt(r, tail, size-int64(len(tail))); err != nil {
		return nil, err
	}
	end := len(tail) - trailer
	length := int64(binary.LittleEndian.Uint32(tail[end:]))
	switch mark := string(tail[end+4:]); {
	case mark == "PARE":
		return nil, errEncrypted
	case mark != magic:
		return nil, damaged("it does not end in %s, so it is cut short or is not Parquet", magic)
	case length > size-trailer-int64(len(magic)):
		return nil, damaged("the footer is longer than the file")
	case length > maxFooterBytes:
		return nil, errFooterTooLarge
	case length <= int64(end):
		return tail[end-int(length) : end], nil
	}
	footer := make([]byte, length)
	return footer, readAt(r, footer, size-trailer-length)
}

func readAt(r io.ReaderAt, p []byte, offset int64) error {
	n, err := r.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return damaged("it ends at byte %d, before its stated size", offset+int64(n))
	default:
		return err
	}
}

// checkGroups verifies that the row groups fit the schema and the file. Their
// row counts replace the footer's total, which some writers leave at 0.
func (f *File) checkGroups() error {
	var rows int64
	for i := range f.footer.RowGroups {
		g := &f.footer.RowGroups[i]
		if g.NumRows < 0 || g.NumRows > math.MaxInt64-rows || len(g.Columns) != len(f.layout.leaves) {
			return damaged("row group %d does not fit the schema", i)
		}
		rows += g.NumRows
		for j, l := range f.layout.leaves {
			if g.Columns[j].FilePath != "" {
				return errors.New("the file is a summary: its rows are in other Parquet files")
			}
			m := &g.Columns[j].MetaData
			start, length := chunkStart(m), m.TotalCompressedSize
			counted := m.NumValues == g.NumRows || l.rep > 0 && m.NumValues > g.NumRows
			if m.Type != l.physical || !counted || start < 0 || length < 0 || length > f.size-start {
				return damaged("column %q of row group %d does not fit the file", l, i)
			}
		}
	}
	if f.footer.NumRows > rows {
		return damaged("the row groups hold %d of its %d rows", rows, f.footer.NumRows)
	}
	f.footer.NumRows = rows
	return nil
}

func chunkStart(m *format.ColumnMetaData) int64 {
	if dictionary := m.DictionaryPageOffset; dictionary > 0 && (dictionary < m.DataPageOffset || m.DataPageOffset == 0) {
		return dictionary
	}
	return m.DataPageOffset
}

// nullCounts is the part of a footer that format.FileMetaData cannot show: it
// reads an absent count as 0.
type nullCounts struct {
	RowGroups []struct {
		Columns []struct {
			MetaData struct {
				Statistics struct {
					NullCount thrift.Null[int64] `thrift:"3,optional"`
				} `thrift:"12,optional"`
			} `thrift:"3,optional"`
		} `thrift:"1,required"`
	} `thrift:"4,required"`
}

// vetStatistics marks the NULL counts that another writer left out, and drops
// the bounds whose order is not the type's own.
func (f *File) vetStatistics(raw []byte) error {
	var counts nullCounts
	if _, err := unmarshal(raw, &counts); err != nil {
		return damaged("footer: %v", err)
	}
	for i := range f.footer.RowGroups {
		for j, l := range f.layout.leaves {
			s := &f.footer.RowGroups[i].Columns[j].MetaData.Statistics
			if !counts.RowGroups[i].Columns[j].MetaData.Statistics.NullCount.Valid && l.def > 0 {
				s.NullCount = UnknownNulls
			}
			if s.Min, s.Max = nil, nil; !f.hasTypeOrder(j) {
				s.MinValue, s.MaxValue = nil, nil
			}
		}
	}
	return nil
}

func (f *File) hasTypeOrder(leaf int) bool {
	if leaf >= len(f.footer.ColumnOrders) {
		return false
	}
	_, ok := f.footer.ColumnOrders[leaf].Value.(*format.TypeDefinedOrder)
	return ok
}
