// Package kafka is a source for topics of JSON messages: the change events of
// Debezium or Maxwell, or plain records. A dataset names a Topic.
//
// It joins no consumer group and writes nothing to the cluster. Its offsets are
// the dataset's state, so they are committed with the rows or not at all. A load
// reads what was committed when it began, and ends.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/secret"
	"github.com/lakelift/lakelift/schema"
)

// Source is a cluster. It keeps its connections from load to load.
type Source struct {
	client   *kgo.Client
	password string
}

// Open returns the cluster at a URL of the form
//
//	kafka://user:password@broker1:9092,broker2:9092?sasl=scram-sha-512&ssl-ca=ca.pem
//
// A user or a certificate turns TLS on, unless the URL says tls=false. Options
// are applied last, for such things as another way to sign in. Open does not
// connect.
func Open(url string, options ...kgo.Opt) (*Source, error) {
	address, err := parseAddress(url)
	if err != nil {
		return nil, err
	}
	own, err := address.options()
	if err != nil {
		return nil, err
	}
	// The loader repeats what fails, so the client need not try for long.
	defaults := []kgo.Opt{kgo.ClientID("lakelift"), kgo.DisableClientMetrics(), kgo.RequestRetries(1)}
	client, err := kgo.NewClient(slices.Concat(defaults, own, options)...)
	if err != nil {
		return nil, secret.Error(err, address.password)
	}
	return &Source{client: client, password: address.password}, nil
}

// Close closes the source's connections.
func (s *Source) Close() error {
	s.client.Close()
	return nil
}

// Open implements [connector.Source].
func (s *Source) Open(_ context.Context, req connector.Request) (connector.Session, error) {
	if err := checkDataset(req.Dataset); err != nil {
		return nil, err
	}
	return &session{source: s, req: req, options: req.Dataset.FileOptions.WithDefaults()}, nil
}

func checkDataset(d schema.Dataset) error {
	o := d.FileOptions
	ofMessages := schema.FileOptions{
		Format: o.Format, SystemColumns: o.SystemColumns, Rename: o.Rename, OnMalformed: o.OnMalformed,
		NullValues: o.NullValues, DateFormat: o.DateFormat, TimestampFormat: o.TimestampFormat, AllStrings: o.AllStrings, Decimals: o.Decimals,
		MaxRecordBytes: o.MaxRecordBytes, MaxColumns: o.MaxColumns, MaxDepth: o.MaxDepth,
	}
	if _, err := path.Match(d.Table, ""); err != nil {
		return fmt.Errorf("table %q: %w", d.Table, err)
	}
	switch {
	case d.Topic == "":
		return errors.New("the source is Kafka, so the dataset needs a `topic`")
	case !reflect.DeepEqual(o, ofMessages):
		return errors.New("of the options for files, a topic takes only format, system_columns, rename, on_malformed, null_values, " +
			"date_format, timestamp_format, all_strings, decimals, max_record_bytes, max_columns and max_depth")
	}
	return nil
}
