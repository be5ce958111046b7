package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakelift/lakelift/connector/sqldb"
)

// rowReader gives a feed the rows of one table map.
type rowReader struct {
	feed *sqldb.Feed
	// columns has each field's place in an image.
	columns  []int
	decoders []decodeFunc
}

func newRowReader(t *watchedTable, f *follower, catalog *catalog) *rowReader {
	r := &rowReader{feed: f.Feed, columns: make([]int, len(f.Fields)), decoders: make([]decodeFunc, len(f.Fields))}
	for i := range f.Fields {
		field := &f.Fields[i]
		name := field.Source.Name
		if r.columns[i] = t.column(name); r.columns[i] >= 0 {
			column, declared := t.columns[r.columns[i]], f.declared[strings.ToLower(name)]
			column.charset = catalog.charset(declared.charset)
			r.decoders[i] = column.decoder(field, declared)
		}
		if r.decoders[i] == nil {
			f.Reread(fmt.Sprintf("the column %q was added or changed", name))
		}
	}
	for i, c := range t.columns {
		hidden := f.declared[strings.ToLower(c.name)].invisible || strings.HasPrefix(c.name, "DB_ROW_HASH_") || strings.HasPrefix(c.name, "!hidden!")
		if !hidden && !slices.Contains(r.columns, i) {
			f.Reread(fmt.Sprintf("the column %q was added or dropped", c.name))
		}
	}
	return r
}

const partialRows = "a session logs only parts of rows, since its binlog_row_image is not FULL"

func (r *rowReader) take(before, after image) {
	if !r.feed.Wanted() {
		return
	}
	if before != nil && (after == nil || r.keyChanged(before, after)) {
		for _, field := range r.feed.KeyFields {
			r.append(field, before[r.columns[field]])
		}
		r.feed.Delete()
	}
	if after == nil {
		return
	}
	for field, i := range r.columns {
		if after[i].state == cellEdits {
			r.appendEdited(field, before[i], after[i].raw)
		} else {
			r.append(field, after[i])
		}
	}
	r.feed.Upsert()
}

func (r *rowReader) keyChanged(before, after image) bool {
	for _, field := range r.feed.KeyFields {
		if i := r.columns[field]; !before[i].equal(after[i]) {
			return true
		}
	}
	return false
}

func (r *rowReader) append(field int, c cell) {
	switch f := &r.feed.Fields[field]; c.state {
	case cellValue:
		if err := r.decoders[field](f, c.raw); err != nil {
			r.feed.Refuse(field, err)
		}
	case cellNull:
		f.AppendNull()
	default:
		f.AppendNull()
		r.feed.Reread(partialRows)
	}
}

func (r *rowReader) appendEdited(field int, document cell, edits []byte) {
	if document.state != cellValue {
		r.append(field, cell{})
	} else if text, err := editJSON(document.raw, edits); err != nil {
		r.feed.Refuse(field, err)
	} else {
		r.feed.Fields[field].AppendBytes(text)
	}
}
