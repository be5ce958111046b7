package postgres

import (
	"context"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	gatherBytes = 32 << 10
	gatherPause = time.Millisecond
)

// gatheringConn lets messages gather before it reads them. A WAL sender writes each
// change by itself, and to wake a reader for each costs both sides more than the
// change does.
type gatheringConn struct {
	net.Conn
	buffer, unread []byte

	// ahead says that the last read found little.
	ahead bool
}

func gathering(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &gatheringConn{Conn: conn, buffer: make([]byte, 8*gatherBytes)}, nil
	}
}

func (c *gatheringConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		if c.ahead {
			time.Sleep(gatherPause)
		}
		n, err := c.Conn.Read(c.buffer)
		if c.unread, c.ahead = c.buffer[:n], n < gatherBytes; n == 0 {
			return 0, err
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
