package kafka_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/kafka"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
)

const topic, object = "orders", "sales.orders"

// stream is a cluster with one topic, and a plan that loads it.
type stream struct {
	*kfake.Cluster
	plan     loader.LoadPlan
	producer *kgo.Client
	t        *testing.T
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCluster(t *testing.T, options ...kfake.Opt) *kfake.Cluster {
	t.Helper()
	cluster, err := kfake.NewCluster(options...)
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

func open(t *testing.T, url string) *kafka.Source {
	t.Helper()
	source, err := kafka.Open(url)
	must(t, err)
	t.Cleanup(func() { must(t, source.Close()) })
	return source
}

func newStream(t *testing.T, partitions int32) *stream {
	t.Helper()
	s := &stream{Cluster: newCluster(t, kfake.NumBrokers(2), kfake.SeedTopics(partitions, topic)), t: t}
	s.producer = s.client()
	s.plan = loader.LoadPlan{
		Lake:    loadertest.NewLake(t),
		Sources: map[string]connector.Source{"bus": open(t, "kafka://"+strings.Join(s.ListenAddrs(), ","))},
		Schemas: []schema.Schema{{Name: "sales", Tables: []schema.Table{{Name: "orders", Datasets: []schema.Dataset{{Source: "bus", Topic: topic}}}}}},
	}
	return s
}

func (s *stream) client(options ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.ListenAddrs()...), kgo.DisableClientMetrics(),
		kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
	must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

func (s *stream) table() *schema.Table     { return &s.plan.Schemas[0].Tables[0] }
func (s *stream) dataset() *schema.Dataset { return &s.table().Datasets[0] }

// message makes a record, in which an empty text is null.
func message(key, value string) *kgo.Record {
	r := new(kgo.Record)
	if key != "" {
		r.Key = []byte(key)
	}
	if value != "" {
		r.Value = []byte(value)
	}
	return r
}

// send writes copies of records to a partition.
func (s *stream) send(partition int32, records ...*kgo.Record) {
	s.t.Helper()
	copies := make([]*kgo.Record, len(records))
	for i, r := range records {
		copies[i] = &kgo.Record{Key: r.Key, Value: r.Value, Timestamp: r.Timestamp, Partition: partition}
	}
	must(s.t, s.producer.ProduceSync(s.t.Context(), copies...).FirstErr())
}

func (s *stream) addPartitions(total int32) {
	s.t.Helper()
	req, grown := kmsg.NewPtrCreatePartitionsRequest(), kmsg.NewCreatePartitionsRequestTopic()
	grown.Topic, grown.Count = topic, total
	req.Topics = append(req.Topics, grown)
	_, err := req.RequestWith(s.t.Context(), s.producer)
	must(s.t, err)
	s.producer = s.client()
}

func (s *stream) run() loader.ObjectReport {
	s.t.Helper()
	return loadertest.Run(s.t, s.plan).Objects[0]
}

// loads runs the plan, and expects the table to hold the rows.
func (s *stream) loads(header string, rows ...string) loader.ObjectReport {
	s.t.Helper()
	report := s.run()
	loadertest.Expect(s.t, s.plan.Lake, object, header, rows...)
	return report
}

func (s *stream) fails(words ...string) {
	s.t.Helper()
	_, err := loader.Run(s.t.Context(), s.plan)
	expectError(s.t, err, words...)
}

func expectError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got the error %v, want one with %q", err, word)
		}
	}
}

func expectNote(t *testing.T, report loader.ObjectReport, words string) {
	t.Helper()
	if !strings.Contains(strings.Join(report.Notes, "\n"), words) {
		t.Errorf("got the notes %q, want one with %q", report.Notes, words)
	}
}
