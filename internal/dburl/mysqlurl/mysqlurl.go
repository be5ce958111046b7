// Package mysqlurl turns a mysql:// or mariadb:// URL into the driver's settings.
package mysqlurl

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/lakelift/lakelift/internal/dburl"
)

// Parse returns the settings for a URL. Package connector/mysql lists its parameters.
func Parse(text string) (*driver.Config, error) {
	return parse(text, func(config *driver.Config, load loader) error { return config.Apply(driver.BeforeConnect(load)) })
}

// Resolve is [Parse] for one connection that the driver will not make, and so
// reads the certificates now.
func Resolve(ctx context.Context, text string) (*driver.Config, error) {
	return parse(text, func(config *driver.Config, load loader) error { return load(ctx, config) })
}

// loader completes the TLS settings of a connection.
type loader = func(context.Context, *driver.Config) error

func parse(text string, arrange func(*driver.Config, loader) error) (*driver.Config, error) {
	u, err := dburl.Parse(text, "mysql", "mariadb")
	if err != nil {
		return nil, err
	}
	query, passed := u.Query(), url.Values{}
	for name, values := range query {
		switch name {
		case "timeout", "readTimeout", "writeTimeout", "compress", "collation", "allowCleartextPasswords", "allowOldPasswords":
			passed[name] = values
		case "ssl-mode", "tls", "ssl-ca", "ssl-cert", "ssl-key", "socket":
		case "parseTime", "loc", "charset": // common in a DSN, and without effect on exact values
		default:
			return nil, fmt.Errorf("the URL's parameter %q is unknown; use ssl-mode for TLS, and session_sql for the server's variables", name)
		}
	}
	config, err := driver.ParseDSN("/?" + passed.Encode())
	if err != nil {
		return nil, err
	}
	host := cmp.Or(u.Hostname(), "localhost")
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	config.Addr = net.JoinHostPort(host, cmp.Or(u.Port(), "3306"))
	if socket := query.Get("socket"); socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	config.Timeout = cmp.Or(config.Timeout, 30*time.Second)
	config.Logger = &driver.NopLogger{}
	return config, configureTLS(config, host, query, arrange)
}

func configureTLS(config *driver.Config, host string, query url.Values, arrange func(*driver.Config, loader) error) error {
	mode := strings.ToLower(cmp.Or(query.Get("ssl-mode"), query.Get("tls")))
	switch local := config.Net == "unix" || host == "localhost" || net.ParseIP(host).IsLoopback(); {
	case mode != "":
	case query.Has("ssl-ca"):
		mode = "verify_identity"
	case query.Has("ssl-cert"):
		mode = "required"
	case local:
		mode = "disabled"
	default:
		mode = "preferred"
	}
	verifyChain := false
	switch mode {
	case "disabled", "false":
		return nil
	case "verify_identity", "true":
		config.TLS = &tls.Config{ServerName: host}
	case "preferred", "required", "skip-verify", "verify_ca":
		config.TLS = &tls.Config{InsecureSkipVerify: true} //nolint:gosec // what these modes mean
		config.AllowFallbackToPlaintext = mode == "preferred"
		verifyChain = mode == "verify_ca" || query.Has("ssl-ca")
	default:
		return fmt.Errorf("ssl-mode %q is not disabled, preferred, required, verify_ca or verify_identity", mode)
	}
	return arrange(config, func(_ context.Context, config *driver.Config) error {
		if verifyChain {
			config.TLS.VerifyConnection = func(state tls.ConnectionState) error { return checkChain(state, config.TLS.RootCAs) }
		}
		return loadCertificates(config.TLS, query)
	})
}

// loadCertificates runs for each connection, so renewed files are picked up.
func loadCertificates(config *tls.Config, query url.Values) error {
	if path := query.Get("ssl-ca"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("ssl-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ssl-ca: %s holds no PEM certificate", path)
		}
	}
	if path := query.Get("ssl-cert"); path != "" {
		certificate, err := tls.LoadX509KeyPair(path, cmp.Or(query.Get("ssl-key"), path))
		if err != nil {
			return fmt.Errorf("ssl-cert: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return nil
}

// checkChain verifies the server's certificate, but not its name.
func checkChain(state tls.ConnectionState, roots *x509.CertPool) error {
	if len(state.PeerCertificates) == 0 {
		return errors.New("the server sent no certificate")
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := state.PeerCertificates[0].Verify(options)
	return err
}
