package delta

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"
)

// VectorsProperty is "true" in the configuration of a table that may have vectors.
const VectorsProperty = "delta.enableDeletionVectors"

// ErrDamagedVector is matched by the error for a vector that is not what the log says.
var ErrDamagedVector = errors.New("damaged deletion vector")

const (
	relativeVector = "u"
	inlineVector   = "i"

	vectorFileVersion = 1
	vectorMagic       = 1681511377

	// A UUID is so long in Z85.
	uuidDigits = 20
	z85Digits  = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
)

// A Vector says where to find the positions of a data file's dead rows.
type Vector struct {
	StorageType    string `json:"storageType"`
	PathOrInlineDv string `json:"pathOrInlineDv"`
	Offset         *int32 `json:"offset,omitempty"`
	SizeInBytes    int32  `json:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality"`
}

// ID tells the vectors of one data file apart. That of nil is empty.
func (v *Vector) ID() string {
	switch {
	case v == nil:
		return ""
	case v.Offset == nil:
		return v.StorageType + v.PathOrInlineDv
	}
	return fmt.Sprintf("%s%s@%d", v.StorageType, v.PathOrInlineDv, *v.Offset)
}

// Path returns the vector's file, relative to the table's root, or "" if the log
// holds the vector itself.
func (v *Vector) Path() string {
	cut := len(v.PathOrInlineDv) - uuidDigits
	if v.StorageType != relativeVector || cut < 0 {
		return ""
	}
	id, err := uuid.FromBytes(decodeZ85(v.PathOrInlineDv[cut:]))
	if err != nil {
		return ""
	}
	return vectorPath(v.PathOrInlineDv[:cut], id)
}

func vectorPath(folder string, id uuid.UUID) string {
	return path.Join(folder, "deletion_vector_"+id.String()+".bin")
}

// check refuses the vector of a file with so many rows, if it cannot be read.
func (v *Vector) check(rows int64) error {
	switch {
	case v.StorageType != inlineVector && !fs.ValidPath(v.Path()):
		return fmt.Errorf("%w: a deletion vector outside the table's folder", ErrUnsupported)
	case v.Cardinality < 0 || v.SizeInBytes < 0 || rows != UnknownRows && v.Cardinality > rows:
		return fmt.Errorf("%w: it has %d of %d rows in %d bytes", ErrDamagedVector, v.Cardinality, rows, v.SizeInBytes)
	}
	return nil
}

// Read returns the dead rows of a data file with so many rows. The vector's own
// file is nil if it has no Path.
func (v *Vector) Read(file *io.SectionReader, rows int64) (*roaring.Bitmap, error) {
	data, err := v.content(file)
	if err != nil {
		return nil, err
	}
	dead, err := unmarshalVector(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamagedVector, err)
	}
	if int64(dead.GetCardinality()) != v.Cardinality || !dead.IsEmpty() && int64(dead.Maximum()) >= rows {
		return nil, fmt.Errorf("%w: it does not hold %d of %d rows", ErrDamagedVector, v.Cardinality, rows)
	}
	return dead, nil
}

func (v *Vector) content(file *io.SectionReader) ([]byte, error) {
	start, size := int64(1), int64(v.SizeInBytes)
	if file == nil {
		data := decodeZ85(v.PathOrInlineDv)
		return data[:min(size, int64(len(data)))], nil
	}
	if v.Offset != nil {
		start = int64(*v.Offset)
	}
	// Its size comes before it, and its checksum after.
	if start < 1 || start+4+size+4 > file.Size() {
		return nil, fmt.Errorf("%w: its file is cut short", ErrDamagedVector)
	}
	frame := make([]byte, 4+size+4)
	if _, err := io.ReadFull(io.NewSectionReader(file, start, int64(len(frame))), frame); err != nil {
		return nil, err
	}
	data := frame[4 : 4+size]
	if int64(binary.BigEndian.Uint32(frame)) != size || binary.BigEndian.Uint32(frame[4+size:]) != crc32.ChecksumIEEE(data) {
		return nil, fmt.Errorf("%w: its checksum is wrong", ErrDamagedVector)
	}
	return data, nil
}

// unmarshalVector reads a set of 64-bit positions, which is a 32-bit bitmap for
// each value of their upper halves. No file that we read has more than the first.
func unmarshalVector(data []byte) (*roaring.Bitmap, error) {
	var header struct {
		Magic   uint32
		Bitmaps uint64
	}
	r, dead := bytes.NewReader(data), roaring.New()
	if binary.Read(r, binary.LittleEndian, &header) != nil || header.Magic != vectorMagic {
		return nil, errors.New("it is not in Delta's format")
	}
	if header.Bitmaps == 0 {
		return dead, nil
	}
	var upper uint32
	if binary.Read(r, binary.LittleEndian, &upper) != nil || upper != 0 || header.Bitmaps > 1 {
		return nil, errors.New("it has positions past 32 bits")
	}
	if _, err := dead.ReadFrom(r); err != nil {
		return nil, err
	}
	if err := dead.Validate(); err != nil {
		return nil, err
	}
	return dead, nil
}

// A VectorFile collects the vectors of one file.
type VectorFile struct {
	folder string
	id     uuid.UUID
	data   []byte
}

// NewVectorFile starts a file with a new name in a folder of the table.
func NewVectorFile(folder string) *VectorFile {
	return &VectorFile{folder: folder, id: uuid.New(), data: []byte{vectorFileVersion}}
}

// Path is relative to the table's root.
func (f *VectorFile) Path() string { return vectorPath(f.folder, f.id) }

// Bytes returns the file's content so far.
func (f *VectorFile) Bytes() []byte { return f.data }

// Add appends a vector. The format's offsets hold a file to 2 GiB.
func (f *VectorFile) Add(dead *roaring.Bitmap) (Vector, error) {
	bitmap, err := dead.ToBytes()
	if err != nil {
		return Vector{}, err
	}
	data := binary.LittleEndian.AppendUint32(nil, vectorMagic)
	data = binary.LittleEndian.AppendUint64(data, 1)
	data = append(binary.LittleEndian.AppendUint32(data, 0), bitmap...)
	v := Vector{
		StorageType: relativeVector, PathOrInlineDv: f.folder + encodeZ85(f.id[:]),
		Offset: new(int32(len(f.data))), SizeInBytes: int32(len(data)), Cardinality: int64(dead.GetCardinality()),
	}
	f.data = append(binary.BigEndian.AppendUint32(f.data, uint32(len(data))), data...)
	f.data = binary.BigEndian.AppendUint32(f.data, crc32.ChecksumIEEE(data))
	return v, nil
}

// encodeZ85 spells each four bytes as five digits.
func encodeZ85(data []byte) string {
	text := make([]byte, len(data)/4*5)
	for group := range len(data) / 4 {
		n := binary.BigEndian.Uint32(data[group*4:])
		for i := 4; i >= 0; i-- {
			text[group*5+i], n = z85Digits[n%85], n/85
		}
	}
	return string(text)
}

// decodeZ85 stops before the first group that is not five digits.
func decodeZ85(text string) (data []byte) {
	for ; len(text) >= 5; text = text[5:] {
		var n uint32
		for i := range 5 {
			digit := strings.IndexByte(z85Digits, text[i])
			if digit < 0 {
				return data
			}
			n = n*85 + uint32(digit)
		}
		data = binary.BigEndian.AppendUint32(data, n)
	}
	return data
}
