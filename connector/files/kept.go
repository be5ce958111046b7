package files

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/internal/laketype"
)

// kept holds the malformed records that become rows, until the sound rows
// around them arrive, so that all go on in the order of the file.
type kept struct {
	out *output

	// values has an entry for each wanted column, nil for a nested one.
	values []*batch.Column
	texts  *batch.Column
	lines  []int64
	bytes  int
}

// keep makes a row of a record's text and those of its values that can be read.
func (o *output) keep(record fileformat.Malformed) error {
	if len(o.member.layout.targets) == 0 {
		return &fileformat.LineError{Line: record.Line, Err: fmt.Errorf("no record is sound: %w", record.Err)}
	}
	if o.kept == nil {
		o.kept = newKept(o)
	}
	k, wanted := o.kept, 0
	for i := range o.member.layout.columns {
		column := &o.member.layout.columns[i]
		if column.Type == nil {
			continue
		}
		values := k.values[wanted]
		wanted++
		if values != nil && (i >= len(record.Fields) || len(record.Fields[i]) == 0 || column.Append(values, record.Fields[i]) != nil) {
			values.AppendNull()
		}
	}
	k.texts.AppendString(asText(record.Text))
	k.lines = append(k.lines, record.Line)

	// So many can only come with few sound rows between them.
	const mostBytes = 16 << 20
	if k.bytes += len(record.Text) + 8*len(k.values); k.bytes > mostBytes {
		return k.mergeWith(nil, nil)
	}
	return nil
}

func newKept(o *output) *kept {
	k := &kept{out: o, texts: batch.NewColumn(arrow.BinaryTypes.String)}
	for _, c := range o.member.layout.targets {
		var values *batch.Column
		if !laketype.Nested(c.dt) {
			values = batch.NewColumn(c.dt)
		}
		k.values = append(k.values, values)
	}
	return k
}

// mergeWith writes all that is held, and rows, in the order of their lines.
func (k *kept) mergeWith(rows arrow.Record, lines []int64) error {
	k.out.kept = nil
	held := make([]arrow.Array, len(k.values), len(k.values)+1)
	for i, values := range k.values {
		if values == nil {
			held[i] = array.MakeArrayOfNull(memory.DefaultAllocator, k.out.schema.Field(i).Type, len(k.lines))
		} else {
			held[i] = values.Array()
		}
	}
	held = append(held, k.texts.Array())
	if rows != nil && lines == nil {
		lines = make([]int64, rows.NumRows())
	}
	for sound, bad := 0, 0; sound < len(lines) || bad < len(k.lines); {
		var err error
		if end := runEnd(lines, sound, k.lines[bad:], 1); end > sound {
			err = k.out.send(slice(rows.Columns(), sound, end), lines[sound:end], nil)
			sound = end
		} else {
			end = runEnd(k.lines, bad, lines[sound:], 0)
			run := slice(held, bad, end)
			err = k.out.send(run[:len(k.values)], k.lines[bad:end], run[len(k.values)])
			bad = end
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runEnd returns the end of the lines from start on that come before the
// first of others. With a tie of 1 they also win a tie.
func runEnd(lines []int64, start int, others []int64, tie int64) int {
	if len(others) == 0 {
		return len(lines)
	}
	n, _ := slices.BinarySearch(lines[start:], others[0]+tie)
	return start + n
}

func slice(arrays []arrow.Array, start, end int) []arrow.Array {
	parts := make([]arrow.Array, len(arrays))
	for i, a := range arrays {
		parts[i] = array.NewSlice(a, int64(start), int64(end))
	}
	return parts
}

// asText spells the bytes that are not valid text as \xE9.
func asText(raw []byte) string {
	if utf8.Valid(raw) {
		return string(raw)
	}
	var text []byte
	for len(raw) > 0 {
		r, size := utf8.DecodeRune(raw)
		if r == utf8.RuneError && size == 1 {
			text = fmt.Appendf(text, `\x%02X`, raw[0])
		} else {
			text = append(text, raw[:size]...)
		}
		raw = raw[size:]
	}
	return string(text)
}
