package mysql

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// rowFormat is what the type of a rows event says.
type rowFormat struct {
	before, after bool
	// extra says that the header goes on, partial that JSON may be given as
	// changes to the image before.
	extra, compressed, partial bool
}

var rowFormats = map[replication.EventType]rowFormat{
	replication.WRITE_ROWS_EVENTv1:                      {after: true},
	replication.UPDATE_ROWS_EVENTv1:                     {before: true, after: true},
	replication.DELETE_ROWS_EVENTv1:                     {before: true},
	replication.WRITE_ROWS_EVENTv2:                      {after: true, extra: true},
	replication.UPDATE_ROWS_EVENTv2:                     {before: true, after: true, extra: true},
	replication.DELETE_ROWS_EVENTv2:                     {before: true, extra: true},
	replication.PARTIAL_UPDATE_ROWS_EVENT:               {before: true, after: true, extra: true, partial: true},
	replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1:  {after: true, compressed: true},
	replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1: {before: true, after: true, compressed: true},
	replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1: {before: true, compressed: true},
}

// image is a row before or after a change.
type image []cell

type cell struct {
	raw   []byte
	state cellState
}

type cellState uint8

const (
	cellAbsent cellState = iota // a session may log only some columns
	cellNull
	cellValue
	cellEdits // changes to the JSON that was there
)

func (c cell) equal(other cell) bool { return c.state == other.state && bytes.Equal(c.raw, other.raw) }

func isSet(bitmap []byte, i int) bool { return bitmap[i/8]&(1<<(i%8)) != 0 }

// read takes a bitmap of NULLs, for the columns that are present, and the other
// values.
func (m image) read(columns []loggedColumn, present columnSet, data []byte) (rest []byte, ok bool) {
	size := (present.count + 7) / 8
	if len(data) < size {
		return nil, false
	}
	nulls, data, n := data[:size], data[size:], 0
	for i := range columns {
		switch {
		case !isSet(present.bitmap, i):
			m[i] = cell{}
			continue
		case isSet(nulls, n):
			m[i] = cell{state: cellNull}
		default:
			m[i].state = cellValue
			if m[i].raw, data, ok = columns[i].cut(data); !ok {
				return nil, false
			}
		}
		n++
	}
	return data, true
}

// readPartial first takes a bitmap of the JSON columns that are given as edits.
func (m image) readPartial(columns []loggedColumn, present columnSet, data []byte) (rest []byte, ok bool) {
	var documents []int
	options, data := packedInteger(data)
	for i := range columns {
		if options&1 != 0 && columns[i].kind == protocol.MYSQL_TYPE_JSON {
			documents = append(documents, i)
		}
	}
	size := (len(documents) + 7) / 8
	if len(data) < size {
		return nil, false
	}
	rest, ok = m.read(columns, present, data[size:])
	for n, i := range documents {
		if isSet(data, n) && m[i].state == cellValue {
			m[i].state = cellEdits
		}
	}
	return rest, ok
}

type columnSet struct {
	bitmap []byte
	count  int
}

func cutColumnSet(data []byte, columns int) (set columnSet, rest []byte) {
	size := (columns + 7) / 8
	set.bitmap = data[:size]
	for i := range columns {
		if isSet(set.bitmap, i) {
			set.count++
		}
	}
	return set, data[size:]
}

// rowsEvent is the rows that are yet to be read, and the columns that they have.
type rowsEvent struct {
	rowFormat
	inBefore, inAfter columnSet
	data              []byte
}

func parseRows(data []byte, format rowFormat, columns int) (r rowsEvent, err error) {
	if format.extra && len(data) >= 2 {
		data = data[min(int(binary.LittleEndian.Uint16(data)), len(data)):]
	}
	count, data := packedInteger(data)
	size := (columns + 7) / 8
	if format.before && format.after {
		size *= 2
	}
	if count != uint64(columns) || len(data) < size {
		return r, errMalformedEvent
	}
	if r.rowFormat = format; format.before {
		r.inBefore, data = cutColumnSet(data, columns)
	}
	if format.after {
		r.inAfter, data = cutColumnSet(data, columns)
	}
	if r.data = data; format.compressed {
		r.data, err = protocol.DecompressMariadbData(data)
	}
	return r, err
}

// next reads a row into the table's images, and returns those that it has.
func (r *rowsEvent) next(t *watchedTable) (before, after image, err error) {
	left, ok := len(r.data), true
	if r.before {
		before = t.before
		r.data, ok = before.read(t.columns, r.inBefore, r.data)
	}
	switch {
	case ok && r.partial:
		after = t.after
		r.data, ok = after.readPartial(t.columns, r.inAfter, r.data)
	case ok && r.after:
		after = t.after
		r.data, ok = after.read(t.columns, r.inAfter, r.data)
	}
	if !ok || len(r.data) == left {
		return nil, nil, errMalformedEvent
	}
	return before, after, nil
}

func (p *pass) rows(e event, format rowFormat) error {
	body := e.body()
	if len(body) < tableNumberSize+2 {
		return errMalformedEvent
	}
	t := p.tables.byNumber[littleEndian(body[:tableNumberSize])]
	if t == nil || p.xa.hold(e, t) {
		return nil
	}
	if t.unreadable != nil {
		p.reread(fmt.Sprintf("a change to %s cannot be read: %v", t.name, t.unreadable), t.concerns)
		return nil
	}
	var room [4]*rowReader
	readers := p.readersOf(t, room[:0])
	if len(readers) == 0 && len(t.dependents) == 0 {
		return nil
	}
	rows, err := parseRows(body[tableNumberSize+2:], format, len(t.columns))
	for err == nil {
		var before, after image
		if len(rows.data) == 0 && rows.inBefore.count+rows.inAfter.count > 0 {
			return nil
		}
		if before, after, err = rows.next(t); err != nil {
			break
		}
		for _, reader := range readers {
			reader.take(before, after)
		}
		p.cascade(t, before, after)
	}
	// To fail would be to fail at this event for ever.
	p.reread(fmt.Sprintf("a change to %s cannot be read: %v", t.name, err), t.concerns)
	return nil
}

func (t *watchedTable) concerns(f *follower) bool {
	return slices.Contains(t.followers, f) || slices.ContainsFunc(t.dependents, func(d dependent) bool { return d.follower == f })
}

// readersOf appends the readers of the followers to whom the event in hand is news.
func (p *pass) readersOf(t *watchedTable, readers []*rowReader) []*rowReader {
	for i, f := range t.followers {
		if !p.isNews(f) {
			continue
		}
		if t.readers[i] == nil {
			t.readers[i] = newRowReader(t, f, &p.catalog)
		}
		f.changedIn, readers = p.transaction, append(readers, t.readers[i])
	}
	return readers
}

// cascade gives up on the tables that a change to a parent's row may have changed.
func (p *pass) cascade(t *watchedTable, before, after image) {
	for _, d := range t.dependents {
		if before == nil || !p.isNews(d.follower) {
			continue
		}
		changed := func(name string) bool {
			i := t.column(name)
			return i < 0 || after[i].state != cellAbsent && !after[i].equal(before[i])
		}
		if after == nil && d.onDelete || after != nil && d.onUpdate && slices.ContainsFunc(d.columns, changed) {
			d.Reread(fmt.Sprintf("a change to %s cascades through the foreign key %s, which the server does not log", t.name, d.constraint))
		}
	}
}
