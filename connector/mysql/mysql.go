// Package mysql loads datasets from MySQL and MariaDB.
//
// [Open] takes a URL and [Wrap] a host's pool. A dataset names a Table or gives a
// Query, and is read in chunks that all see one snapshot. With a Cursor, later
// loads read only what has changed. With CDC they read the binary log, and so see
// deletes too.
//
// An account needs only SELECT, and for the log REPLICATION CLIENT and REPLICATION
// SLAVE. [sqldb.Options] holds the settings that all databases share.
package mysql

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/internal/dburl/mysqlurl"
)

// Open returns the database at a URL such as mysql://app:secret@db:3306/shop.
// It does not connect yet. The URL may have these parameters:
//
//	ssl-mode           disabled, preferred, required, verify_ca or verify_identity
//	tls                the driver's words for those: false, preferred, skip-verify, true
//	ssl-ca             a PEM file of authorities; implies verify_identity
//	ssl-cert, ssl-key  PEM files of the client's certificate
//	socket             a Unix socket, in place of the host
//
// and the driver's timeout, readTimeout, writeTimeout, compress, collation,
// allowCleartextPasswords and allowOldPasswords. TLS is preferred by default,
// unless the server is on this machine.
func Open(url string, options ...sqldb.Options) (*sqldb.Source, error) {
	connector, err := newConnector(url)
	if err != nil {
		return nil, fmt.Errorf("mysql: %w", err)
	}
	return sqldb.New(sql.OpenDB(connector), &dialect{url: url}, options...)
}

// Wrap returns the database behind a host's pool of go-sql-driver/mysql
// connections, whatever its parseTime and loc. The source never closes the
// pool, and closes each connection that it took instead of handing it back.
// It cannot follow the binary log, which takes a connection of another kind.
func Wrap(db *sql.DB, options ...sqldb.Options) (*sqldb.Source, error) {
	return sqldb.Wrap(db, &dialect{hostPool: true}, options...)
}

func newConnector(url string) (driver.Connector, error) {
	config, err := mysqlurl.Parse(url)
	if err != nil {
		return nil, err
	}
	// The wire can follow only plain packets, and renews no deadline.
	if config.TLS != nil || strings.Contains(config.FormatDSN(), "compress=true") || config.ReadTimeout > 0 {
		return mysql.NewConnector(config)
	}
	config.DialFunc = dialWire
	connector, err := mysql.NewConnector(config)
	return wiredConnector{connector}, err
}
