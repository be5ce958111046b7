package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/lakelift/lakelift/connector/sqldb"
)

// binlog is the binary log, as one job uses it. The server keeps nothing for us.
type binlog struct {
	dialect *dialect

	mu     sync.Mutex
	server *server
	tables map[sqldb.TableName]*definition
}

func (d *dialect) Log(_, _ string) sqldb.Log {
	return &binlog{dialect: d, tables: map[sqldb.TableName]*definition{}}
}

func (*binlog) Close() error { return nil }

func (l *binlog) Check(ctx context.Context, conn *sql.Conn, table sqldb.LogTable) (string, error) {
	s, err := l.inspect(ctx, conn)
	if err != nil {
		return "", err
	}
	def, err := s.define(ctx, conn, table.Name)
	if err != nil {
		return "", err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tables[table.Name] = def
	return def.mark, nil
}

// inspect checks the server and the account once for all tables.
func (l *binlog) inspect(ctx context.Context, conn *sql.Conn) (server, error) {
	if l.dialect.hostPool {
		return server{}, errors.New("the binary log cannot be read through a *sql.DB; make the source with mysql.Open, not mysql.Wrap")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.server != nil {
		return *l.server, nil
	}
	s, err := inspect(ctx, conn)
	if err == nil && !l.dialect.dumped.Load() {
		_, err = l.present(ctx, conn, s)
	}
	if err == nil {
		l.server = &s
	}
	return s, err
}

func (l *binlog) Begin(ctx context.Context, conn *sql.Conn, _ sqldb.LogTable) (sqldb.Position, error) {
	s, err := inspect(ctx, conn)
	if err != nil {
		return "", err
	}
	p, err := l.present(ctx, conn, s)
	if err != nil {
		return "", err
	}
	return p.text(), l.dialect.awaitCommits(ctx, conn, s, p.place)
}

// present returns the end of the log, and proves that we can read it.
func (l *binlog) present(ctx context.Context, conn *sql.Conn, s server) (position, error) {
	p, err := s.present(ctx, conn)
	if err != nil {
		return p, err
	}
	from := p.place
	if from.Offset > math.MaxUint32 {
		from.Offset = firstOffset
	}
	d, err := openDump(ctx, l.dialect.url, fromPlace(from))
	if err != nil {
		return p, err
	}
	defer d.close()
	for {
		e, err := d.next()
		if err != nil {
			return p, needsRight(ctx, conn, fmt.Errorf("read the binary log: %w", err), "REPLICATION SLAVE")
		}
		if e.kind() == replication.FORMAT_DESCRIPTION_EVENT {
			p.Created, err = e.written(), s.checkWrote(e)
			d.finish()
			l.dialect.dumped.Store(true)
			return p, err
		}
	}
}

func (s server) checkWrote(format event) error {
	if format.server() != s.id {
		return fmt.Errorf("the source's address leads to the servers %d and %d; give it that of one server or, if server_id was just changed, run FLUSH BINARY LOGS", s.id, format.server())
	}
	return nil
}

func (l *binlog) Read(ctx context.Context, conn *sql.Conn, feeds []*sqldb.Feed) error {
	s, err := l.inspect(ctx, conn)
	if err != nil {
		return err
	}
	end, err := s.present(ctx, conn)
	if err != nil {
		return err
	}
	files, err := listFiles(ctx, conn)
	if err != nil {
		return err
	}
	var here []*follower
	moved := map[string][]*follower{}
	for _, feed := range feeds {
		f, err := l.follow(ctx, conn, s, feed)
		switch {
		case err != nil:
			return err
		case !feed.Wanted():
		case f.from.Server == s.id && files.hold(f.from.place):
			here = append(here, f)
		case f.from.Server == s.id && !files.follow(f.from.place):
			f.lose("has been reset or cut short")
		default:
			moved[f.from.GTIDs] = append(moved[f.from.GTIDs], f)
		}
	}
	if err := l.newPass(ctx, conn, s, end, here).readFromPlaces(ctx, files); err != nil {
		return err
	}
	for _, gtids := range slices.Sorted(maps.Keys(moved)) {
		if err := l.newPass(ctx, conn, s, end, moved[gtids]).readFromGTIDs(ctx, gtids); err != nil {
			return err
		}
	}
	return nil
}

func (l *binlog) follow(ctx context.Context, conn *sql.Conn, s server, feed *sqldb.Feed) (_ *follower, err error) {
	l.mu.Lock()
	f := &follower{Feed: feed, definition: l.tables[feed.Name]}
	l.mu.Unlock()
	if f.definition == nil {
		if f.definition, err = s.define(ctx, conn, feed.Name); err != nil {
			return nil, err
		}
	}
	if f.from, err = parsePosition(feed.Position); err != nil {
		feed.Fail(err)
	}
	f.start, f.prepared = f.from.place, map[string]place{}
	maps.Copy(f.prepared, f.from.Prepared)
	return f, nil
}

// logFiles has the end of each file that the server still keeps, in order.
type logFiles []place

func listFiles(ctx context.Context, conn *sql.Conn) (logFiles, error) {
	rows, err := sqldb.QueryText(ctx, conn, "SHOW BINARY LOGS")
	files := make(logFiles, len(rows))
	for i, row := range rows {
		files[i].File = row[0]
		files[i].Offset, _ = strconv.ParseUint(row[1], 10, 64) // or it holds nothing
	}
	return files, err
}

// hold reports whether a dump can start at p.
func (files logFiles) hold(p place) bool {
	return slices.ContainsFunc(files, func(end place) bool { return end.File == p.File && p.Offset <= min(end.Offset, math.MaxUint32) })
}

// follow reports whether p is only out of reach, and the log goes on from it.
func (files logFiles) follow(p place) bool {
	return p.Offset > math.MaxUint32 || len(files) > 0 && p.compare(place{File: files[0].File}) < 0
}
