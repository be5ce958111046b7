package jsonfile_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/fileformat"
)

type discard struct{}

func (discard) Write(arrow.Record, []int64) error        { return nil }
func (discard) Reject(record fileformat.Malformed) error { return record.Err }

func orders(rows int) string {
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for id := range rows {
		discount, note := "null", "null"
		if random.IntN(10) >= 3 {
			discount = fmt.Sprintf("0.%03d", random.IntN(1000))
		}
		if random.IntN(2) == 0 {
			note = `"` + "please leave the parcel at the back door if out"[:25+random.IntN(20)] + `"`
		}
		at := time.UnixMicro(1.7e15 + int64(id)*1e7 + random.Int64N(1e6)).UTC()
		fmt.Fprintf(&text, `{"id":%d,"customer_id":%d,"status":%q,"amount":%d.%02d,"quantity":%d,"discount":%s,`+
			`"order_date":%q,"updated_at":%q,"sku":"SKU-%08d","note":%s}`+"\n",
			1e6+id, random.IntN(200_000), []string{"open", "paid", "shipped", "returned", "cancelled"}[random.IntN(5)],
			random.IntN(5000), random.IntN(100), 1+random.IntN(20), discount,
			at.Format(time.DateOnly), at.Format("2006-01-02 15:04:05.000000"), random.IntN(50_000), note)
	}
	return text.String()
}

func TestFlatRecordsAllocateNothing(t *testing.T) {
	const rows = 30_000
	file, columns, err := loading{sample: 1 << 16}.open(t.Context(), inputOf(orders(rows)))
	if err != nil {
		t.Fatal(err)
	}
	allocations := testing.AllocsPerRun(1, func() { err = file.Read(t.Context(), fileformat.Piece{}, columns, discard{}) })
	if err != nil || allocations > rows/10 {
		t.Errorf("%v allocations for %d rows; error %v", allocations, rows, err)
	}
}

func BenchmarkOrders(b *testing.B) {
	const rows = 100_000
	text := orders(rows)
	file, columns, err := loading{sample: 1 << 20}.open(b.Context(), inputOf(text))
	if err != nil {
		b.Fatal(err)
	}
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		if err := file.Read(b.Context(), fileformat.Piece{}, columns, discard{}); err != nil {
			b.Fatal(err)
		}
	}
}
