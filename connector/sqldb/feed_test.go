package sqldb

import (
	"bytes"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/schema"
)

type rowCounter struct {
	connector.Sink
	rows int64
}

func (c *rowCounter) Write(b connector.Batch) error {
	c.rows += b.Rows.NumRows()
	return nil
}

func TestAThousandFeedsHoldLittleEach(t *testing.T) {
	l, err := newLayout([]Column{{Name: "id", Type: schema.String}}, typing{}, []string{"id"})
	if err != nil {
		t.Fatal(err)
	}
	feeds, dir := make([]*Feed, 1000), t.TempDir()
	for i := range feeds {
		feeds[i] = newFeed(LogTable{}, l, "start", dir)
	}
	shareMemory(feeds)

	const rows = 250
	f := feeds[0]
	for i := range rows {
		f.Fields[0].AppendBytes(bytes.Repeat([]byte("x"), 1000+i))
		if f.Upsert(); f.rows.size()*len(feeds) > 32<<20 {
			t.Fatalf("after %d rows, a feed holds %d bytes", i+1, f.rows.size())
		}
	}
	f.finish()
	var out rowCounter
	if err := f.spool.replay(f.KeyFields, &out); err != nil || out.rows != rows {
		t.Errorf("got %d rows and %v, want %d", out.rows, err, rows)
	}
}
