package rest

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/internal/secret"
	"github.com/lakelift/lakelift/schema"
)

// output hands the rows of a part of the spool to the loader.
type output struct {
	session *session
	sink    connector.Sink
	before  int64 // the records before the part
	newest  watermark
	sinkErr error // the loader's own, which goes back to it unchanged
}

func (o *output) Write(rows arrow.Record, lines []int64) error {
	s := o.session
	locate := func(row int) string { return fmt.Sprintf("record %d", o.before+lines[row]) }
	if cursor := s.cursor(); cursor != "" {
		values := rows.Column(laketype.Index(s.columns.schema, cursor))
		for row := range values.Len() {
			if err := o.see(values, row); err != nil {
				return fmt.Errorf("%s: cursor %q: %w", locate(row), cursor, err)
			}
		}
	}
	o.sinkErr = o.sink.Write(connector.Batch{Rows: array.NewRecord(s.columns.schema, rows.Columns(), rows.NumRows()), Locate: locate})
	return o.sinkErr
}

// see takes a value of the cursor into account.
func (o *output) see(values arrow.Array, row int) error {
	if values.IsNull(row) {
		return nil
	}
	value, err := parseWatermark(literal.Format(values, row))
	if err == nil {
		o.newest, err = later(o.newest, value)
	}
	return err
}

func (o *output) Reject(record fileformat.Malformed) error {
	s, number, cause := o.session, o.before+record.Line, record.Cause()
	switch s.options.OnMalformed {
	case schema.DropMalformed:
	case schema.SetAsideMalformed:
		hide := func(text string) string {
			return secret.Hide(strings.ToValidUTF8(text, "\uFFFD"), s.client.credentials.all()...)
		}
		o.sinkErr = o.sink.SetAside(connector.BadRecord{File: hide(s.name()), Line: number, Text: hide(string(record.Text)), Reason: hide(cause.Error())})
	default:
		return fmt.Errorf("record %d: %w; %s", number, cause, advice(record))
	}
	o.sink.Count(fileformat.MalformedFigure, 1)
	return o.sinkErr
}

func advice(record fileformat.Malformed) string {
	if record.Misfit {
		return "to load it as text, give the column the type string under `columns`"
	}
	return "to go on without such records, set `on_malformed`"
}
