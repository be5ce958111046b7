package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"
)

// table is seeded data, keyed by its column id. Its first column counts the rows.
type table struct {
	name    string
	rows    int
	columns []column

	// duplicates says that some rows repeat an earlier row's id.
	duplicates bool
}

type column struct {
	Name string `json:"name"`
	Type string `json:"type"` // as DuckDB and PostgreSQL spell it

	// value appends the column's text for a row, or nothing for NULL. No value
	// needs quotes or escapes.
	value func(dst []byte, r *row) []byte
}

// row is what a row's values are drawn from.
type row struct {
	*rand.Rand
	position int // where it comes in its table, changes included
	original int // the row whose key it has
}

const (
	bigint    = "BIGINT"
	integer   = "INTEGER"
	decimal   = "DECIMAL(12,2)"
	double    = "DOUBLE PRECISION"
	date      = "DATE"
	timestamp = "TIMESTAMP"
	varchar   = "VARCHAR(64)"
)

func orders(rows int) table {
	id := column{"id", bigint, func(dst []byte, r *row) []byte { return appendInt(dst, r.original+1) }}
	return table{name: "orders", rows: rows, columns: append([]column{id}, orderColumns()...)}
}

// wide has 100 columns, and as many values in all as orders has.
func wide(rows int) table {
	t := orders(rows / 10)
	t.name = "wide"
	for n := 2; len(t.columns) < 100; n++ {
		for _, c := range orderColumns() {
			c.Name = fmt.Sprintf("%s_%d", c.Name, n)
			t.columns = append(t.columns, c)
		}
	}
	return t
}

// uuids is keyed by random text. A database holds it under the primary key seq.
func uuids(rows int) table {
	return table{name: "uuids", rows: rows, duplicates: true, columns: append([]column{
		{"seq", bigint, func(dst []byte, r *row) []byte { return appendInt(dst, r.position+1) }},
		{"id", varchar, func(dst []byte, r *row) []byte {
			bits := rand.NewPCG(scramble(r.original), 1)
			a, b := bits.Uint64(), bits.Uint64()
			return fmt.Appendf(dst, "%08x-%04x-4%03x-%04x-%012x", a>>32, a>>16&0xffff, a&0xfff, b>>50|0x8000, b&(1<<48-1))
		}},
	}, orderColumns()...)}
}

// original returns the first row that has the key of the row at position.
func (t table) original(position int) int {
	for t.duplicates && position > 0 && scramble(position)%20 == 0 {
		position = int(scramble(position) / 20 % uint64(position))
	}
	return position
}

func scramble(n int) uint64 {
	return rand.NewPCG(uint64(n), uint64(n)*0x9e3779b97f4a7c15).Uint64()
}

func orderColumns() []column {
	statuses := []string{"open", "paid", "shipped", "returned", "cancelled"}
	start := time.Date(2022, time.January, 1, 0, 0, 0, 0, time.UTC)
	return []column{
		{"customer_id", integer, func(dst []byte, r *row) []byte { return appendInt(dst, 1+r.IntN(200_000)) }},
		{"status", varchar, func(dst []byte, r *row) []byte { return append(dst, statuses[r.IntN(len(statuses))]...) }},
		{"amount", decimal, func(dst []byte, r *row) []byte {
			return append(appendInt(dst, r.IntN(5000)), '.', '0'+byte(r.IntN(10)), '0'+byte(r.IntN(10)))
		}},
		{"quantity", integer, func(dst []byte, r *row) []byte { return appendInt(dst, 1+r.IntN(20)) }},
		{"discount", double, sometimes(0.7, func(dst []byte, r *row) []byte {
			return strconv.AppendFloat(dst, float64(1+r.IntN(4999))/10_000, 'f', -1, 64)
		})},
		{"order_date", date, func(dst []byte, r *row) []byte {
			return start.AddDate(0, 0, r.IntN(1000)).AppendFormat(dst, time.DateOnly)
		}},
		{"updated_at", timestamp, func(dst []byte, r *row) []byte {
			at := start.Add(time.Duration(r.position)*10*time.Second + time.Duration(r.Int64N(int64(time.Hour))))
			return at.AppendFormat(dst, "2006-01-02 15:04:05.000000")
		}},
		{"sku", varchar, func(dst []byte, r *row) []byte {
			return appendInt(append(dst, "SKU-"...), 10_000_000+1777*r.IntN(50_000))
		}},
		{"note", varchar, sometimes(0.5, note())},
	}
}

func note() func([]byte, *row) []byte {
	words := []string{
		"please", "deliver", "before", "noon", "leave", "with", "neighbour", "gift", "wrap", "fragile", "call", "first",
		"back", "door", "invoice", "by", "mail", "urgent", "repeat", "order", "second", "floor", "ring", "twice",
		"replace", "damaged", "item", "keep", "cool", "weekend", "only", "thanks",
	}
	return func(dst []byte, r *row) []byte {
		for end := len(dst) + 33; len(dst) < end; {
			dst = append(append(dst, words[r.IntN(len(words))]...), ' ')
		}
		return dst[:len(dst)-1]
	}
}

// sometimes gives a value in that share of the rows, and NULL in the rest.
func sometimes(share float64, value func([]byte, *row) []byte) func([]byte, *row) []byte {
	return func(dst []byte, r *row) []byte {
		if r.Float64() >= share {
			return dst
		}
		return value(dst, r)
	}
}

func appendInt(dst []byte, n int) []byte { return strconv.AppendInt(dst, int64(n), 10) }
