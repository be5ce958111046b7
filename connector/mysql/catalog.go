package mysql

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/lakelift/lakelift/connector/sqldb"
)

func (d *dialect) Table(ctx context.Context, conn *sql.Conn, name sqldb.TableName) (sqldb.Table, error) {
	table := sqldb.Table{Name: name}
	keys, err := sqldb.QueryText(ctx, conn, "SHOW KEYS FROM "+name.Quote(d)+" WHERE Key_name = 'PRIMARY'")
	if err := unlessRefused(err); err != nil { // the SELECT will say what is wrong
		return table, err
	}
	for _, key := range keys {
		const columnName = 4
		table.Key = append(table.Key, key[columnName])
	}
	found, err := sqldb.QueryText(ctx, conn, `SELECT table_rows, engine FROM information_schema.tables
		WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?`, name.Schema, name.Name)
	if len(found) == 0 {
		return table, err
	}
	table.Rows, _ = strconv.ParseInt(found[0][0], 10, 64) // a view has none
	table.Unversioned = !slices.Contains([]string{"", "innodb", "rocksdb"}, strings.ToLower(found[0][1]))

	// The catalog does not show a temporary table that hides a permanent one.
	created, err := sqldb.QueryText(ctx, conn, "SHOW CREATE TABLE "+name.Quote(d))
	table.Permanent = len(created) > 0 && strings.HasPrefix(created[0][1], "CREATE TABLE")
	return table, unlessRefused(err)
}

func (*dialect) List(ctx context.Context, conn *sql.Conn) (string, []sqldb.ListedTable, error) {
	var database sql.NullString
	if err := conn.QueryRowContext(ctx, "SELECT DATABASE()").Scan(&database); err != nil {
		return "", nil, err
	}
	if !database.Valid {
		return "", nil, errors.New("the URL names no database")
	}
	rows, err := sqldb.QueryText(ctx, conn, `SELECT table_name, table_type FROM information_schema.tables
		WHERE table_schema = DATABASE() AND table_type <> 'SEQUENCE' ORDER BY table_name`)
	if err != nil {
		return "", nil, err
	}
	keys, err := foreignKeys(ctx, conn)
	tables := make([]sqldb.ListedTable, len(rows))
	for i, row := range rows {
		tables[i] = sqldb.ListedTable{Name: sqldb.TableName{Name: row[0]}, View: row[1] == "VIEW", ForeignKeys: keys[row[0]]}
	}
	return database.String, tables, err
}

// foreignKeys returns the keys within the database, by table.
func foreignKeys(ctx context.Context, conn *sql.Conn) (map[string][]sqldb.ForeignKey, error) {
	rows, err := sqldb.QueryText(ctx, conn, `SELECT table_name, ordinal_position, column_name, referenced_table_name, referenced_column_name
		FROM information_schema.key_column_usage WHERE table_schema = DATABASE() AND referenced_table_schema = DATABASE()
		ORDER BY table_name, constraint_name, ordinal_position`)
	keys := map[string][]sqldb.ForeignKey{}
	for _, row := range rows {
		table := row[0]
		if row[1] == "1" || len(keys[table]) == 0 {
			keys[table] = append(keys[table], sqldb.ForeignKey{Parent: sqldb.TableName{Name: row[3]}})
		}
		key := &keys[table][len(keys[table])-1]
		key.Columns, key.ParentColumns = append(key.Columns, row[2]), append(key.ParentColumns, row[4])
	}
	return keys, err
}
