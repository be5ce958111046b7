package compaction

import "encoding/binary"

// entry is one row in an index. Its bytes are valid only while it is visited.
type entry struct {
	key []byte

	// latest and cursor are the row's values of those columns, as sort keys.
	latest, cursor []byte

	location
	nullKey bool // the key holds a NULL
}

func (e *entry) append(dst []byte) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(e.key))), e.key...)
	dst = append(binary.AppendUvarint(dst, uint64(len(e.latest))), e.latest...)
	dst = append(binary.AppendUvarint(dst, uint64(len(e.cursor))), e.cursor...)
	file := uint64(e.file) << 1
	if e.nullKey {
		file |= 1
	}
	return binary.LittleEndian.AppendUint32(binary.AppendUvarint(dst, file), e.row)
}

// read sets e to the first entry of a block, and returns the rest.
func (e *entry) read(block []byte) []byte {
	e.key, block = readBytes(block)
	e.latest, block = readBytes(block)
	e.cursor, block = readBytes(block)
	file, n := binary.Uvarint(block)
	e.file, e.nullKey = int32(file>>1), file&1 != 0
	e.row = binary.LittleEndian.Uint32(block[n:])
	return block[n+4:]
}

func readBytes(block []byte) (field, rest []byte) {
	size, n := uint64(block[0]), 1
	if size >= 0x80 {
		size, n = binary.Uvarint(block)
	}
	return block[n : n+int(size)], block[n+int(size):]
}
