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
