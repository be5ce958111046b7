package mysql

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	driver "github.com/go-sql-driver/mysql"

	"github.com/lakelift/lakelift/internal/dburl/mysqlurl"
)

// event is an entry of the log, without its checksum.
type event []byte

func (e event) written() uint32             { return binary.LittleEndian.Uint32(e) }
func (e event) kind() replication.EventType { return replication.EventType(e[4]) }
func (e event) server() uint32              { return binary.LittleEndian.Uint32(e[5:]) }
func (e event) size() uint32                { return binary.LittleEndian.Uint32(e[9:]) }
func (e event) flags() uint16               { return binary.LittleEndian.Uint16(e[17:]) }
func (e event) body() []byte                { return e[replication.EventHeaderSize:] }

// end is the low half of the offset after the event, or zero if that is not told.
func (e event) end() uint32 { return binary.LittleEndian.Uint32(e[13:]) }

var errMalformedEvent = errors.New("the server sent a malformed event")

// dump is a connection on which the server sends its log, up to the present.
//
// It gives 0 as its server id, as mysqlbinlog does. A server takes that for no
// replica, so it neither waits for more events nor evicts another reader.
type dump struct {
	wire        wire
	unwatch     func() bool
	checksummed bool
}

// A dumpRequest asks for the log from some point on.
type dumpRequest func(*client.Conn) error

func openDump(ctx context.Context, url string, request dumpRequest) (*dump, error) {
	config, err := mysqlurl.Resolve(ctx, url)
	if err != nil {
		return nil, err
	}
	d := &dump{}
	conn, err := d.connect(ctx, config)
	if err != nil && config.AllowFallbackToPlaintext && strings.Contains(err.Error(), "does not support TLS") {
		config.TLS = nil
		conn, err = d.connect(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("connect for the binary log: %w", err)
	}
	// The user variables say what we understand, and that we want the first event bare.
	_, err = conn.Execute(`SET net_write_timeout = 604800, @mariadb_slave_capability = 4,
		@master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE'`)
	if err == nil {
		err = request(conn)
	}
	d.wire = wire{Conn: conn.Conn.Conn, buffer: bufio.NewReaderSize(conn.Conn.Conn, bufferSize)}
	if err = errors.Join(err, d.wire.SetDeadline(time.Time{})); err != nil {
		d.close()
		return nil, fmt.Errorf("ask for the binary log: %w", err)
	}
	return d, nil
}

func (d *dump) connect(ctx context.Context, config *driver.Config) (*client.Conn, error) {
	socket, err := (&net.Dialer{Timeout: config.Timeout}).DialContext(ctx, config.Net, config.Addr)
	if err != nil {
		return nil, err
	}
	_ = socket.SetDeadline(time.Now().Add(config.Timeout)) // a closed socket fails below
	d.unwatch = context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn, err := client.ConnectWithDialer(ctx, config.Net, config.Addr, config.User, config.Passwd, "",
		func(context.Context, string, string) (net.Conn, error) { return socket, nil },
		func(c *client.Conn) error { c.SetTLSConfig(config.TLS); return nil })
	if err != nil {
		d.unwatch()
	}
	return conn, err
}

const dumpNonBlocking = 1

func fromPlace(p place) dumpRequest {
	return func(conn *client.Conn) error {
		command := binary.LittleEndian.AppendUint32([]byte{protocol.COM_BINLOG_DUMP}, uint32(p.Offset))
		command = append(command, dumpNonBlocking, 0, 0, 0, 0, 0) // flags and server id
		return send(conn, append(command, p.File...))
	}
}

func send(conn *client.Conn, command []byte) error {
	conn.ResetSequence()
	return conn.WritePacket(append(make([]byte, headerSize), command...))
}

// next returns an event, which is valid until the next call, or io.EOF.
func (d *dump) next() (event, error) {
	packet, err := d.wire.nextRow()
	if err == nil && packet == nil {
		if packet, err = d.wire.largeRow(); err == nil {
			return nil, lastWord(packet)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s", driver.ErrInvalidConn, err.Error()) // an EOF here is no end
	}
	e := event(packet[1:])
	if len(e) < replication.EventHeaderSize || int(e.size()) != len(e) {
		return nil, errMalformedEvent
	}
	sum := len(e) - crc32.Size
	switch {
	case e.kind() == replication.FORMAT_DESCRIPTION_EVENT:
		d.checksummed = replication.BinlogChecksum(e[sum-1]) == replication.BINLOG_CHECKSUM_ALG_CRC32
		return e, nil
	case !d.checksummed:
		return e, nil
	case sum < replication.EventHeaderSize || crc32.ChecksumIEEE(e[:sum]) != binary.LittleEndian.Uint32(e[sum:]):
		return nil, errors.New("an event does not match its checksum")
	}
	return e[:sum], nil
}

// lastWord reads the packet that ends a dump.
func lastWord(packet []byte) error {
	const start = len("\xff..#HY000")
	switch {
	case len(packet) > 0 && packet[0] == protocol.EOF_HEADER:
		return io.EOF
	case len(packet) >= start && packet[0] == protocol.ERR_HEADER:
		return &driver.MySQLError{Number: binary.LittleEndian.Uint16(packet[1:]), Message: string(packet[start:])}
	}
	return errMalformedEvent
}

// finish lets a dump that is nearly over run out, since the server would log a
// warning about one that is cut off.
func (d *dump) finish() {
	err := d.wire.SetDeadline(time.Now().Add(20 * time.Millisecond))
	for err == nil {
		_, err = d.next()
	}
}

func (d *dump) close() {
	d.unwatch()
	_, _ = d.wire.Write([]byte{1, 0, 0, 0, protocol.COM_QUIT})
	_ = d.wire.Close() // nothing is lost with it
}
