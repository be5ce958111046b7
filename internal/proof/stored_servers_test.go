//go:build cgo

package proof

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/kafka"
	"github.com/lakelift/lakelift/connector/mysql"
	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
)

// bank returns the part of the stored lake's plan that reads servers: a database
// with some accounts, and a topic with one message. Both are new at each call.
func (s *shop) bank(accounts string) loader.LoadPlan {
	url := testenv.MySQL(s)
	testenv.Exec(s, url, "CREATE TABLE accounts (id INT PRIMARY KEY, revision INT)", "INSERT INTO accounts VALUES "+accounts)
	database, err := mysql.Open(url)
	s.must(err)
	s.Cleanup(func() { s.must(database.Close()) })

	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "payments"))
	s.must(err)
	s.Cleanup(cluster.Close)
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	s.must(err)
	defer producer.Close()
	s.must(producer.ProduceSync(s.Context(), &kgo.Record{Topic: "payments", Value: []byte(`{"id": 1}`)}).FirstErr())
	bus, err := kafka.Open("kafka://" + cluster.ListenAddrs()[0])
	s.must(err)

	return loader.LoadPlan{
		Lake: s.plan.Lake, Upkeep: s.plan.Upkeep, Sources: map[string]connector.Source{"database": database, "bus": bus},
		Schemas: []schema.Schema{{Name: "bank", Tables: []schema.Table{
			{Name: "by_cursor", MarkDeleted: "gone", Datasets: []schema.Dataset{{Source: "database", Table: "accounts", Cursor: "revision", Reconcile: true}}},
			{Name: "by_log", Datasets: []schema.Dataset{{Source: "database", Table: "accounts", CDC: true}}},
			{Name: "by_topic", Key: []string{"id"}, Datasets: []schema.Dataset{{Source: "bus", Topic: "payments"}}},
			{Name: "dropped", Datasets: []schema.Dataset{{Source: "database", Table: "accounts"}}},
		}}},
	}
}

// storeBank drops a table while a snapshot keeps its files.
func (s *shop) storeBank() {
	plan := s.bank("(1, 1), (2, 2), (3, 3)")
	loadertest.Run(s, plan)
	open, err := plan.Lake.Snapshot(s.Context(), "bank.dropped")
	s.must(err)
	_, err = loader.Drop(s.Context(), plan, "bank.dropped")
	s.must(errors.Join(err, open.Close()))
}

// The log and the topic that the lake followed are gone, which only its saved
// positions can tell.
func TestStoredLakeRemembersItsServers(t *testing.T) {
	t.Parallel()
	s := openShop(t, copyOfStoredLake(t))
	report, _ := loader.Run(t.Context(), s.bank("(1, 1), (3, 3), (4, 4)"))
	if got := report.Object("bank.by_cursor"); got.Mode != loader.Incremental || got.Inserted != 1 || got.Err != nil {
		t.Errorf("the cursor did not go on: %+v", got)
	}
	if err := report.Object("bank.by_log").Err; err == nil { // on the very server that made the lake
		loadertest.Expect(t, s.plan.Lake, "bank.by_log", "id", "1", "3", "4")
	} else if !errors.Is(err, loader.ErrNeedsFullLoad) {
		t.Errorf("another server's log gave %v", err)
	}
	if err := report.Object("bank.by_topic").Err; !errors.Is(err, kafka.ErrLost) {
		t.Errorf("another topic gave %v", err)
	}
	loadertest.Expect(t, s.plan.Lake, "bank.dropped", "id", "1", "3", "4")
}
