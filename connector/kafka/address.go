package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/lakelift/lakelift/internal/dburl"
)

// address is a parsed URL. No error about it repeats any part of it.
type address struct {
	brokers        []string
	user, password string
	parameters     url.Values
}

var (
	addressParts = regexp.MustCompile(`(?s)^((?i:kafka)://(?:[^?]*@)?)([^@/?]+)/?(\?[^@]*)?$`)
	broker       = regexp.MustCompile(`^(?:[\w.-]+|\[[\w:.]+\])(?::\d{1,5})?$`)
)

func parseAddress(text string) (address, error) {
	malformed := errors.New("write the URL as kafka://user:password@host:port,host:port?name=value, " +
		"with a ? in the password as %3F and an @ in a parameter as %40; the topic is the dataset's `topic`")
	parts := addressParts.FindStringSubmatch(text)
	if parts == nil {
		return address{}, malformed
	}
	a := address{brokers: strings.Split(parts[2], ",")}
	u, err := dburl.Parse(parts[1]+"brokers"+parts[3], "kafka")
	if err != nil || slices.ContainsFunc(a.brokers, func(b string) bool { return !broker.MatchString(b) }) {
		return address{}, malformed
	}
	a.user, a.parameters = u.User.Username(), u.Query()
	a.password, _ = u.User.Password()
	for name := range a.parameters {
		if !slices.Contains([]string{"sasl", "tls", "ssl-ca", "ssl-cert", "ssl-key"}, name) {
			return address{}, errors.New("the URL has an unknown parameter; it takes sasl, tls, ssl-ca, ssl-cert and ssl-key")
		}
	}
	return a, nil
}

func (a address) options() ([]kgo.Opt, error) {
	mechanisms, err := a.mechanisms()
	if err != nil {
		return nil, err
	}
	config, err := a.tls()
	if err != nil {
		return nil, err
	}
	options := []kgo.Opt{kgo.SeedBrokers(a.brokers...), kgo.SASL(mechanisms...)}
	if config != nil {
		options = append(options, kgo.DialTLSConfig(config))
	}
	return options, nil
}

// mechanisms returns the ways to sign in, of which the first that the broker
// offers is used.
func (a address) mechanisms() ([]sasl.Mechanism, error) {
	name := a.parameters.Get("sasl")
	if a.user+a.password+name == "" {
		return nil, nil
	}
	if a.user == "" || a.password == "" {
		return nil, errors.New("SASL needs both a user and a password in the URL")
	}
	hashed := scram.Auth{User: a.user, Pass: a.password}
	all := []sasl.Mechanism{hashed.AsSha512Mechanism(), hashed.AsSha256Mechanism(), plain.Auth{User: a.user, Pass: a.password}.AsMechanism()}
	all = slices.DeleteFunc(all, func(m sasl.Mechanism) bool { return name != "" && !strings.EqualFold(m.Name(), name) })
	if len(all) == 0 {
		return nil, errors.New("the URL's sasl must be plain, scram-sha-256 or scram-sha-512")
	}
	return all, nil
}

// tls returns nil for a connection in the clear.
func (a address) tls() (*tls.Config, error) {
	ca, cert, key := a.parameters.Get("ssl-ca"), a.parameters.Get("ssl-cert"), a.parameters.Get("ssl-key")
	on := a.user+ca+cert+key != ""
	if a.parameters.Has("tls") {
		var err error
		if on, err = strconv.ParseBool(a.parameters.Get("tls")); err != nil || !on && ca+cert+key != "" {
			return nil, errors.New("the URL's tls must be true or false, and true if there is a certificate")
		}
	}
	if !on {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return nil, fmt.Errorf("ssl-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("ssl-ca: the file holds no certificate in PEM format")
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
