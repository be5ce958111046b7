package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/lakelift/lakelift/connector/sqldb"
)

// changeLog is logical replication, through a publication and a slot that all of
// a lake's tables in one database share.
//
// The lake's jobs keep out of each other's way with two advisory locks. One is
// held to use or change the slot and the publication. The other is shared by the
// jobs that have begun a table, until they end: while it is held, the lake does
// not know of all the positions that matter, and nothing is released.
type changeLog struct {
	name string

	mu sync.Mutex
	// holder has the job's share of beginLock.
	holder *pgconn.PgConn
}

const (
	useLock = iota
	beginLock
)

var _ sqldb.Retainer = (*changeLog)(nil)

func (dialect) Log(name, _ string) sqldb.Log { return &changeLog{name: name} }

// advisory returns the call of one of the server's advisory lock functions.
func (l *changeLog) advisory(function string, lock int) string {
	return fmt.Sprintf("SELECT %s(%d, %d)", function, crc32.ChecksumIEEE([]byte(l.name))>>1, lock)
}

// using runs work with the slot and the publication to itself.
func (l *changeLog) using(ctx context.Context, conn *sql.Conn, work func(slot) error) error {
	if err := exec(ctx, conn, "SET lock_timeout = 0; "+l.advisory("pg_advisory_lock", useLock)); err != nil {
		return err
	}
	s, err := l.idleSlot(ctx, conn)
	if err == nil {
		err = work(s)
	}
	if unlockErr := exec(ctx, conn, l.advisory("pg_advisory_unlock", useLock)); err == nil {
		err = unlockErr
	}
	return err
}

// hold keeps other jobs from releasing anything until Close. It takes a
// connection of its own, which outlives the job's sessions.
func (l *changeLog) hold(ctx context.Context, conn *sql.Conn) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holder != nil {
		if l.holder.Ping(ctx) == nil {
			return nil
		}
		hangUp(l.holder)
	}
	if l.holder, err = connectLike(ctx, conn, map[string]string{"lock_timeout": "0"}); err != nil {
		return err
	}
	if err = l.holder.Exec(ctx, l.advisory("pg_advisory_lock_shared", beginLock)).Close(); err != nil {
		hangUp(l.holder)
		l.holder = nil
	}
	return err
}

// Close unlocks in so many words, since the server takes a moment to notice a
// closed connection, and the job's own release comes next.
func (l *changeLog) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holder != nil {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_ = l.holder.Exec(ctx, "SELECT pg_advisory_unlock_all()").Close() // a lost connection holds no lock
		hangUp(l.holder)
		l.holder = nil
	}
	return nil
}

// patience bounds a goodbye, and the wait for a slot's last reader to be gone.
const patience = 10 * time.Second

func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_ = conn.Close(ctx) // it is closed even so
}

// connectLike opens a connection outside the pool, which spells values as conn does.
func connectLike(ctx context.Context, conn *sql.Conn, extra map[string]string) (*pgconn.PgConn, error) {
	settings, err := sqldb.QueryText(ctx, conn, `SELECT name, setting FROM pg_settings WHERE name IN (
		'client_encoding', 'DateStyle', 'IntervalStyle', 'TimeZone', 'extra_float_digits', 'bytea_output', 'lc_monetary',
		'search_path', 'statement_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout', 'idle_session_timeout')`)
	if err != nil {
		return nil, err
	}
	var config *pgconn.Config
	err = conn.Raw(func(driverConn any) error {
		if c, ok := driverConn.(*stdlib.Conn); ok {
			config = &c.Conn().Config().Config
			return nil
		}
		return errors.ErrUnsupported // Columns has said so
	})
	if err != nil {
		return nil, err
	}
	for _, s := range settings {
		maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool { return strings.EqualFold(name, s[0]) })
		config.RuntimeParams[s[0]] = s[1]
	}
	maps.Copy(config.RuntimeParams, extra)
	return pgconn.ConnectConfig(ctx, config)
}

// position is an [sqldb.Position]: the table has all the transactions whose
// commit records start before lsn.
type position struct {
	// database names the cluster and the database, and entry the table's row in
	// the publication, which is another if the table was ever left out.
	database, entry string
	// timeline is another after a failover or a recovery, which uses the same
	// numbers again for whatever end of the log was lost.
	timeline string
	lsn      pglogrepl.LSN
}

func (p position) text() sqldb.Position {
	return sqldb.Position(p.database + " " + p.entry + " " + p.timeline + " " + p.lsn.String())
}

// parsePosition returns a position in no database for what it cannot read.
func parsePosition(text sqldb.Position) position {
	parts := strings.Fields(string(text))
	if len(parts) != 4 {
		return position{}
	}
	lsn, err := pglogrepl.ParseLSN(parts[3])
	if err != nil {
		return position{}
	}
	return position{database: parts[0], entry: parts[1], timeline: parts[2], lsn: lsn}
}

// await asks until done, more slowly as time goes by.
func await(ctx context.Context, done func() (bool, error)) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
