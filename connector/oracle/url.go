package oracle

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	goora "github.com/sijms/go-ora/v2"
	"github.com/sijms/go-ora/v2/configurations"

	"github.com/lakelift/lakelift/internal/dburl"
	"github.com/lakelift/lakelift/internal/secret"
)

const defaultPort = "1521"

func parseURL(text string) (*listener, error) {
	u, err := dburl.Parse(text, "oracle")
	if err != nil {
		return nil, err
	}
	query, err := driverParameters(u.Query())
	if err != nil {
		return nil, err
	}
	l := &listener{}
	if l.tls, err = takeAuthorities(query); err != nil {
		return nil, err
	}
	u.Host, u.RawQuery = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort)), query.Encode()
	l.url = u.String()

	config, err := goora.ParseConfig(l.url)
	if err != nil {
		password, _ := u.User.Password()
		return nil, secret.Error(err, password, query.Get("WALLET PASSWORD"), query.Get("OS PASS"), query.Get("OS PASSWORD"))
	}
	l.timeout, l.encrypted = config.ConnectTimeout, config.SSL
	plain := func(s configurations.ServerAddr) bool { return strings.EqualFold(s.Protocol, "tcp") }
	if config.SSL && slices.ContainsFunc(config.Servers, plain) {
		return nil, errors.New("the URL asks for ssl, but its connstr says PROTOCOL=TCP; write PROTOCOL=TCPS")
	}
	return l, nil
}

// driverParameters spells parameters as go-ora wants them.
func driverParameters(given url.Values) (url.Values, error) {
	query := url.Values{"PROGRAM": {"lakelift"}}
	for key, values := range given {
		name := strings.ToUpper(key)
		switch name {
		case "CONNSTR":
			name = "connStr"
		case "PREFETCH_ROWS", "USE_OOB", "ENABLE_OOB":
		default:
			name = strings.ReplaceAll(name, "_", " ")
		}
		if name == "SSL" || name == "SSL VERIFY" {
			// To go-ora any word that it does not know means false.
			on, err := parseSwitch(values[0])
			if err != nil {
				return nil, fmt.Errorf("the URL's %s is neither true nor false", key)
			}
			values = []string{strconv.FormatBool(on)}
		}
		query[name] = values
	}
	return query, nil
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "enable", "enabled":
		return true, nil
	case "disable", "disabled":
		return false, nil
	}
	return strconv.ParseBool(text)
}

// takeAuthorities turns ssl_ca, which go-ora lacks, into a configuration. With
// no such parameter it returns nil.
func takeAuthorities(query url.Values) (*tls.Config, error) {
	if !query.Has("SSL CA") {
		return nil, nil
	}
	if query.Has("WALLET") || query.Get("SSL") == "false" || query.Get("SSL VERIFY") == "false" {
		return nil, errors.New("the URL's ssl_ca goes with neither wallet, ssl=false nor ssl_verify=false")
	}
	pem, err := os.ReadFile(query.Get("SSL CA"))
	if err != nil {
		return nil, fmt.Errorf("ssl_ca: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("ssl_ca: %s holds no PEM certificate", query.Get("SSL CA"))
	}
	query.Del("SSL CA")
	query.Set("SSL", "true")
	return &tls.Config{RootCAs: roots}, nil
}
