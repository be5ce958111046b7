package kafka_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/connectortest"
	"github.com/lakelift/lakelift/connector/kafka"
	"github.com/lakelift/lakelift/schema"
)

const goodPassword, badPassword = "good-dummy/p@ssword", "bad-dummy-password"

type harness struct{ stream *stream }

func (h *harness) Create(t *testing.T, rows []connectortest.Row) (connector.Source, schema.Dataset) {
	h.stream = newStream(t, 1)
	h.Add(t, schema.Dataset{}, rows)
	return h.stream.plan.Sources["bus"], *h.stream.dataset()
}

func (h *harness) Add(t *testing.T, _ schema.Dataset, rows []connectortest.Row) {
	records := make([]*kgo.Record, len(rows))
	for i, r := range rows {
		text, err := json.Marshal(r)
		must(t, err)
		records[i] = message("", string(text))
	}
	h.stream.send(0, records...)
}

func (h *harness) Traits() connectortest.Traits {
	return connectortest.Traits{
		Incremental: true,
		Missing: func(t *testing.T) (connector.Source, schema.Dataset) {
			return newStream(t, 1).plan.Sources["bus"], schema.Dataset{Topic: "nothing"}
		},
		Denied: func(t *testing.T) (connector.Source, schema.Dataset) {
			cluster := newCluster(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "app", goodPassword), kfake.SeedTopics(1, topic))
			return open(t, "kafka://app:"+badPassword+"@"+cluster.ListenAddrs()[0]+"?tls=false&sasl=plain"), schema.Dataset{Topic: topic}
		},
		Secrets: []string{goodPassword, badPassword},
	}
}

func TestContract(t *testing.T) { connectortest.Run(t, new(harness)) }

// selfSigned returns the settings of a broker that wants a client's certificate,
// and a file with a certificate and a key that serve for both.
func selfSigned(t *testing.T) (*tls.Config, string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	file := filepath.Join(t.TempDir(), "both.pem")
	must(t, os.WriteFile(file, text, 0o600))
	pair, err := tls.X509KeyPair(text, text)
	must(t, err)
	return &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}, file
}

func TestSigningInOverTLS(t *testing.T) {
	t.Parallel()
	config, file := selfSigned(t)
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		cluster := newCluster(t, kfake.NumBrokers(1), kfake.TLS(config), kfake.EnableSASL(), kfake.Superuser(mechanism, "app", goodPassword), kfake.SeedTopics(1, topic))
		certificates := "&ssl-ca=" + file + "&ssl-cert=" + file + "&ssl-key=" + file
		for _, c := range []struct{ password, parameters, want string }{
			{goodPassword, certificates, "it has no rows yet"},
			{badPassword, certificates, "password"},
			{goodPassword, "", "ssl-ca=ca.pem"},
		} {
			source := open(t, "kafka://app:"+c.password+"@"+cluster.ListenAddrs()[0]+"?sasl="+strings.ToLower(mechanism)+c.parameters)
			_, err := connectortest.TryRead(t.Context(), t, source, connector.Request{Dataset: schema.Dataset{Topic: topic}})
			expectError(t, err, c.want)
			if text := err.Error(); strings.Contains(text, "dummy") || c.password == badPassword && strings.Contains(text, "no rows") {
				t.Errorf("%s: got %v", mechanism, err)
			}
		}
	}
}

func TestAWrongURLIsNotRepeated(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"kafka://app:dummy@127.0.0.1:9092/orders":                "the dataset's `topic`",
		"kafka://app:dummy":                                      "write the URL as",
		"kafka://app:dum?my@127.0.0.1":                           "%3F",
		"kafka://app:dummy@127.0.0.1?sasl=a@127.0.0.1":           "%40",
		"kafka://127.0.0.1?password=dummy":                       "unknown parameter",
		"kafka://app:dummy@127.0.0.1?sasl=dummy":                 "scram-sha-256",
		"kafka://dummy@127.0.0.1":                                "both a user and a password",
		"kafka://app:dummy@127.0.0.1?tls=false&ssl-ca=ca.pem":    "true if there is a certificate",
		"kafka://app:dummy@127.0.0.1,127.0.0.1?ssl-ca=no-ca.pem": "no-ca.pem",
	} {
		_, err := kafka.Open(url)
		if expectError(t, err, want); err != nil && strings.Contains(err.Error(), "dum") {
			t.Errorf("%v holds the password", err)
		}
	}
}
