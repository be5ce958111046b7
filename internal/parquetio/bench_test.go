package parquetio_test

import (
	"fmt"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/parquetio"
)

const orderRows = 300_000

// orders returns a table shaped like that of the project's benchmark.
func orders() (records []arrow.Record) {
	f, p, r := laketype.Field, arrow.PrimitiveTypes, seeded(1)
	s := arrow.NewSchema([]arrow.Field{
		f("id", long), f("customer_id", p.Int32), f("status", text), f("amount", &arrow.Decimal128Type{Precision: 12, Scale: 2}),
		f("quantity", p.Int32), f("discount", p.Float64), f("order_date", p.Date32), f("updated_at", laketype.TimestampNTZ),
		f("sku", text), f("note", text),
	}, nil)
	words := strings.Fields("open paid shipped returned cancelled please leave parcel with the neighbour gift wrap fragile call before noon back door urgent")
	for id := 0; id < orderRows; {
		b := batch.NewBuilder(s)
		for end := id + 5000; id < end; id++ {
			b.Column(0).AppendInt64(int64(id))
			b.Column(1).AppendInt32(r.Int32N(200_000))
			b.Column(2).AppendString(words[r.IntN(5)])
			b.Column(3).AppendDecimal(decimal128.FromI64(r.Int64N(1e6)))
			b.Column(4).AppendInt32(1 + r.Int32N(20))
			if r.IntN(10) < 3 {
				b.Column(5).AppendNull()
			} else {
				b.Column(5).AppendFloat64(math.Round(r.Float64()*500) / 1000)
			}
			b.Column(6).AppendInt32(19000 + r.Int32N(1000))
			b.Column(7).AppendInt64(1.7e15 + int64(id)*1e7 + r.Int64N(6e7))
			b.Column(8).AppendString(fmt.Sprintf("SKU-%08X", r.Uint32N(50_000)*2654435761))
			note := words[r.IntN(len(words))]
			for len(note) < 32 {
				note += " " + words[r.IntN(len(words))]
			}
			if r.IntN(2) == 0 {
				b.Column(9).AppendNull()
			} else {
				b.Column(9).AppendString(note)
			}
		}
		records = append(records, b.Record())
	}
	return records
}

func BenchmarkWrite(b *testing.B) {
	records := orders()
	for b.Loop() {
		w := ok(parquetio.NewWriter(io.Discard, records[0].Schema()))
		for _, rec := range records {
			if err := w.Write(rec); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(float64(ok(w.Close()).Bytes)/orderRows, "bytes/row")
	}
}

func BenchmarkRead(b *testing.B) {
	file, _ := write(b, orders()...)
	f := ok(open(file))
	for name, want := range map[string]*arrow.Schema{"key": schemaOf("id", long), "all": f.Schema()} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := each(f, want, func(arrow.Record) {}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkRewrite(b *testing.B) {
	file, _ := write(b, orders()...)
	scattered, r := roaring.New(), seeded(2)
	for range orderRows / 100 {
		scattered.Add(r.Uint32N(orderRows))
	}
	for name, drop := range map[string]*roaring.Bitmap{"scattered": scattered, "untouched": roaring.New()} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				ok(parquetio.Rewrite(io.Discard, ok(open(file)), drop))
			}
		})
	}
}
