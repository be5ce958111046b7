package rest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/rest"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
)

// tickets is an API that gives the records whose time is strictly after "since".
type tickets []json.RawMessage

func (all *tickets) add(id int, at, more string) {
	*all = append(*all, fmt.Appendf(nil, `{"id":%d,"at":"2024-05-17T%sZ"%s}`, id, at, more))
}

func (all *tickets) plan(t *testing.T, table schema.Table) loader.LoadPlan {
	t.Helper()
	api := inMemory(func(w http.ResponseWriter, r *http.Request) {
		page := tickets{}
		for _, record := range *all {
			var ticket struct{ At string }
			if json.Unmarshal(record, &ticket) == nil && ticket.At > r.FormValue("since") {
				page = append(page, record)
			}
		}
		_ = json.NewEncoder(w).Encode(page)
	})
	table.Name, table.Datasets = "tickets", []schema.Dataset{changes("").Dataset}
	table.Datasets[0].Source = "desk"
	return loader.LoadPlan{
		Lake:    loadertest.NewLake(t),
		Sources: map[string]connector.Source{"desk": open(t, "http://127.0.0.1", rest.Options{Transport: api})},
		Schemas: []schema.Schema{{Name: "support", Tables: []schema.Table{table}}},
	}
}

func TestTiesAndLateRecordsArriveOnce(t *testing.T) {
	for _, table := range []schema.Table{{Key: []string{"id"}}, {Append: true}} {
		var api tickets
		plan := api.plan(t, table)
		api.add(1, "07:00:00", "")
		api.add(2, "10:00:00", "")
		loadertest.Run(t, plan)
		api.add(3, "10:00:00", "")
		api.add(4, "09:30:00", "")
		loadertest.Run(t, plan)
		loadertest.Run(t, plan)
		loadertest.Expect(t, plan.Lake, "support.tickets", "id", "1", "2", "3", "4")
	}
}

func TestTheTableFollowsTheRecords(t *testing.T) {
	var api tickets
	plan := api.plan(t, schema.Table{Key: []string{"id"}})
	api.add(1, "01:00:00", `,"cost":1,"owner":{"id":7},"closed":null,"note":"a"`)
	api.add(2, "03:00:00", `,"note":"b"`)
	loadertest.Run(t, plan)

	api = api[:1]
	api.add(2, "05:00:00", `,"cost":2.5,"owner":{"id":8,"tags":["x"]},"closed":true`)
	loadertest.Run(t, plan)
	loadertest.Expect(t, plan.Lake, "support.tickets", "id,cost,owner,closed,note",
		`1,1,"{""id"":7,""tags"":null}",NULL,a`, `2,2.5,"{""id"":8,""tags"":[""x""]}",true,NULL`)
}

func TestAnAPIWithNoRecordsLeftEmptiesItsTable(t *testing.T) {
	var api tickets
	plan := api.plan(t, schema.Table{Key: []string{"id"}})
	plan.Mode = loader.Full
	api.add(1, "01:00:00", "")
	loadertest.Run(t, plan)
	api = nil
	loadertest.Run(t, plan)
	loadertest.Run(t, plan)
	loadertest.Expect(t, plan.Lake, "support.tickets", "id,at")
}
