package kafka

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/internal/fold"
	"github.com/lakelift/lakelift/schema"
)

const malformedAdvice = "to go on without such messages, set `on_malformed`"

// output hands the rows of a part of the spool to the loader.
type output struct {
	*intake
	sink connector.Sink
	tags []tag

	// shapes are the columns of each kind of line.
	shapes map[tag]shape
}

// shape is some of the columns.
type shape struct {
	schema *arrow.Schema
	places []int
}

// kind is what neighbouring lines must share to be one batch.
func (t tag) kind() tag { return tag{Delete: t.Delete, Unchanged: t.Unchanged} }

func (o *output) Write(rows arrow.Record, lines []int64) error {
	tagOf := func(row int) tag { return o.tags[lines[row]-1] }
	values := slices.Clone(rows.Columns())
	for i, column := range values {
		if encoded, ok := column.(*array.Binary); ok {
			decoded, row := decodeBinary(encoded)
			if decoded == nil {
				return fmt.Errorf("%s: column %q: the value is not base64; to load it as text, give the column the type string under `columns`",
					tagOf(row).At, o.columns.schema.Field(i).Name)
			}
			values[i] = decoded
		}
	}
	for from, to := 0, 1; from < len(lines); from, to = to, to+1 {
		kind := tagOf(from).kind()
		for to < len(lines) && tagOf(to).kind() == kind {
			to++
		}
		b := connector.Batch{Rows: o.shape(kind).slice(values, from, to), Locate: func(row int) string { return tagOf(from + row).At.String() }}
		if kind.Delete {
			b.Op = connector.Delete
		}
		if err := o.sink.Write(b); err != nil {
			return err
		}
	}
	return nil
}

// decodeBinary returns nil, and the row, if a value is not base64.
func decodeBinary(encoded *array.Binary) (_ arrow.Array, row int) {
	column := batch.NewColumn(encoded.DataType())
	var raw []byte
	for row := range encoded.Len() {
		var err error
		if encoded.IsNull(row) {
			column.AppendNull()
		} else if raw, err = base64.StdEncoding.AppendDecode(raw[:0], encoded.Value(row)); err != nil {
			return nil, row
		} else {
			column.AppendBytes(raw)
		}
	}
	return column.Array(), 0
}

func (o *output) shape(kind tag) shape {
	s, ok := o.shapes[kind]
	if ok {
		return s
	}
	named := o.key()
	if !kind.Delete {
		named = nil
		_ = json.Unmarshal([]byte(kind.Unchanged), &named) // an empty text names none
	}
	var fields []arrow.Field
	for i, f := range o.columns.fields {
		if fold.Contains(named, f.Name) == kind.Delete {
			fields, s.places = append(fields, o.columns.schema.Field(i)), append(s.places, i)
		}
	}
	s.schema = arrow.NewSchema(fields, nil)
	o.shapes[kind] = s
	return s
}

func (s shape) slice(values []arrow.Array, from, to int) arrow.Record {
	columns := make([]arrow.Array, len(s.places))
	for i, at := range s.places {
		columns[i] = array.NewSlice(values[at], int64(from), int64(to))
	}
	return array.NewRecord(s.schema, columns, int64(to-from))
}

func (o *output) Reject(record fileformat.Malformed) error {
	at, cause, advice := o.tags[record.Line-1].At, record.Cause(), malformedAdvice
	if record.Misfit {
		advice = "to load it as text, give the column the type string under `columns`"
	}
	switch o.options.OnMalformed {
	case schema.DropMalformed:
		o.sink.Count(fileformat.MalformedFigure, 1)
		return nil
	case schema.SetAsideMalformed:
		return o.setAside(badMessage{At: at, Text: validText(record.Text), Reason: cause.Error()})
	}
	return fmt.Errorf("%s: %w; %s", at, cause, advice)
}

func (o *output) setAside(m badMessage) error {
	o.sink.Count(fileformat.MalformedFigure, 1)
	return o.sink.SetAside(m.record(o.req.Dataset.Topic))
}

func validText(text []byte) string { return strings.ToValidUTF8(string(text), "\uFFFD") }
