// Package mapped keeps a column in an Arrow IPC file, and reads it through a
// memory mapping. Arrow's own reader copies every buffer; this one copies none,
// so opening a column takes next to no time and only the pages in use take memory.
package mapped

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/edsrzf/mmap-go"
	flatbuffers "github.com/google/flatbuffers/go"
)

// ErrDamaged says that a file is not a column of the type that was asked for.
var ErrDamaged = errors.New("the Arrow file is damaged")

// Write writes a column of a lake type, with a record batch for each chunk.
func Write(w io.WriteSeeker, dt arrow.DataType, chunks iter.Seq2[arrow.Array, error]) error {
	columns := arrow.NewSchema([]arrow.Field{{Name: "value", Type: dt, Nullable: true}}, nil)
	file, err := ipc.NewFileWriter(w, ipc.WithSchema(columns))
	if err != nil {
		return err
	}
	for chunk, err := range chunks {
		if err != nil {
			return err
		}
		if err := file.Write(array.NewRecord(columns, []arrow.Array{chunk}, int64(chunk.Len()))); err != nil {
			return err
		}
	}
	return file.Close()
}

// Column is a mapped file.
type Column struct {
	// Chunks are the file's record batches. Using one after Close crashes the program.
	Chunks []arrow.Array

	data mmap.MMap
}

// Open maps a file of one uncompressed column. The file may then be deleted.
func Open(path string, dt arrow.DataType) (*Column, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	c := &Column{}
	if c.data, err = mmap.Map(f, mmap.RDONLY, 0); err != nil {
		return nil, fmt.Errorf("map %s: %w", path, err)
	}
	if c.Chunks, err = chunksOf(c.data, dt); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), c.Close())
	}
	return c, nil
}

// Len returns the number of values.
func (c *Column) Len() (n int) {
	for _, chunk := range c.Chunks {
		n += chunk.Len()
	}
	return n
}

// Close unmaps the file.
func (c *Column) Close() error { return c.data.Unmap() }

// The layout of the format's Message.fbs.
const (
	magic = "ARROW1\x00\x00"

	// A message starts with a marker and the length of its metadata.
	prefixBytes = 8

	headerTypeSlot, headerSlot, bodyLengthSlot = 6, 8, 10 // of a Message
	nodesSlot, buffersSlot, compressionSlot    = 6, 8, 10 // of a RecordBatch
	recordBatchHeader                          = 3
)

func chunksOf(data []byte, dt arrow.DataType) (chunks []arrow.Array, err error) {
	// Flatbuffers reports an offset that is out of range by panicking.
	defer func() {
		if recover() != nil {
			chunks, err = nil, ErrDamaged
		}
	}()
	if string(data[:len(magic)]) != magic {
		return nil, ErrDamaged
	}
	for rest := data[len(magic):len(data):len(data)]; ; {
		size := int(binary.LittleEndian.Uint32(rest[4:]))
		if size == 0 {
			return chunks, nil
		}
		metadata := rest[prefixBytes:][:size]
		message := flatbuffers.Table{Bytes: metadata, Pos: flatbuffers.GetUOffsetT(metadata)}
		rest = rest[prefixBytes+size:]
		body := rest[:message.GetInt64Slot(bodyLengthSlot, 0)]
		rest = rest[len(body):]
		if message.GetByteSlot(headerTypeSlot, 0) != recordBatchHeader {
			continue
		}
		var header flatbuffers.Table
		message.Union(&header, flatbuffers.UOffsetT(message.Offset(headerSlot)))
		if header.Offset(compressionSlot) != 0 {
			return nil, ErrDamaged
		}
		b := recordBatch{nodes: pairsAt(header, nodesSlot), buffers: pairsAt(header, buffersSlot), body: body[:len(body):len(body)]}
		chunks = append(chunks, array.MakeFromData(b.next(dt)))
	}
}

// pairs is a vector of structs of two longs.
type pairs []byte

const pairBytes = 16

func pairsAt(t flatbuffers.Table, slot flatbuffers.VOffsetT) pairs {
	at := flatbuffers.UOffsetT(t.Offset(slot))
	return t.Bytes[t.Vector(at):][:t.VectorLen(at)*pairBytes]
}

func (p *pairs) next() (first, second int) {
	pair := *p
	*p = pair[pairBytes:]
	return int(binary.LittleEndian.Uint64(pair)), int(binary.LittleEndian.Uint64(pair[8:]))
}

// recordBatch hands out its arrays in the order of the format: each before its children.
type recordBatch struct {
	nodes, buffers pairs
	body           []byte
}

func (b *recordBatch) next(dt arrow.DataType) arrow.ArrayData {
	length, nulls := b.nodes.next()
	buffers := make([]*memory.Buffer, len(dt.Layout().Buffers))
	for i := range buffers {
		offset, size := b.buffers.next()
		if i > 0 || nulls > 0 {
			buffers[i] = memory.NewBufferBytes(b.body[offset : offset+size : offset+size])
		}
	}
	var children []arrow.ArrayData
	if nested, ok := dt.(arrow.NestedType); ok {
		for _, field := range nested.Fields() {
			children = append(children, b.next(field.Type))
		}
	}
	return array.NewData(dt, length, buffers, children, nulls, 0)
}
