package pgwire

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"
)

// Config says where a [Server] listens and whom it serves. The yaml tags give
// each field's key in a plan file.
type Config struct {
	// Listen is a host and a port. By default it is 127.0.0.1:5433. Any address
	// but a loopback one needs both Users and TLS.
	Listen string `yaml:"listen"`

	// Users may log in, and nobody else. Without any, whoever can connect is
	// served as no caller, so that tables with a security filter show no rows.
	Users []User `yaml:"users"`

	// CertFile and KeyFile hold a certificate and its key in PEM. A host may set
	// TLS instead. With either, clients must use TLS.
	CertFile string      `yaml:"cert_file"`
	KeyFile  string      `yaml:"key_file"`
	TLS      *tls.Config `yaml:"-"`

	// MaxConnections is how many clients are connected at a time. Zero is 100.
	MaxConnections int `yaml:"max_connections"`

	// MaxQueries is how many queries the engine runs at a time, each with the
	// store's QueryMemory. Further ones wait. Zero is 4.
	MaxQueries int `yaml:"max_queries"`

	// MaxMessageBytes limits a statement, and the parameters of one. Zero is 1 MiB.
	MaxMessageBytes int `yaml:"max_message_bytes"`

	// QueryTimeout limits a query until its first row is ready. Zero is 5 minutes.
	QueryTimeout time.Duration `yaml:"query_timeout"`

	// IdleTimeout ends a connection whose client neither sends nor reads. Zero is an hour.
	IdleTimeout time.Duration `yaml:"idle_timeout"`

	// Logger gets refused logins and faults of connections. By default nothing is logged.
	Logger *slog.Logger `yaml:"-"`
}

// User is a login, and the caller that security filters see.
type User struct {
	Name       string              `yaml:"-"`
	Password   string              `yaml:"password"`
	Attributes map[string][]string `yaml:"attributes"`
}

func (c Config) withDefaults() (Config, error) {
	c.Listen = cmp.Or(c.Listen, "127.0.0.1:5433")
	c.MaxConnections = cmp.Or(c.MaxConnections, 100)
	c.MaxQueries = cmp.Or(c.MaxQueries, 4)
	c.MaxMessageBytes = cmp.Or(c.MaxMessageBytes, 1<<20)
	c.QueryTimeout = cmp.Or(c.QueryTimeout, 5*time.Minute)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, time.Hour)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.CertFile == "" && c.KeyFile == "" {
		return c, nil
	}
	if c.TLS != nil || c.CertFile == "" || c.KeyFile == "" {
		return c, errors.New("give both cert_file and key_file, or else a TLS configuration")
	}
	certificate, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return c, fmt.Errorf("cert_file and key_file: %w", err)
	}
	c.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	return c, nil
}

// validate checks the configuration for the address that Listen resolves to.
func (c Config) validate(address *net.TCPAddr) error {
	if min(c.MaxConnections, c.MaxQueries, c.MaxMessageBytes) < 0 || min(c.QueryTimeout, c.IdleTimeout) < 0 {
		return errors.New("limits and timeouts cannot be negative")
	}
	taken := map[string]bool{}
	for _, u := range c.Users {
		switch {
		case u.Name == "" || u.Password == "":
			return fmt.Errorf("user %q needs a name and a password", u.Name)
		case taken[u.Name]:
			return fmt.Errorf("user %q is given twice", u.Name)
		}
		taken[u.Name] = true
	}
	if !address.IP.IsLoopback() && (len(c.Users) == 0 || c.TLS == nil) {
		return fmt.Errorf("other machines can reach %s, so it needs users, cert_file and key_file", c.Listen)
	}
	return nil
}
