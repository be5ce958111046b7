package loadertest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/connectortest"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
)

// A source that is told to fail lets a host test how it handles a failed load.
func ExampleSource_Fail() {
	shop := loadertest.NewSource()
	shop.Set("orders", "id,status", "1,open")
	shop.Fail("orders", errors.New("the line is down"))

	ctx := context.Background()
	session, _ := shop.Open(ctx, connector.Request{Dataset: schema.Dataset{Table: "orders"}, State: connector.NewState(nil)})
	fmt.Println(session.Read(ctx, connector.Chunk{}, discard{}))
	// Output: the line is down
}

type discard struct{ connector.Sink }

func (discard) Write(connector.Batch) error { return nil }

func TestHeaderGivesTypesAndValuesGiveTheRest(t *testing.T) {
	shop := loadertest.NewSource()
	shop.Set("t", "id,zip,price:decimal(5,2),note", `1,01220,1.5,"a, b"`, "2,94107,NULL,")
	got := connectortest.Read(t, shop, connector.Request{Dataset: schema.Dataset{Table: "t"}})
	if text := fmt.Sprintf("%s %q", got.Types, got.Rows); text != `[long string decimal(5,2) string] [["1" "01220" "1.50" "a, b"] ["2" "94107" "NULL" ""]]` {
		t.Error(text)
	}
}

// failures counts the errors of a test in place of failing it.
type failures struct {
	testing.TB
	count int
}

func (f *failures) Errorf(string, ...any) { f.count++ }

func TestExpectIgnoresOrderAndNothingElse(t *testing.T) {
	lake, f := loadertest.NewLake(t), &failures{TB: t}
	loadertest.Load(t, lake, "sales", schema.Table{Name: "orders"}, "id,status", "1,open", "2,paid")
	loadertest.Expect(t, lake, "sales.orders", "status,id", "paid,2", "open,1")
	loadertest.Expect(f, lake, "sales.orders", "id", "1")
	loadertest.Expect(f, lake, "sales.orders", "id", "1", "2", "2")
	if f.count != 2 {
		t.Errorf("%d of two wrong expectations failed", f.count)
	}
}
