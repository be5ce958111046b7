package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/lakelift/lakelift/connector/sqldb"
)

// idleLag is how far the log may grow before a table with no changes saves a new
// position. To save each would be a write for every look at the log.
const idleLag = 1 << 20

// Read confirms nothing to the server. Retain does, once the rows are committed.
func (l *changeLog) Read(ctx context.Context, conn *sql.Conn, feeds []*sqldb.Feed) error {
	return l.using(ctx, conn, func(s slot) error {
		end, err := present(ctx, conn)
		if err != nil {
			return err
		}
		readers, err := l.readers(ctx, conn, s, end, feeds)
		if err != nil {
			return err
		}
		start, decoder := end, &logDecoder{end: end, readers: map[uint32][]*tableReader{}}
		for _, r := range readers {
			start, decoder.readers[r.relation] = min(start, r.from.lsn), append(decoder.readers[r.relation], r)
		}
		if start < end {
			if err := l.stream(ctx, conn, s, start, decoder); err != nil {
				return err
			}
		}
		for _, r := range readers {
			if r.changed || end >= r.from.lsn+idleLag {
				r.Position = position{database: s.database, entry: r.from.entry, timeline: s.timeline, lsn: end}.text()
			}
		}
		return nil
	})
}

// present returns a position past every commit so far. Only what is flushed can
// be decoded, and an asynchronous commit may not be; a commit of ours flushes it.
func present(ctx context.Context, conn *sql.Conn) (end pglogrepl.LSN, err error) {
	var flushed pglogrepl.LSN
	err = conn.QueryRowContext(ctx, "SELECT pg_current_wal_insert_lsn()::text, pg_current_wal_flush_lsn()::text").Scan(&end, &flushed)
	if err != nil || end <= flushed {
		return end, err
	}
	if err := exec(ctx, conn, "SET synchronous_commit = local"); err != nil {
		return 0, err
	}
	err = conn.QueryRowContext(ctx, "SELECT pg_logical_emit_message(true, 'lakelift', ''::text)::text").Scan(&end)
	return end, err
}

// readers returns one for each feed whose changes the slot has.
func (l *changeLog) readers(ctx context.Context, conn *sql.Conn, s slot, end pglogrepl.LSN, feeds []*sqldb.Feed) (readers []*tableReader, _ error) {
	p, err := l.publication(ctx, conn)
	if err != nil {
		return nil, err
	}
	for _, feed := range feeds {
		from, entry := parsePosition(feed.Position), p.entryOf(feed.Name)
		if err := s.reaches(from); err != nil {
			feed.Fail(err)
			continue
		}
		if from.timeline != s.timeline || from.lsn > end {
			feed.Reread("the server has failed over or was restored, and may lack changes that the table has")
			continue
		}
		if entry.id != from.entry {
			feed.Reread("the table was taken out of the publication " + l.name)
			continue
		}
		relation, err := strconv.ParseUint(entry.relation, 10, 32)
		if err != nil {
			return nil, err
		}
		r := &tableReader{Feed: feed, relation: uint32(relation), from: from}
		if r.decoders, err = textDecoders(ctx, conn, feed.Fields); err != nil {
			return nil, err
		}
		readers = append(readers, r)
	}
	return readers, nil
}

func (l *changeLog) stream(ctx context.Context, like *sql.Conn, s slot, start pglogrepl.LSN, decoder *logDecoder) error {
	conn, err := connectLike(ctx, like, map[string]string{"replication": "database"})
	if err != nil {
		return err
	}
	defer hangUp(conn)
	err = pglogrepl.StartReplication(ctx, conn, s.name, start, pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "publication_names '" + l.name + "'"},
	})
	if err != nil {
		return err
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	asking.Go(func() { keepAsking(ctx, conn) })
	for done := false; !done; {
		if done, err = receive(conn, decoder); err != nil {
			return err
		}
	}
	return nil
}

// keepAsking has the server say how far it has come, which also shows it that we
// are alive. When ctx ends, so does any wait for a message.
func keepAsking(ctx context.Context, conn *pgconn.PgConn) {
	defer func() { _ = conn.Conn().SetReadDeadline(time.Now()) }()
	for tick := time.Tick(200 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			_ = pglogrepl.SendStandbyStatusUpdate(ctx, conn, pglogrepl.StandbyStatusUpdate{ReplyRequested: true}) // the reader meets the same fault
		}
	}
}

// receive reads below pgconn, which would watch a context for each message.
func receive(conn *pgconn.PgConn, decoder *logDecoder) (done bool, _ error) {
	message, err := conn.Frontend().Receive()
	if err != nil {
		return false, err
	}
	switch m := message.(type) {
	case *pgproto3.ErrorResponse:
		return false, pgconn.ErrorResponseToPgError(m)
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return false, fmt.Errorf("the server ended the stream: %w", io.ErrUnexpectedEOF)
	case *pgproto3.CopyData:
		return decoder.take(m.Data)
	}
	return false, nil
}
