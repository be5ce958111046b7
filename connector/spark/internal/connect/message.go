package connect

import (
	"errors"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is an encoded protocol buffer. Its methods append a field to a copy.
// The fields' numbers are those of Spark's spark/connect/*.proto.
type message []byte

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(slices.Clip(m), field, protowire.BytesType), value)
}

func (m message) text(field protowire.Number, values ...string) message {
	m = slices.Clip(m)
	for _, value := range values {
		m = protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), value)
	}
	return m
}

func (m message) number(field protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(slices.Clip(m), field, protowire.VarintType), value)
}

func (m message) pairs(field protowire.Number, values map[string]string) message {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		m = m.bytes(field, message{}.text(1, key).text(2, values[key]))
	}
	return m
}

// field is a decoded field: a number, or the bytes of a text or a message.
type field struct {
	id     protowire.Number
	number uint64
	bytes  message
}

// fields returns the fields of a message, up to the first that is malformed.
func (m message) fields() []field {
	var all []field
	for len(m) > 0 {
		id, kind, size := protowire.ConsumeField(m)
		if size < 0 {
			break
		}
		_, _, tag := protowire.ConsumeTag(m)
		f := field{id: id}
		switch kind {
		case protowire.VarintType:
			f.number, _ = protowire.ConsumeVarint(m[tag:])
		case protowire.BytesType:
			f.bytes, _ = protowire.ConsumeBytes(m[tag:])
		}
		all, m = append(all, f), m[size:]
	}
	return all
}

// get returns the field at the end of a path of nested messages, or the zero field.
func (m message) get(path ...protowire.Number) field {
	found := field{bytes: m}
	for _, id := range path {
		fields := found.bytes.fields()
		i := slices.IndexFunc(fields, func(f field) bool { return f.id == id })
		if i < 0 {
			return field{}
		}
		found = fields[i]
	}
	return found
}

// codec passes messages through gRPC as they are.
type codec struct{}

var errNoMessage = errors.New("not a message")

func (codec) Name() string { return "proto" }

func (codec) Marshal(v any) ([]byte, error) {
	if m, ok := v.(message); ok {
		return m, nil
	}
	return nil, errNoMessage
}

func (codec) Unmarshal(data []byte, v any) error {
	m, ok := v.(*message)
	if !ok {
		return errNoMessage
	}
	*m = slices.Clone(data)
	return nil
}
