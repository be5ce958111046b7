//go:build cgo

package loader_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/schema"
)

func TestViolationFailsTheTableWithACountAndKeys(t *testing.T) {
	s := newViews(t)
	s.table().Columns = []schema.Column{{Name: "region", NotNull: true}}
	s.table().Checks.Rows = map[string]string{"positive": "amount > 0 -- no refunds"}
	s.run()
	s.Add("orders", "id,region,amount", "1,EU,-1", "1,EU,1", "4,US,0", "5,NULL,NULL", "6,US,-2")
	err := s.fails(`check "positive" is broken by 2 of the new rows, such as (id = 4), (id = 6)`, `not_null of column "region" is broken by 1`)
	if !errors.Is(err, loader.ErrCheck) {
		t.Errorf("%v is not ErrCheck", err)
	}
	s.expect("id", "1", "2", "3")
}

func TestViolationsThatAreSetAsideReplaceNothing(t *testing.T) {
	s := newScript(t, orders)
	s.Engine = newViews(t).Engine
	s.description.Rereads = true
	s.table().Checks = schema.Checks{Rows: map[string]string{"positive": "amount > 0"}, OnViolation: schema.SetAsideViolations}
	s.yields(upsert("id,amount", "1,10"))
	s.run()
	s.yields(upsert("id,amount", "1,-1", "2,20"))
	if r := s.run(); r.SetAside != 1 || r.Inserted != 1 || r.Duplicates != 0 {
		t.Errorf("report: %+v", r)
	}
	s.run()
	s.expect("id,amount", "1,10", "2,20")
	s.expectIn("orders_bad_records", "record,reason", `"{""id"":1,""amount"":-1}","it breaks check ""positive"""`)
}

func TestSizeChecks(t *testing.T) {
	s := newViews(t)
	half := 50.0
	s.table().Datasets[0].Incremental = false
	s.table().Checks = schema.Checks{MinRows: 1, MaxShrinkPercent: &half}
	s.run()
	s.Set("orders", "id", "1")
	s.fails("shrink from 3 rows to 1")
	s.Reset = []string{"sales.orders"}
	s.run()
	s.Set("orders", "id")
	s.fails("0 rows, and min_rows is 1")
}

func TestGeneratedColumnsCanBeKeysAndPartitions(t *testing.T) {
	s := newViews(t)
	s.table().Key, s.table().PartitionBy = []string{"code"}, []schema.Partition{{Column: "large"}}
	s.table().Columns = []schema.Column{
		{Name: "code", Generated: "'#' || id"}, {Name: "twice", Generated: "amount * 2", Type: schema.Int}, {Name: "large", Generated: "twice > 25"},
	}
	s.run()
	s.Add("orders", "id,region,amount", "1,EU,50")
	s.Add("orders", "id,region", "2,US")
	s.run()
	s.expect("code,region,twice,large", "#1,EU,100,true", "#2,US,40,true", "#3,US,10,false")
	s.expectType("twice", "int")
	s.table().Columns[1].Generated = "amount * 3"
	s.fails("generated column", "full load")
}

func TestCommentsAndTagsReachTheDeltaLog(t *testing.T) {
	s := newViews(t)
	s.run()
	s.table().Comment, s.table().Tags = "What was sold", map[string]string{"owner": "finance"}
	s.table().Columns = []schema.Column{{Name: "amount", Comment: "In cents", Tags: map[string]string{"pii": "no"}}}
	s.expectOutcome("orders loaded")
	s.expectOutcome("orders up to date")
	entry, err := os.ReadFile(filepath.Join(snapshot(t, s.Lake, "sales.orders").Location(), "_delta_log", "00000000000000000001.json"))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`"description":"What was sold"`, `"tag.owner":"finance"`, `"column.amount.tag.pii":"no"`, `In cents`} {
		if !strings.Contains(string(entry), want) {
			t.Errorf("the log lacks %s", want)
		}
	}
}
