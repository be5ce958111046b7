package pgwire

import (
	"context"

	wire "github.com/jeroenrinzema/psql-wire"
	"github.com/jeroenrinzema/psql-wire/codes"
)

// The most that one connection keeps, each of which may be as large as a message.
const (
	maxPrepared = 1024
	maxPortals  = 256
)

// quota counts the names that are in use.
type quota struct {
	what  string
	limit int
	names map[string]bool
}

func (q quota) take(name string) error {
	if !q.names[name] && len(q.names) >= q.limit {
		return failure(codes.ProgramLimitExceeded, "a connection may keep at most %d %s; close some", q.limit, q.what)
	}
	q.names[name] = true
	return nil
}

type statementCache struct {
	wire.StatementCache
	quota quota
}

func newStatementCache() wire.StatementCache {
	return statementCache{wire.DefaultStatementCacheFn(), quota{"prepared statements", maxPrepared, map[string]bool{}}}
}

func (c statementCache) Set(ctx context.Context, name string, statement *wire.PreparedStatement) error {
	if err := c.quota.take(name); err != nil {
		return err
	}
	return c.StatementCache.Set(ctx, name, statement)
}

func (c statementCache) Delete(ctx context.Context, name string) error {
	delete(c.quota.names, name)
	return c.StatementCache.Delete(ctx, name)
}

func (c statementCache) Close() {
	clear(c.quota.names)
	c.StatementCache.Close()
}

type portalCache struct {
	wire.PortalCache
	quota quota
}

func newPortalCache() wire.PortalCache {
	return portalCache{wire.DefaultPortalCacheFn(), quota{"portals", maxPortals, map[string]bool{}}}
}

func (c portalCache) Bind(ctx context.Context, name string, statement *wire.Statement, parameters []wire.Parameter, formats []wire.FormatCode) error {
	if err := c.quota.take(name); err != nil {
		return err
	}
	return c.PortalCache.Bind(ctx, name, statement, parameters, formats)
}

func (c portalCache) Delete(ctx context.Context, name string) error {
	delete(c.quota.names, name)
	return c.PortalCache.Delete(ctx, name)
}

func (c portalCache) Close() {
	clear(c.quota.names)
	c.PortalCache.Close()
}
