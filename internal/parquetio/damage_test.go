package parquetio_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakelift/lakelift/internal/parquetio"
	"github.com/lakelift/lakelift/internal/parquetio/sample"
)

// scan opens a file and reads all of it.
func scan(file []byte, visit func(arrow.Record)) error {
	f, err := open(file)
	if err != nil {
		return err
	}
	return each(f, f.Schema(), visit)
}

func TestDamagedPageIsNeverReadAsRows(t *testing.T) {
	rec := sample.Record(seeded(2), sample.Schema(), 0, 20)
	file, _ := write(t, rec)
	pages := len(file) - 8 - int(binary.LittleEndian.Uint32(file[len(file)-8:]))
	for at := 4; at < pages; at += 3 {
		file[at] ^= 1 << (at % 8)
		if rows, err := read(ok(open(file)), rec.Schema()); err == nil && !slices.Equal(rows, spell(rec)) {
			t.Errorf("a flipped bit at byte %d changed the rows", at)
		}
		file[at] ^= 1 << (at % 8)
	}
}

func TestFileCutShortIsDamaged(t *testing.T) {
	file, _ := write(t, column(t, long, `[1, 2]`))
	for size := range file {
		if _, err := open(file[:size]); !errors.Is(err, parquetio.ErrDamaged) {
			t.Fatalf("%d of %d bytes: got %v", size, len(file), err)
		}
	}
}

type brokenDisk struct{}

func (brokenDisk) ReadAt([]byte, int64) (int, error) { return 0, syscall.EIO }

func TestFailedReadIsNotDamage(t *testing.T) {
	if _, err := parquetio.Open(brokenDisk{}, 100); !errors.Is(err, syscall.EIO) || errors.Is(err, parquetio.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

func marshal[T any](v *T) []byte { return ok(thrift.Marshal(new(thrift.CompactProtocol), v)) }

func withFooter(pages, footer []byte) []byte {
	return slices.Concat([]byte("PAR1"), pages, footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte("PAR1"))
}

// onePage returns a file that claims so many required values, in one page.
func onePage(physical format.Type, codec format.CompressionCodec, encoding format.Encoding, values, size int32, body []byte) []byte {
	page := append(marshal(&format.PageHeader{
		UncompressedPageSize: size, CompressedPageSize: int32(len(body)),
		DataPageHeader: thrift.New(format.DataPageHeader{NumValues: values, Encoding: encoding}),
	}), body...)
	return withFooter(page, marshal(&format.FileMetaData{
		Schema: []format.SchemaElement{{Name: "schema", NumChildren: thrift.New[int32](1)}, {Name: "c", Type: thrift.New(physical)}},
		RowGroups: []format.RowGroup{{NumRows: int64(values), Columns: []format.ColumnChunk{{MetaData: format.ColumnMetaData{
			Type: physical, Codec: codec, NumValues: int64(values), DataPageOffset: 4, TotalCompressedSize: int64(len(page)),
			Encoding: []format.Encoding{encoding}, PathInSchema: []string{"c"},
		}}}}},
	}))
}

func TestInflatedClaimsAreRefusedCheaply(t *testing.T) {
	const most = 1<<31 - 1
	varint := func(v uint64) []byte { return binary.AppendUvarint(nil, v) }
	deep := slices.Repeat([]format.SchemaElement{{Name: "a", NumChildren: thrift.New[int32](1)}}, 300)
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"page size":    {onePage(format.Int32, format.Snappy, format.Plain, 1, most, []byte{0}), "over the limit"},
		"value count":  {onePage(format.Int32, 0, format.Plain, most, 1, []byte{0}), "over the limit"},
		"snappy size":  {onePage(format.Int32, format.Snappy, format.Plain, 1, 4, varint(most)), "stated size"},
		"run length":   {onePage(format.Int32, 0, format.RLEDictionary, 1, 7, slices.Concat([]byte{1}, varint(most<<1), []byte{0})), "fewer values"},
		"delta count":  {onePage(format.Int64, 0, format.DeltaBinaryPacked, 1, 9, slices.Concat(varint(65536), []byte{1}, varint(most), make([]byte, 1<<17))), "fewer values"},
		"deep schema":  {withFooter(nil, marshal(&format.FileMetaData{Schema: deep, RowGroups: []format.RowGroup{}})), "levels deep"},
		"deep structs": {withFooter(nil, bytes.Repeat([]byte{0xfc}, 1<<20)), "nested"},
		"deep lists":   {withFooter(nil, append([]byte{0xf9}, bytes.Repeat([]byte{0x19}, 1<<20)...)), "nested"},
		"encrypted":    {[]byte("PARE\x00\x00\x00\x00PARE"), "encrypted"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := scan(c.file, func(arrow.Record) {})
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), c.want) || used > 8<<20 {
			t.Errorf("%s: got %.200v after allocating %d bytes", name, err, used)
		}
	}
}

func FuzzFile(f *testing.F) {
	for seed := range 3 {
		file, _ := write(f, sample.Record(seeded(seed), sample.Schema(), 0, 5))
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if scan(file, func(arrow.Record) {}) != nil {
			return
		}
		if f := ok(open(file)); f.Rows() > 0 {
			if _, err := parquetio.Rewrite(io.Discard, f, roaring.BitmapOf(0)); err != nil {
				t.Fatalf("a file that reads well cannot be rewritten: %v", err)
			}
		}
	})
}

// FuzzPage reaches the decoders, which checksums shield from FuzzFile.
func FuzzPage(f *testing.F) {
	f.Add(uint8(format.Int64), uint8(format.DeltaBinaryPacked), uint16(3), []byte{0x80, 1, 4, 3, 2, 2, 0, 0, 0, 0})
	f.Add(uint8(format.ByteArray), uint8(format.DeltaLengthByteArray), uint16(2), []byte{0x80, 1, 4, 2, 2, 0, 0, 0, 0, 0, 'a', 'b'})
	f.Add(uint8(format.ByteArray), uint8(format.DeltaByteArray), uint16(1), []byte{0x80, 1, 4, 1, 0, 0x80, 1, 4, 1, 2, 'a'})
	f.Add(uint8(format.Boolean), uint8(format.RLE), uint16(9), []byte{3, 0, 0, 0, 5, 0xaa, 1})
	f.Fuzz(func(t *testing.T, physical, encoding uint8, values uint16, body []byte) {
		var rows int64
		file := onePage(format.Type(physical%7), 0, format.Encoding(encoding%10), int32(values), int32(len(body)), body)
		if err := scan(file, func(rec arrow.Record) { rows += int64(len(spell(rec))) }); err == nil && rows != int64(values) {
			t.Fatalf("read %d of %d rows", rows, values)
		}
	})
}
