package mysql

import (
	"bufio"
	"context"
	"database/sql/driver"
	"io"
	"net"
	"slices"
)

const (
	headerSize = 4 // three bytes of length, and a sequence number
	// A packet of maxPayload bytes is continued in the next.
	maxPayload = 1<<24 - 1
	bufferSize = 256 << 10
)

// wire is the network connection below the driver. It never gives the driver
// more than the packet that it is reading, so once a query's columns are in,
// the rows are still here and can be decoded where they lie. The driver, which
// allocates for each value, takes several times as long.
type wire struct {
	net.Conn
	buffer *bufio.Reader

	// left is how much of the driver's packet it has yet to read.
	left int
	// sequence is the number that the driver expects on its next packet.
	sequence byte
	large    []byte
}

func payloadSize(header []byte) int { return int(header[0]) | int(header[1])<<8 | int(header[2])<<16 }

func (w *wire) Read(p []byte) (int, error) {
	if w.left == 0 {
		header, err := w.buffer.Peek(headerSize)
		if err != nil {
			return 0, err
		}
		w.left, w.sequence = headerSize+payloadSize(header), header[3]+1
	}
	n, err := w.buffer.Read(p[:min(len(p), w.left)])
	w.left -= n
	return n, err
}

// nextRow returns a row's packet, which is valid until the next call. What ends
// the result it leaves for the driver, and returns nil.
func (w *wire) nextRow() ([]byte, error) {
	head, err := w.buffer.Peek(headerSize + 1)
	if err != nil {
		return nil, err
	}
	if head[headerSize] != 0 {
		head[3] = w.sequence // the driver has counted none of the rows
		return nil, nil
	}
	size := headerSize + payloadSize(head)
	if size > bufferSize {
		return w.largeRow()
	}
	packet, err := w.buffer.Peek(size)
	if err != nil {
		return nil, err
	}
	_, err = w.buffer.Discard(size)
	return packet[headerSize:], err
}

func (w *wire) largeRow() ([]byte, error) {
	w.large = w.large[:0]
	for size := maxPayload; size == maxPayload; {
		var header [headerSize]byte
		if _, err := io.ReadFull(w.buffer, header[:]); err != nil {
			return nil, err
		}
		size = payloadSize(header[:])
		w.large = slices.Grow(w.large, size)[:len(w.large)+size]
		if _, err := io.ReadFull(w.buffer, w.large[len(w.large)-size:]); err != nil {
			return nil, err
		}
	}
	return w.large, nil
}

// driverConn is what database/sql uses of the driver's connection.
type driverConn interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.Validator
}

// wiredConn is the driver's connection, and the wire below it.
type wiredConn struct {
	driverConn
	wire *wire
}

// wiredConnector pairs them up. Its Connector must dial with dialWire.
type wiredConnector struct{ driver.Connector }

type wireKey struct{}

func (c wiredConnector) Connect(ctx context.Context) (driver.Conn, error) {
	w := &wire{}
	conn, err := c.Connector.Connect(context.WithValue(ctx, wireKey{}, w))
	if full, ok := conn.(driverConn); ok && err == nil {
		return &wiredConn{driverConn: full, wire: w}, nil
	}
	return conn, err
}

func dialWire(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	w, ok := ctx.Value(wireKey{}).(*wire)
	if err != nil || !ok {
		return conn, err
	}
	w.Conn, w.buffer = conn, bufio.NewReaderSize(conn, bufferSize)
	return w, nil
}
