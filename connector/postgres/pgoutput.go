package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/lakelift/lakelift/connector/sqldb"
)

var errMalformedMessage = errors.New("the server sent a malformed message")

// logDecoder hands pgoutput's messages to the tables' readers. The server sends
// only committed transactions, each in one piece. Rows are decoded here and in
// place, since pglogrepl allocates for each value.
type logDecoder struct {
	readers map[uint32][]*tableReader
	end     pglogrepl.LSN

	// commit is where the transaction in hand was committed, or zero between two.
	commit        pglogrepl.LSN
	before, after tuple
}

// take decodes a message of the stream, and reports whether it is past the end.
func (d *logDecoder) take(data []byte) (done bool, _ error) {
	if len(data) == 0 {
		return false, errMalformedMessage
	}
	if data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		return d.commit == 0 && keepalive.ServerWALEnd >= d.end, err
	}
	record, err := pglogrepl.ParseXLogData(data[1:])
	if err != nil || len(record.WALData) < 1+4+1 {
		return false, errMalformedMessage
	}
	switch data = record.WALData; pglogrepl.MessageType(data[0]) {
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
		return false, d.row(binary.BigEndian.Uint32(data[1:]), data[5:])
	case pglogrepl.MessageTypeCommit:
		d.commit = 0
		return false, nil
	}
	message, err := pglogrepl.Parse(data)
	d.note(message)
	return d.commit >= d.end, err
}

func (d *logDecoder) note(message pglogrepl.Message) {
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		d.commit = m.FinalLSN
	case *pglogrepl.RelationMessage:
		for _, r := range d.readers[m.RelationID] {
			r.matches = slices.EqualFunc(m.Columns, r.Columns, func(logged *pglogrepl.RelationMessageColumn, c sqldb.Column) bool { return logged.Name == c.Name })
		}
	case *pglogrepl.TruncateMessage:
		for _, relation := range m.RelationIDs {
			for _, r := range d.readers[relation] {
				if r.takes(d.commit) {
					r.Truncate()
				}
			}
		}
	}
}

// row decodes the old row or its key, if there is one, and the new row, if there is one.
func (d *logDecoder) row(relation uint32, data []byte) (err error) {
	readers := d.readers[relation]
	if len(readers) == 0 {
		return nil
	}
	d.before, d.after = d.before[:0], d.after[:0]
	if data[0] != 'N' {
		data, err = d.before.parse(data[1:])
	}
	if err == nil && len(data) > 0 {
		_, err = d.after.parse(data[1:])
	}
	for _, r := range readers {
		if err == nil && r.takes(d.commit) {
			r.change(d.before, d.after)
		}
	}
	return err
}

// tuple is a row's values, valid until the next message. It is empty for no row.
type tuple []logValue

type logValue struct {
	kind byte
	text []byte
}

const (
	nullValue      = 'n'
	unchangedValue = 'u' // stored out of line, and not written by the update
	textValue      = 't'
)

func (t *tuple) parse(data []byte) (rest []byte, _ error) {
	be := binary.BigEndian
	if len(data) < 2 {
		return nil, errMalformedMessage
	}
	n := be.Uint16(data)
	for data = data[2:]; n > 0; n-- {
		switch {
		case len(data) > 0 && (data[0] == nullValue || data[0] == unchangedValue):
			*t, data = append(*t, logValue{kind: data[0]}), data[1:]
		case len(data) >= 5 && data[0] == textValue && uint64(be.Uint32(data[1:])) <= uint64(len(data)-5):
			end := 5 + int(be.Uint32(data[1:]))
			*t, data = append(*t, logValue{kind: textValue, text: data[5:end]}), data[end:]
		default:
			return nil, errMalformedMessage
		}
	}
	return data, nil
}

// tableReader turns one table's tuples into its feed's changes.
type tableReader struct {
	*sqldb.Feed
	relation uint32
	from     position
	decoders []decoder

	// matches says that the log's rows now have the feed's columns.
	matches bool
	changed bool
}

// takes reports whether a change of the transaction is news to the table.
func (r *tableReader) takes(commit pglogrepl.LSN) bool {
	if commit < r.from.lsn {
		return false
	}
	r.changed = true
	return r.Wanted()
}

// change applies an insert, an update or a delete. An update has a row before
// only if it changes the key, or the key or the replica identity is large.
func (r *tableReader) change(before, after tuple) {
	fits := func(t tuple) bool { return len(t) == 0 || len(t) == len(r.Fields) }
	if !r.matches || !fits(before) || !fits(after) {
		r.Reread("the log has rows with other columns than the table")
		return
	}
	for i := range min(len(before), len(after)) {
		if after[i].kind == unchangedValue && before[i].kind == textValue {
			after[i] = before[i]
		}
	}
	moves := len(before) > 0 && (len(after) == 0 || r.keysDiffer(before, after))
	if problem := r.problem(before, after, moves); problem != "" {
		r.Reread(problem)
		return
	}
	if moves {
		for _, i := range r.KeyFields {
			r.append(i, before[i])
		}
		r.Delete()
	}
	if len(after) > 0 {
		for i, value := range after {
			r.append(i, value)
		}
		r.Upsert()
	}
}

func (r *tableReader) keysDiffer(before, after tuple) bool {
	return slices.ContainsFunc(r.KeyFields, func(i int) bool { return !bytes.Equal(before[i].text, after[i].text) })
}

// problem says what a change lacks, if anything.
func (r *tableReader) problem(before, after tuple, moves bool) string {
	for _, i := range r.KeyFields {
		if len(before) > 0 && before[i].kind != textValue || len(after) > 0 && after[i].kind != textValue {
			return "the log has a row without its key"
		}
	}
	if moves && slices.ContainsFunc(after, func(v logValue) bool { return v.kind == unchangedValue }) {
		return "a row with a large value got a new key, and the log leaves that value out; REPLICA IDENTITY FULL makes the server log it"
	}
	return ""
}

func (r *tableReader) append(field int, value logValue) {
	switch value.kind {
	case nullValue:
		r.Fields[field].AppendNull()
	case unchangedValue:
		r.Unchanged(field)
	default:
		if err := r.decoders[field](&r.Fields[field], value.text); err != nil {
			r.Refuse(field, err)
		}
	}
}
