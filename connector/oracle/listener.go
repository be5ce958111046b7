package oracle

import (
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"time"

	goora "github.com/sijms/go-ora/v2"
)

// listener is where a server takes connections.
type listener struct {
	url       string
	tls       *tls.Config // nil leaves TLS to the URL
	encrypted bool
	timeout   time.Duration // of a whole login; zero is none
}

func (*listener) Driver() driver.Driver { return goora.NewDriver() }

// Connect logs in through a connector of its own, since go-ora writes to the
// TLS configuration that it is given. By itself go-ora would wait for ever for a
// silent server, and leave the socket of a failed login open.
func (l *listener) Connect(ctx context.Context) (driver.Conn, error) {
	if l.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, l.timeout)
		defer cancel()
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	attempt := &login{ctx: ctx}
	connector := goora.NewConnector(l.url).(*goora.OracleConnector)
	connector.Dialer(attempt)
	connector.WithTLSConfig(l.tls.Clone())

	conn, err := connector.Connect(context.WithoutCancel(ctx))
	switch config := driverConfig(conn); {
	case err != nil && ctx.Err() == nil:
		return nil, err
	case err == nil && l.encrypted && config != nil && !config.SSL:
		return nil, errors.New("the URL asks for ssl, but the listener redirected to an address without it")
	case err != nil || !attempt.keep():
		return nil, fmt.Errorf("the server did not finish the login: %w", ctx.Err())
	}
	return conn, nil
}

// login dials for go-ora, and closes each socket when its context ends.
type login struct {
	ctx context.Context
	// keep spares the last socket, unless it is too late.
	keep func() bool
}

func (l *login) DialContext(_ context.Context, network, address string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(l.ctx, network, address)
	if err == nil {
		l.keep = context.AfterFunc(l.ctx, func() { _ = socket.Close() })
	}
	return socket, err
}
