package pgwire

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/pkg/buffer"
	"github.com/jeroenrinzema/psql-wire/pkg/types"
)

// bindChecker ends a connection at a malformed Bind message. The wire library
// would panic on a parameter of negative length, and end the process.
type bindChecker struct {
	buffer.BufferedReader
	limit int

	// checked is what the library has yet to read of a Bind message.
	checked bytes.Buffer
}

// ReadByte is how the library reads the type of each message, and nothing else.
func (c *bindChecker) ReadByte() (byte, error) {
	kind, err := c.BufferedReader.ReadByte()
	if err != nil || types.ClientMessage(kind) != types.ClientBind {
		return kind, err
	}
	const lengthBytes = 4
	if _, err := io.CopyN(&c.checked, c.BufferedReader, lengthBytes); err != nil {
		return kind, err
	}
	size := int64(binary.BigEndian.Uint32(c.checked.Bytes())) - lengthBytes
	if size < 0 || size > int64(c.limit) {
		return kind, nil // the library refuses it
	}
	if _, err := io.CopyN(&c.checked, c.BufferedReader, size); err != nil {
		return kind, err
	}
	return kind, new(pgproto3.Bind).Decode(c.checked.Bytes()[lengthBytes:])
}

func (c *bindChecker) Read(p []byte) (int, error) {
	if c.checked.Len() > 0 {
		return c.checked.Read(p)
	}
	return c.BufferedReader.Read(p)
}
