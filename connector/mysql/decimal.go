package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/schema"
)

type digits struct{ precision, scale int }

// narrowComputedDecimals makes numbers of those wide decimals that are wide only
// because the server allows for the worst: the SUM of a BIGINT has 41 digits or
// more. A result does not tell them from a table's own, so those count as declared
// whose digits some table declares.
func narrowComputedDecimals(ctx context.Context, conn *sql.Conn, query sqldb.Statement, columns []sqldb.Column, wide map[string]digits) error {
	if len(wide) == 0 {
		return nil
	}
	declared, err := declaredWideDecimals(ctx, conn, query.SQL)
	if err != nil {
		return fmt.Errorf("look up the wide decimals: %w", err)
	}
	for i, c := range columns {
		if d, ok := wide[c.Name]; ok && !slices.Contains(declared, d) {
			columns[i].Type, columns[i].Loose, columns[i].Unordered = schema.Decimal(schema.MaxPrecision, d.scale), true, false
		}
	}
	return nil
}

// declaredWideDecimals looks in the connection's database, and in those whose
// names the query holds.
func declaredWideDecimals(ctx context.Context, conn *sql.Conn, query string) (declared []digits, err error) {
	databases, err := sqldb.QueryText(ctx, conn, "SELECT schema_name, schema_name = DATABASE() FROM information_schema.schemata")
	if err != nil {
		return nil, err
	}
	query = strings.ToLower(strings.ReplaceAll(query, "`", ""))
	for _, database := range databases {
		if database[1] != "1" && !strings.Contains(query, strings.ToLower(database[0])+".") {
			continue
		}
		rows, err := sqldb.QueryText(ctx, conn, `SELECT DISTINCT numeric_precision, numeric_scale FROM information_schema.columns
			WHERE table_schema = ? AND data_type = 'decimal' AND numeric_precision > ? AND table_name IN (
				SELECT table_name FROM information_schema.tables WHERE table_schema = ? AND table_type <> 'VIEW')`,
			database[0], schema.MaxPrecision, database[0])
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			precision, _ := strconv.Atoi(row[0]) // a decimal has both
			scale, _ := strconv.Atoi(row[1])
			declared = append(declared, digits{precision, scale})
		}
	}
	return declared, nil
}
