package oracle

import (
	"context"
	"database/sql"
	"time"
)

// Now is in the zone of SYSDATE, which fills most unzoned columns.
func (dialect) Now(ctx context.Context, conn *sql.Conn) (time.Time, error) {
	var text string
	if err := conn.QueryRowContext(ctx, "SELECT TO_CHAR(SYSTIMESTAMP, '"+timestampFormat+"6 TZH:TZM') FROM DUAL").Scan(&text); err != nil {
		return time.Time{}, err
	}
	return time.ParseInLocation(time.DateTime+" -07:00", text, time.UTC)
}

const (
	// transactionAges yields the seconds since the oldest and the newest began.
	transactionAges = `SELECT SYS_CONTEXT('USERENV', 'DATABASE_ROLE'),
		ROUND((CAST(SYSTIMESTAMP AS DATE) - MIN(START_DATE)) * 86400),
		ROUND((CAST(SYSTIMESTAMP AS DATE) - MAX(START_DATE)) * 86400) FROM `

	failOnCluster = "BEGIN IF DBMS_UTILITY.IS_CLUSTER_DATABASE THEN RAISE_APPLICATION_ERROR(-20000, 'cluster'); END IF; END;"

	// ageSlack allows for two clock readings in whole seconds.
	ageSlack = 2 * time.Second
)

// OldestTransaction trusts V$TRANSACTION only where there is no other instance.
// A standby sees none of its primary's transactions.
func (dialect) OldestTransaction(ctx context.Context, conn *sql.Conn) (time.Duration, bool, error) {
	var role string
	var oldest, newest sql.NullInt64
	err := conn.QueryRowContext(ctx, transactionAges+"GV$TRANSACTION").Scan(&role, &oldest, &newest)
	if refused(err) {
		if err = exec(ctx, conn, failOnCluster); err == nil {
			err = conn.QueryRowContext(ctx, transactionAges+"V$TRANSACTION").Scan(&role, &oldest, &newest)
		}
	}
	switch {
	case refused(err):
		return 0, false, nil
	case err != nil || role != "PRIMARY":
		return 0, false, err
	case !oldest.Valid:
		return 0, true, nil
	case time.Duration(newest.Int64)*time.Second < -ageSlack:
		return 0, false, nil // the clock was put back, so the ages are too low
	}
	return time.Duration(max(oldest.Int64, 0))*time.Second + ageSlack, true, nil
}
