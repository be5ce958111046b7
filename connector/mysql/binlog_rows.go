package mysql

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/lakelift/lakelift/connector/sqldb"
)

// tableMaps holds what the log has said about the tables that matter to a pass.
// Each statement's rows follow a map of their table, and name it by a number.
type tableMaps struct {
	parser     *replication.BinlogParser
	foldsNames bool
	byName     map[string]*watchedTable
	byNumber   map[uint64]*watchedTable
	key        []byte
}

// watchedTable is followed itself, or changes followed tables by a foreign key.
type watchedTable struct {
	name       sqldb.TableName
	followers  []*follower
	dependents []dependent

	// tableMap is the last one, which the rest is made from.
	tableMap      []byte
	columns       []loggedColumn
	unreadable    error
	readers       []*rowReader
	before, after image
}

type dependent struct {
	*follower
	cascade
}

func newTableMaps(s server, followers []*follower) tableMaps {
	m := tableMaps{parser: replication.NewBinlogParser(), foldsNames: s.foldsNames, byName: map[string]*watchedTable{}, byNumber: map[uint64]*watchedTable{}}
	watch := func(name sqldb.TableName) *watchedTable {
		key := string(m.keyOf([]byte(name.Schema), []byte(name.Name)))
		if m.byName[key] == nil {
			m.byName[key] = &watchedTable{name: name}
		}
		return m.byName[key]
	}
	for _, f := range followers {
		table := watch(f.name)
		table.followers = append(table.followers, f)
		for _, c := range f.cascades {
			parent := watch(c.parent)
			parent.dependents = append(parent.dependents, dependent{f, c})
		}
	}
	return m
}

func (m *tableMaps) keyOf(database, table []byte) []byte {
	if m.key = append(append(append(m.key[:0], database...), 0), table...); m.foldsNames {
		return bytes.ToLower(m.key)
	}
	return m.key
}

// describe tells the parser the log's format, less the checksums.
func (m *tableMaps) describe(format event) error {
	format = slices.Clone(format)
	format[len(format)-5] = byte(replication.BINLOG_CHECKSUM_ALG_OFF)
	_, err := m.parser.Parse(format)
	return err
}

// tableNumberSize bytes and two of flags start a table map, and a rows event.
const tableNumberSize = 6

func (p *pass) mapTable(e event) error {
	body := e.body()
	if len(body) < tableNumberSize+2 {
		return errMalformedEvent
	}
	number, tableMap := littleEndian(body[:tableNumberSize]), body[tableNumberSize+2:]
	name := loggedColumn{prefix: 1}
	database, rest, _ := name.cut(tableMap)
	table, _, ok := name.cut(rest[min(1, len(rest)):])
	if !ok {
		return errMalformedEvent
	}
	t := p.tables.byName[string(p.tables.keyOf(database, table))]
	if t == nil {
		delete(p.tables.byNumber, number)
		return nil
	}
	p.tables.byNumber[number] = t
	if p.xa.hold(e, t) || bytes.Equal(t.tableMap, tableMap) {
		return nil
	}
	e = slices.Clone(e)
	binary.LittleEndian.PutUint32(e[9:], uint32(len(e)))
	t.tableMap, t.readers = e.body()[tableNumberSize+2:], make([]*rowReader, len(t.followers))
	if parsed, err := p.tables.parser.Parse(e); err != nil {
		t.unreadable = errMalformedEvent // the parser's message quotes the event
	} else {
		t.unreadable = t.layOut(parsed.Event.(*replication.TableMapEvent))
	}
	return nil
}

func (t *watchedTable) layOut(m *replication.TableMapEvent) error {
	if len(m.ColumnName) == 0 {
		return errors.New("it was logged while binlog_row_metadata was not FULL")
	}
	labels := map[byte][][][]byte{protocol.MYSQL_TYPE_ENUM: m.EnumStrValue, protocol.MYSQL_TYPE_SET: m.SetStrValue}
	t.columns = make([]loggedColumn, len(m.ColumnName))
	for i, name := range m.ColumnName {
		c, err := layOut(m.ColumnType[i], m.ColumnMeta[i])
		if err != nil {
			return fmt.Errorf("column %q: %w", name, err)
		}
		if next := labels[c.kind]; len(next) > 0 {
			c.labels, labels[c.kind] = next[0], next[1:]
		}
		c.name = string(name)
		t.columns[i] = c
	}
	t.before, t.after = make(image, len(t.columns)), make(image, len(t.columns))
	return nil
}

func (c *catalog) charset(name string) *charset {
	return &charset{c.charsets.table(name), func(sql string) (rows [][]string, err error) {
		if c.err == nil {
			rows, c.err = c.query(sql)
		}
		return rows, c.err
	}}
}

func (t *watchedTable) column(name string) int {
	return slices.IndexFunc(t.columns, func(c loggedColumn) bool { return strings.EqualFold(c.name, name) })
}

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
