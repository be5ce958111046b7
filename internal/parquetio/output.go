package parquetio

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const magic = "PAR1"

// An output is a file in the making: the bytes so far and the footer to come.
type output struct {
	w      *bufio.Writer // keeps its first error
	offset int64
	sum    uint32 // of the bytes so far
	footer format.FileMetaData
}

func newOutput(w io.Writer, schema []format.SchemaElement, leaves int) (*output, error) {
	o := &output{w: bufio.NewWriterSize(w, 16<<10), footer: format.FileMetaData{
		Version: 2, Schema: schema, RowGroups: []format.RowGroup{},
	}}
	for range leaves {
		o.footer.ColumnOrders = append(o.footer.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	_, err := io.WriteString(o, magic)
	return o, err
}

func (o *output) Write(p []byte) (int, error) {
	n, err := o.w.Write(p)
	o.offset, o.sum = o.offset+int64(n), crc32.Update(o.sum, crc32.IEEETable, p[:n])
	return n, err
}

// addGroup records a row group whose chunks have just been written.
func (o *output) addGroup(rows int64, chunks []format.ColumnChunk) {
	group := format.RowGroup{Columns: chunks, NumRows: rows, Ordinal: int16(len(o.footer.RowGroups))}
	for i := range chunks {
		group.TotalByteSize += chunks[i].MetaData.TotalUncompressedSize
		group.TotalCompressedSize += chunks[i].MetaData.TotalCompressedSize
	}
	group.FileOffset = o.offset - group.TotalCompressedSize
	o.footer.RowGroups = append(o.footer.RowGroups, group)
	o.footer.NumRows += rows
}

// finish writes the footer.
func (o *output) finish() error {
	o.footer.CreatedBy = signature(o.sum)
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &o.footer)
	if err != nil {
		return err
	}
	if len(footer) > maxFooterBytes {
		return errFooterTooLarge
	}
	copy(footerSum(footer))
	footer = append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...)
	if _, err := o.Write(footer); err != nil {
		return err
	}
	return o.w.Flush()
}
