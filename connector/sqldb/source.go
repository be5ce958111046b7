// Package sqldb reads datasets from any database/sql driver. It is the core of
// the mysql, postgres and oracle connectors, each of which is a [Dialect].
//
// A session runs the dataset's Pre-SQL, describes its columns, notes how far
// its cursors have come, takes one snapshot on as many connections as it can,
// and reads ranges of the key from them at once.
package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/schema"
)

const defaultMaxConnections = 16

// Options are the settings of a whole source. The zero value is the default.
type Options struct {
	// PreSQL runs once per job, in order, before any dataset is read.
	PreSQL []string `yaml:"pre_sql"`

	// SessionSQL runs on every connection, before a dataset's own.
	SessionSQL []string `yaml:"session_sql"`

	// MaxConnections is the most connections that all loads hold together.
	// Zero means 16, and a host's pool lowers it to its own limit.
	MaxConnections int `yaml:"max_connections"`

	// SharedSnapshot makes a job read all of the source's tables as of one
	// moment, so that headers and lines balance.
	SharedSnapshot bool `yaml:"shared_snapshot"`

	// Types changes every column of one type to another, such as long to int,
	// unless its table overrides it. "timestamp" stands for timestamp_ntz too,
	// and "decimal" for any decimal.
	Types map[schema.Type]schema.Type `yaml:"types"`
}

// Source is a database. It is safe for concurrent use.
type Source struct {
	db      *sql.DB
	owned   bool
	dialect Dialect
	options Options
	types   typeMap
	limit   *limit
}

var (
	_ connector.JobScoper  = (*Source)(nil)
	_ connector.Discoverer = (*Source)(nil)
	_ connector.Rewinder   = (*Source)(nil)
)

// New returns a source that owns db, and closes it with itself. It takes at
// most one Options, and does no I/O.
func New(db *sql.DB, dialect Dialect, options ...Options) (*Source, error) {
	s, err := Wrap(db, dialect, options...)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.owned = true
	return s, nil
}

// Wrap is [New] for a pool that stays the host's. The source never closes the
// pool, and closes each connection that it took instead of handing it back.
func Wrap(db *sql.DB, dialect Dialect, options ...Options) (*Source, error) {
	if db == nil || dialect == nil {
		return nil, errors.New("a source needs a database and a dialect")
	}
	if len(options) > 1 {
		return nil, errors.New("a source takes one Options at most")
	}
	s := &Source{db: db, dialect: dialect}
	if len(options) == 1 {
		s.options = options[0]
	}
	if s.options.MaxConnections < 0 {
		return nil, errors.New("max_connections is negative")
	}
	if statement, ok := dialect.Syntax().sessionScoped(s.options.PreSQL); ok {
		return nil, fmt.Errorf("the source's pre_sql statement %d affects only its own connection; move it to session_sql", statement)
	}
	var err error
	if s.types, err = newTypeMap(s.options.Types); err != nil {
		return nil, fmt.Errorf("types: %w", err)
	}
	connections := cmp.Or(s.options.MaxConnections, defaultMaxConnections)
	if most := db.Stats().MaxOpenConnections; most > 0 {
		connections = min(connections, most)
	}
	s.limit = &limit{max: connections}
	return s, nil
}

// Open reads one dataset as a job of its own.
func (s *Source) Open(ctx context.Context, req connector.Request) (connector.Session, error) {
	j := newJob(s)
	j.single = true
	return j.Open(ctx, req)
}

// ForJob returns the source through which a job's datasets share the source's
// Pre-SQL and, if asked for, its snapshot.
func (s *Source) ForJob() (connector.Source, func() error) {
	j := newJob(s)
	return j, j.end
}

// Close closes the pool, unless it is the host's.
func (s *Source) Close() error {
	if !s.owned {
		return nil
	}
	return s.db.Close()
}
