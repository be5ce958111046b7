package parquetio

import (
	"errors"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

const maxThriftDepth = 32

var errThriftNesting = errors.New("the metadata is nested in a way that Parquet's never is")

// unmarshal decodes the Thrift struct at the front of b into v, which may then
// refer to b, and returns its length.
func unmarshal[T any](b []byte, v *T) (int, error) {
	r := &shallowReader{BytesReader: new(thrift.CompactProtocol).NewReaderFromBytes(b), open: []int32{1}}
	err := thrift.NewDecoder(r).Decode(v)
	return r.BytesRead(), err
}

// A shallowReader refuses deep nesting. The Thrift decoder skips unknown fields
// by recursion, and a stack overflow cannot be recovered.
type shallowReader struct {
	thrift.BytesReader
	open []int32 // for each depth, the structs that have yet to end
}

func (r *shallowReader) ReadField() (thrift.Field, error) {
	f, err := r.BytesReader.ReadField()
	switch last := len(r.open) - 1; {
	case err != nil:
	case f.Type == thrift.STRUCT:
		err = r.enter(1)
	case f.Type == thrift.MAP || f.Type == thrift.SET:
		err = errThriftNesting
	case f.Type == thrift.STOP && last >= 0:
		if r.open[last]--; r.open[last] == 0 {
			r.open = r.open[:last]
		}
	}
	return f, err
}

func (r *shallowReader) ReadList() (thrift.List, error) {
	l, err := r.BytesReader.ReadList()
	switch {
	case err != nil || l.Size == 0:
	case l.Type == thrift.STRUCT:
		err = r.enter(l.Size)
	case l.Type == thrift.LIST || l.Type == thrift.MAP || l.Type == thrift.SET:
		err = errThriftNesting
	}
	return l, err
}

func (r *shallowReader) enter(structs int32) error {
	if len(r.open) == maxThriftDepth {
		return errThriftNesting
	}
	r.open = append(r.open, structs)
	return nil
}

// Discard is how the decoder skips a string.
func (r *shallowReader) Discard(n int) (int, error) {
	return r.BytesReader.(interface{ Discard(int) (int, error) }).Discard(n)
}
