package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/sqldb"
)

// slot is how the lake's replication slot stands.
type slot struct {
	name, database, timeline string

	exists, invalid bool
	// confirmed is the first position that can still be read.
	confirmed pglogrepl.LSN
}

// idleSlot waits for the process that served the last read to be gone. Slots
// belong to the cluster, so the name has the database's number.
func (l *changeLog) idleSlot(ctx context.Context, conn *sql.Conn) (s slot, err error) {
	deadline := time.Now().Add(patience)
	err = await(ctx, func() (bool, error) {
		var active bool
		err := conn.QueryRowContext(ctx, `SELECT name, system_identifier || '/' || d.oid, left(pg_walfile_name(pg_current_wal_lsn()), 8), slot_name IS NOT NULL,
				coalesce(wal_status = 'lost', false), coalesce(confirmed_flush_lsn, '0/0')::text, coalesce(active, false)
			FROM pg_control_system(), pg_database d CROSS JOIN concat($1::text, '_', d.oid) AS name
			LEFT JOIN pg_replication_slots ON slot_name = name WHERE datname = current_database()`, l.name,
		).Scan(&s.name, &s.database, &s.timeline, &s.exists, &s.invalid, &s.confirmed, &active)
		return !active || time.Now().After(deadline), err // then the server says who has it
	})
	return s, err
}

// reaches says why the log cannot be read from a position, if it cannot.
func (s slot) reaches(p position) error {
	fix := connector.ErrNeedsFullLoad
	switch {
	case p.database != s.database:
		return fmt.Errorf("the table was loaded from another database, or from this one before it was restored or upgraded; %w", fix)
	case !s.exists:
		return fmt.Errorf("the replication slot %s is gone, and the changes with it, as after a failover; %w", s.name, fix)
	case s.invalid:
		return fmt.Errorf("the server has invalidated the replication slot %s, which fell too far behind; %w, and load more often or raise max_slot_wal_keep_size", s.name, fix)
	case p.lsn < s.confirmed:
		return fmt.Errorf("the table stands at %s, and the replication slot %s has only the changes from %s on, as after a restore to an earlier version, or where a copy of the lake was loaded; %w", p.lsn, s.name, s.confirmed, fix)
	}
	return nil
}

// create waits for the transactions that are writing anywhere in the cluster.
func (s slot) create(ctx context.Context, conn *sql.Conn) error {
	if _, err := conn.ExecContext(ctx, "SELECT pg_create_logical_replication_slot($1, 'pgoutput')", s.name); err != nil {
		return fmt.Errorf("create the replication slot %s: %w", s.name, err)
	}
	return nil
}

// advance confirms a position. The server then keeps its files from an earlier one,
// which catches up only when the confirmed part is next passed over. That is left to
// the next read unless it would free a file.
func (s slot) advance(ctx context.Context, conn *sql.Conn, to pglogrepl.LSN) error {
	const advance, segment = "SELECT pg_replication_slot_advance($1, $2::text::pg_lsn)", 16 << 20
	_, err := conn.ExecContext(ctx, advance, s.name, to.String())
	if err == nil && to/segment > s.confirmed/segment {
		_, err = conn.ExecContext(ctx, advance, s.name, to.String())
	}
	return err
}

func (s slot) drop(ctx context.Context, conn *sql.Conn) error {
	if !s.exists {
		return nil
	}
	if _, err := conn.ExecContext(ctx, "SELECT pg_drop_replication_slot($1)", s.name); err != nil {
		return fmt.Errorf("drop the replication slot %s: %w", s.name, err)
	}
	return nil
}

// Retain moves the slot up to the slowest table, and takes the tables that the
// lake does not follow out of the publication. With the last, both go.
func (l *changeLog) Retain(ctx context.Context, conn *sql.Conn, positions func(context.Context) ([]sqldb.Position, error)) error {
	// A job that begins a table takes its position under useLock, and so after this.
	return l.using(ctx, conn, func(s slot) error {
		var alone bool
		if err := conn.QueryRowContext(ctx, l.advisory("pg_try_advisory_xact_lock", beginLock)).Scan(&alone); err != nil || !alone {
			return err // that job releases when it ends
		}
		saved, err := positions(ctx)
		if err != nil {
			return err
		}
		var entries []string
		var slowest pglogrepl.LSN
		for _, text := range saved {
			p := parsePosition(text)
			if p.database == s.database {
				entries = append(entries, p.entry)
			}
			if s.reaches(p) == nil && (slowest == 0 || p.lsn < slowest) {
				slowest = p.lsn
			}
		}
		if len(entries) == 0 {
			err = s.drop(ctx, conn)
		} else if slowest > s.confirmed {
			err = s.advance(ctx, conn, slowest)
		}
		if err != nil {
			return err
		}
		return l.unpublishAllBut(ctx, conn, entries)
	})
}
