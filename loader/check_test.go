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
	err := s.failure(`check "positive" is broken by 2 of the new rows, such as (id = 4), (id = 6)`, `not_null of column "region" is broken by 1`)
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

func TestGeneratedValuesNeverLandInAnotherRow(t *testing.T) {
	s := newViews(t)
	for expression, want := range map[string]string{
		"rank() OVER (ORDER BY amount)":    "window function",
		"(SELECT max(amount) FROM orders)": "it reads sales.orders",
		"unnest([id, id])":                 "exactly one value",
		"unnest(range(id - 1))":            "exactly one value", // as many values as rows
	} {
		s.table().Columns = []schema.Column{{Name: "made", Generated: expression}}
		s.fails(want)
	}
	s.table().Columns = []schema.Column{{Name: "made", Generated: "(SELECT max(n) FROM unnest([id, amount]) AS t(n) WHERE n < 15)"}}
	s.run()
	s.expect("id,made", "1,10", "2,2", "3,5")
}

func TestCheckCannotSeeOnlySomeOfTheOtherRows(t *testing.T) {
	s := newViews(t)
	s.table().Checks.Rows = map[string]string{"unique": "(SELECT count(*) FROM orders o WHERE o.amount = orders.amount) = 1"}
	s.fails(`check "unique": it reads sales.orders`, "in an MV")
}

func TestNotNullOnADerivedPartitionColumn(t *testing.T) {
	s := newViews(t)
	s.table().PartitionBy = []schema.Partition{{Column: "day", By: schema.Month}}
	s.table().Columns = []schema.Column{{Name: "day", Type: schema.Date}, {Name: "day_month", NotNull: true}}
	s.Set("orders", "id,day", "1,2024-05-17")
	s.run()
	s.Add("orders", "id,day", "2,NULL")
	s.fails(`not_null of column "day_month" is broken by 1`)
}

func TestLoadTimeIsNoChangeToAHistory(t *testing.T) {
	s := newViews(t)
	s.table().History = true
	s.table().Columns = []schema.Column{{Name: "loaded", Generated: "now()"}, {Name: "due", Generated: "loaded + INTERVAL 1 DAY"}}
	s.run()
	s.runFull()
	s.expectIn("orders_history", "id", "1", "2", "3")
}

func TestIncrementalScriptCannotDropAColumn(t *testing.T) {
	view := revenue
	view.Key, view.IncrementalSQL = []string{"region"}, "SELECT region, sum(amount) FROM orders GROUP BY 1"
	s := newViews(t, view)
	s.run()
	s.Add("orders", "id,region,amount", "4,US,1")
	s.fails(`has no "total" among (region, sum(amount))`)
	s.expectIn("revenue", "region,total", "EU,30", "US,5")
}
