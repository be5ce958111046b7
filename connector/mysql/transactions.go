package mysql

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	mathrand "math/rand/v2"
	"sync"
	"time"
)

func (*dialect) Now(ctx context.Context, conn *sql.Conn) (time.Time, error) {
	var micros int64
	var offset int
	err := conn.QueryRowContext(ctx, `SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)),
		TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW())`).Scan(&micros, &offset)
	return time.UnixMicro(micros).In(time.FixedZone("", offset)), err
}

// InnoDB renews its list of transactions only when nobody has read it for a
// tenth of a second.
const (
	listRest  = 110 * time.Millisecond
	listTries = 8
)

// transactions lets a source's sessions share their looks at that list, so that
// they do not keep it stale.
type transactions struct {
	mu           sync.Mutex
	began, ended time.Time // the last look
	age          time.Duration
	fresh        bool
}

func (d *dialect) OldestTransaction(ctx context.Context, conn *sql.Conn) (time.Duration, bool, error) {
	var replica bool // whose source's transactions are out of sight
	if err := conn.QueryRowContext(ctx, "SELECT @@read_only <> 0").Scan(&replica); err != nil || replica {
		return 0, false, err
	}
	t, asked := &d.transactions, time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	for try := 0; try < listTries && (!t.fresh || t.began.Before(asked)); try++ {
		select {
		case <-ctx.Done():
			return 0, false, ctx.Err()
		case <-time.After(time.Until(t.ended.Add(listRest + mathrand.N(time.Duration(try)*listRest/2+1)))): //nolint:gosec // jitter
		}
		var err error
		t.began = time.Now()
		if t.age, t.fresh, err = oldest(ctx, conn); err != nil {
			t.fresh = false
			return 0, false, unlessRefused(err) // the account lacks PROCESS
		}
		t.ended = time.Now()
	}
	return t.age, t.fresh, nil
}

// oldest looks once. The list is fresh if it shows this very query, and ages
// count from our own transaction, so the server's zone does not matter.
func oldest(ctx context.Context, conn *sql.Conn) (age time.Duration, fresh bool, err error) {
	// A statement has its NOW() before InnoDB knows of it, as while it waits
	// for a metadata lock.
	var statement sql.NullInt64
	err = conn.QueryRowContext(ctx, `SELECT MAX(time) FROM information_schema.processlist
		WHERE command IN ('Query', 'Execute') AND info NOT REGEXP '^[[:space:](]*(SELECT|SET|SHOW|START|BEGIN|COMMIT|ROLLBACK|CREATE|ALTER|DROP|LOCK|UNLOCK|KILL)[[:space:]]'`).Scan(&statement)
	if err != nil {
		return 0, false, err
	}
	if err := begin(ctx, conn); err != nil {
		return 0, false, err
	}
	// A negative age of minutes spans the end of summer time.
	mark := rand.Text()
	var seen int
	var transaction sql.NullInt64
	err = conn.QueryRowContext(ctx, `SELECT '`+mark+`', COUNT(*), MAX(IF(age < -60, age + 3600, age)) FROM (
		SELECT IF(t.trx_is_read_only, NULL, TIMESTAMPDIFF(SECOND, t.trx_started, own.trx_started)) AS age
		FROM information_schema.innodb_trx own, information_schema.innodb_trx t
		WHERE own.trx_mysql_thread_id = CONNECTION_ID() AND own.trx_query LIKE '%`+mark+`%') ages`).Scan(&mark, &seen, &transaction)
	if statement.Valid || transaction.Valid {
		age = time.Duration(max(statement.Int64, transaction.Int64, 0)+1) * time.Second // both are rounded down
	}
	return age, seen > 0, cmp.Or(exec(ctx, conn, "ROLLBACK"), err)
}
