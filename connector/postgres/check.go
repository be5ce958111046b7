package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/lakelift/lakelift/connector/sqldb"
)

// Check marks what changes rows behind the log's back: an altered column or type,
// a renamed label of an enum, and a partition that came, went or was truncated.
// The xmin of a catalog row is the transaction that last altered it.
func (l *changeLog) Check(ctx context.Context, conn *sql.Conn, table sqldb.LogTable) (mark string, err error) {
	for _, check := range []func(context.Context, *sql.Conn, sqldb.TableName) error{l.checkServer, checkRelations, l.checkPublishing} {
		if err := check(ctx, conn, table.Name); err != nil {
			return "", err
		}
	}
	err = conn.QueryRowContext(ctx, `WITH RECURSIVE used (type) AS (
			SELECT reltype FROM pg_class WHERE oid = $1::text::regclass
			UNION SELECT part FROM used JOIN pg_type ON oid = type, LATERAL (VALUES (typelem), (typbasetype)
				UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0) AS parts (part)
		) SELECT string_agg(mark, ' ' ORDER BY mark) FROM (
			SELECT concat_ws(':', attrelid, attnum, a.xmin) FROM used JOIN pg_type ON oid = type JOIN pg_attribute a ON attrelid = typrelid AND attnum > 0
			UNION ALL SELECT concat_ws(':', oid, enumlabel) FROM used JOIN pg_enum ON enumtypid = type
			UNION ALL SELECT concat_ws(':', oid, relfilenode, i.xmin) FROM pg_partition_tree($1::text::regclass)
				JOIN pg_class ON oid = relid JOIN pg_inherits i ON inhrelid = relid
		) AS marks (mark)`, table.Name.Quote(dialect{})).Scan(&mark)
	return mark, err
}

func (l *changeLog) checkServer(ctx context.Context, conn *sql.Conn, _ sqldb.TableName) error {
	var version, senders int
	var level, role string
	var standby, mayReplicate, hasSlot bool
	err := conn.QueryRowContext(ctx, `SELECT current_setting('server_version_num')::int, current_setting('max_wal_senders')::int,
			current_setting('wal_level'), quote_ident(session_user), pg_is_in_recovery(),
			EXISTS (SELECT FROM pg_roles WHERE rolname = session_user AND (rolsuper OR rolreplication)
				OR rolname = 'rds_replication' AND pg_has_role(session_user, oid, 'MEMBER')),
			(SELECT count(*) < current_setting('max_replication_slots')::int OR count(*) FILTER (WHERE database = current_database()
				AND strpos(slot_name, $1) = 1) > 0 FROM pg_replication_slots)`, l.name,
	).Scan(&version, &senders, &level, &role, &standby, &mayReplicate, &hasSlot)
	switch {
	case err != nil:
		return err
	case version < 130000:
		return errors.New("it needs PostgreSQL 13 or later; use a cursor")
	case standby:
		return errors.New("the server is a standby; connect to its primary")
	case level != "logical":
		return fmt.Errorf("wal_level is %s; run ALTER SYSTEM SET wal_level = logical, and restart the server", level)
	case senders == 0:
		return errors.New("max_wal_senders is 0; run ALTER SYSTEM SET max_wal_senders = 10, and restart the server")
	case !mayReplicate:
		return fmt.Errorf("the account may not read the log; run ALTER ROLE %s REPLICATION", role)
	case !hasSlot:
		return errors.New("no replication slot is free; drop one that is not needed, or raise max_replication_slots and restart the server")
	}
	return nil
}

// checkRelations looks at a table and its partitions. To publish one that has no
// replica identity would make the database's own updates of it fail.
func checkRelations(ctx context.Context, conn *sql.Conn, table sqldb.TableName) error {
	rows, err := sqldb.QueryText(ctx, conn, `SELECT c.oid::regclass::text, CASE
			WHEN relispartition AND c.oid = $1::text::regclass THEN 'partition'
			WHEN relpersistence <> 'p' THEN 'unlogged'
			WHEN NOT coalesce(indimmediate, false) THEN 'deferrable'
			WHEN relreplident NOT IN ('d', 'f') AND NOT indisreplident THEN 'identity' END,
			(SELECT min(attname::text) FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped)
		FROM pg_class c LEFT JOIN pg_index ON indrelid = c.oid AND indisprimary
		WHERE c.oid IN (SELECT $1::text::regclass UNION SELECT relid FROM pg_partition_tree($1::text::regclass))`, table.Quote(dialect{}))
	for _, row := range rows {
		switch name, problem, generated := row[0], row[1], row[2]; {
		case problem == "partition":
			return fmt.Errorf("%s is a partition, whose changes are logged as its parent's; follow the partitioned table", name)
		case problem == "unlogged":
			return fmt.Errorf("%s is unlogged; run ALTER TABLE %[1]s SET LOGGED", name)
		case problem == "deferrable":
			return fmt.Errorf("the primary key of %s is deferrable, so the log may have two rows with one key; make it NOT DEFERRABLE", name)
		case problem == "identity":
			return fmt.Errorf("the replica identity of %s is not its primary key; run ALTER TABLE %[1]s REPLICA IDENTITY DEFAULT", name)
		case generated != "":
			return fmt.Errorf("column %q of %s is generated, and the log leaves such columns out; load the table with a cursor", generated, name)
		}
	}
	return err
}

func (l *changeLog) checkPublishing(ctx context.Context, conn *sql.Conn, table sqldb.TableName) error {
	var exists, complete, listed, filtered, mayPublish bool
	err := conn.QueryRowContext(ctx, `SELECT p.oid IS NOT NULL, coalesce(pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot, true),
			r.oid IS NOT NULL, coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL,
			pg_has_role(relowner, 'USAGE') AND coalesce(pg_has_role(pubowner, 'USAGE'), has_database_privilege(current_database(), 'CREATE'))
		FROM pg_class c LEFT JOIN pg_publication p ON pubname = $2 LEFT JOIN pg_publication_rel r ON prpubid = p.oid AND prrelid = c.oid
		WHERE c.oid = $1::text::regclass`, table.Quote(dialect{}), l.name).Scan(&exists, &complete, &listed, &filtered, &mayPublish)
	switch {
	case err != nil:
		return err
	case !complete:
		return fmt.Errorf("the publication leaves changes out; run ALTER PUBLICATION %s SET %s, and then a full load of its tables", l.name, publicationOptions)
	case filtered:
		return fmt.Errorf("the publication %s has only some rows or columns of %s; drop the table from it, and load again", l.name, table)
	case !listed && !mayPublish:
		return fmt.Errorf("the account may not publish %s, which takes owning it and CREATE on the database; have its owner run %s", table, l.publishing(table, exists))
	}
	return nil
}
