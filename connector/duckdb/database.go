//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	duck "github.com/duckdb/duckdb-go/v2"

	"github.com/lakelift/lakelift/internal/sqltoken"
)

// database is an empty DuckDB in memory, which serves one call of the engine.
type database struct {
	pool      *sql.DB
	conn      *sql.Conn
	variables int
}

// limits are what a database may use. With no spill folder it does not spill.
type limits struct {
	memory  int64
	threads int
	spill   string
}

func openDatabase(ctx context.Context, l limits) (*database, error) {
	settings := url.Values{
		"autoinstall_known_extensions": {"false"},
		"autoload_known_extensions":    {"false"},
		"allow_community_extensions":   {"false"},
		"allow_persistent_secrets":     {"false"},
		"temp_directory":               {l.spill},
	}
	if l.memory > 0 {
		settings.Set("memory_limit", strconv.FormatInt(l.memory, 10)+"B")
	}
	if l.threads > 0 {
		settings.Set("threads", strconv.Itoa(l.threads))
	}
	instance, err := duck.NewConnector("?"+settings.Encode(), nil)
	if err != nil {
		return nil, fmt.Errorf("open DuckDB: %w", err)
	}
	db := &database{pool: sql.OpenDB(instance)}
	if db.conn, err = db.pool.Conn(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open DuckDB: %w", err), db.pool.Close())
	}
	// Left alone, both follow the host: a Thai locale counts Buddhist years.
	if err := db.exec(ctx, "SET TimeZone = 'UTC'; SET Calendar = 'gregorian'"); err != nil {
		db.close()
		return nil, err
	}
	return db, nil
}

// close frees the database. Nothing in it outlives the call, so nothing can be lost.
func (db *database) close() {
	_ = db.conn.Close()
	_ = db.pool.Close()
}

func (db *database) exec(ctx context.Context, statement string, args ...any) error {
	_, err := db.conn.ExecContext(ctx, statement, args...)
	return cause(ctx, err)
}

// text returns the one value that a query yields.
func (db *database) text(ctx context.Context, query string, args ...any) (string, error) {
	var value string
	err := db.conn.QueryRowContext(ctx, query, args...).Scan(&value)
	return value, cause(ctx, err)
}

// newVariable names a variable of the session. Values reach a query this way
// because views and some pivots take no parameters.
func (db *database) newVariable() variable {
	db.variables++
	return variable("lakelift$" + strconv.Itoa(db.variables))
}

// confine shuts the database off from all but these files and one folder, for good.
// Scripts are checked before they get here, so this is the second of two walls.
func (db *database) confine(ctx context.Context, files []string, folder string) error {
	return db.exec(ctx, "SET allowed_paths = "+quoteList(append(files, folder))+"; SET allowed_directories = ["+sqltoken.QuoteText(folder)+"]"+
		"; SET enable_external_access = false; SET lock_configuration = true")
}

// variable is the name of a session variable.
type variable string

// sql returns the expression that reads the variable.
func (v variable) sql() string { return "(getvariable(" + sqltoken.QuoteText(string(v)) + "))" }

// set binds arg to $1 in the expression, and keeps the result in the variable.
func (v variable) set(ctx context.Context, db *database, expression string, arg any) error {
	return db.exec(ctx, "SET VARIABLE "+sqltoken.QuoteName(string(v))+" = "+expression, arg)
}

// cause prefers the reason that ctx ended to the interruption that followed.
func cause(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func quoteList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = sqltoken.QuoteText(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// lowerASCII lowers ASCII letters only, which is how DuckDB compares names.
func lowerASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}
