package parquetio_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
)

// Page headers have no checksum, so a changed one must contradict something.
func TestNoFlippedBitChangesARow(t *testing.T) {
	numbers := func(n, distinct int, format string) string {
		values := []string{"null"}
		for i := range n {
			values = append(values, fmt.Sprintf(format, i*i%distinct))
		}
		return "[" + strings.Join(values, ",") + "]"
	}
	for _, rec := range []arrow.Record{
		column(t, long, numbers(7, 1000, "%d")),
		column(t, long, numbers(100, 1e6, "%d")),
		column(t, long, numbers(100, 5, "%d")),
		column(t, arrow.PrimitiveTypes.Int32, numbers(8, 3, "%d")),
		column(t, arrow.PrimitiveTypes.Float64, numbers(9, 1000, "%d.5")),
		column(t, arrow.BinaryTypes.String, numbers(9, 1000, `"%d"`)),
		column(t, arrow.BinaryTypes.String, numbers(100, 5, `"%d"`)),
		column(t, arrow.FixedWidthTypes.Boolean, `[true, null, false, true, true, false, true, false, true]`),
		column(t, arrow.ListOf(long), numbers(9, 4, "[%d, null]")),
	} {
		file, _ := write(t, rec)
		want := spell(rec)
		for bit := 8 * len("PAR1"); bit < 8*len(file); bit++ {
			file[bit/8] ^= 1 << (bit % 8)
			if f, err := open(file); err == nil {
				if rows, err := read(f, rec.Schema()); err == nil && !slices.Equal(rows, want) {
					t.Errorf("%s: bit %d of byte %d changed the rows", rec.Schema().Field(0).Type, bit%8, bit/8)
				}
			}
			file[bit/8] ^= 1 << (bit % 8)
		}
	}
}

func TestVerifyNoticesAChangeToAnyByteBeforeTheFooter(t *testing.T) {
	file, _ := write(t, column(t, long, `[1, 2]`))
	if err := ok(open(file)).Verify(); err != nil {
		t.Fatal(err)
	}
	for at := range 30 {
		file[at]++
		if ok(open(file)).Verify() == nil {
			t.Errorf("byte %d changed unnoticed", at)
		}
		file[at]--
	}
}
