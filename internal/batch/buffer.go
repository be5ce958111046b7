package batch

import (
	"unsafe"

	"github.com/apache/arrow/go/v15/arrow/memory"
)

// asBytes returns the memory of values.
func asBytes[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(values[0])))
}

// bufferOf wraps values without copying them.
func bufferOf[T any](values []T) *memory.Buffer { return memory.NewBufferBytes(asBytes(values)) }

// valuesOf returns the memory of a buffer, which may be nil, as values.
func valuesOf[T any](b *memory.Buffer) []T {
	if b == nil {
		return nil
	}
	var value T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b.Bytes()))), b.Len()/int(unsafe.Sizeof(value)))
}

// emptyBitmap returns a bitmap of cleared bits, in old's memory if that is enough.
func emptyBitmap(old []byte, bits int) []byte {
	return append(old[:0], make([]byte, (bits+7)/8)...)
}
