package sqldb

import (
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v15/arrow"
)

// Feed takes one table's changes from a [Log], and keeps them on disk until the
// table is loaded. What goes wrong with it concerns no other feed, so its methods
// return no errors. It is not safe for concurrent use.
type Feed struct {
	LogTable

	// Position is where the table stands. [Log.Read] moves it to where the read
	// ended. To spare the catalog, it may leave that of a feed that got no
	// changes, while the log has grown little.
	Position Position

	// Fields has one field for each of Columns, to be filled as a [Scanner] or a
	// driver would for the same value. KeyFields are the indexes of the key's.
	Fields    []Field
	KeyFields []int

	rows   *Rows
	window window
	spool  *spool
	// share is how many bytes of rows it may hold in memory.
	share int

	// patchable says that the lake has every row, to take unchanged values from.
	patchable bool

	truncated bool
	zeroDates int64
	reread    string
	err       error
}

func newFeed(table LogTable, l *layout, from Position, dir string) *Feed {
	f := &Feed{LogTable: table, Position: from, KeyFields: l.key, spool: &spool{dir: dir, columns: l.out}, patchable: true}
	f.rows = newRows(l, f.save)
	f.Fields = f.rows.Fields
	return f
}

// shareMemory bounds what the feeds of one pass hold between them. A few get
// whole batches, and many get smaller ones.
func shareMemory(feeds []*Feed) {
	const total, least = 16 << 20, 16 << 10
	for _, f := range feeds {
		f.share = max(total/len(feeds), least)
	}
}

// Wanted reports whether the feed still takes changes. It does not after Reread
// or Fail, and its rows then need not be decoded.
func (f *Feed) Wanted() bool { return f.reread == "" && f.err == nil }

// Refuse takes the place of a value that a field cannot hold.
func (f *Feed) Refuse(field int, err error) { f.rows.Refuse(field, err) }

// Unchanged takes the place of a value that the log leaves out, because the row
// with this key had it already.
func (f *Feed) Unchanged(field int) {
	f.Fields[field].AppendNull()
	f.window.leaveOut(field)
}

// Upsert ends an inserted or updated row, of which each field has got a value.
// An update that changes the key is a Delete and then an Upsert.
func (f *Feed) Upsert() { f.end(false) }

// Delete ends a deleted row. Only the KeyFields need to have got a value.
func (f *Feed) Delete() {
	for i := range f.Fields {
		if f.Fields[i].Len() == f.window.len() {
			f.Fields[i].AppendNull()
		}
	}
	f.end(true)
}

func (f *Feed) end(deleted bool) {
	f.window.add(deleted)
	if f.rows.size() >= f.share {
		f.flush()
	} else {
		f.settle(f.rows.End())
	}
}

func (f *Feed) flush() {
	f.rows.flush()
	f.settle(f.rows.failed)
}

// Truncate removes all of the table's rows so far.
func (f *Feed) Truncate() {
	f.truncated = true
	f.rows.reset()
	f.window.reset()
	f.settle(f.spool.discard())
}

// Reread says that the log does not tell all that happened to the table, as
// after DDL, so that it is read again in a snapshot. The reason is for the
// report, and follows "since".
func (f *Feed) Reread(reason string) {
	if f.Wanted() {
		f.reread = reason
	}
}

// Fail fails the load of this table alone, as when the log no longer reaches
// back to its position.
func (f *Feed) Fail(err error) {
	if f.Wanted() {
		f.err = err
	}
}

// settle leaves a value that cannot be loaded to a snapshot, which either names
// its row or finds it mended. The log would hold it for ever.
func (f *Feed) settle(err error) {
	if err == nil {
		return
	}
	f.window.reset()
	if errors.As(err, new(valueError)) {
		f.Reread("the log has a value that cannot be loaded")
	} else {
		f.Fail(fmt.Errorf("keep the changes in the temporary folder: %w", err))
	}
}

func (f *Feed) save(rec arrow.Record) error {
	defer f.window.reset()
	converted, err := f.rows.layout.convert(rec)
	if err != nil || !f.Wanted() {
		return err
	}
	defer converted.Release()
	for _, c := range f.window.net(converted, f.KeyFields) {
		if len(c.absent) > 0 && !f.patchable {
			f.Reread("the log leaves out unchanged values, and the lake may lack their rows")
		}
		if err := f.spool.write(c); err != nil {
			return err
		}
	}
	return nil
}

// finish saves what is left, and frees the buffers.
func (f *Feed) finish() {
	if f.window.len() > 0 {
		f.flush()
	}
	f.settle(f.spool.close())
	f.zeroDates = f.rows.zeroDates()
	f.rows, f.Fields, f.window = nil, nil, window{}
}
