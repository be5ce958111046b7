// Package sample makes seeded records of every lake type for tests, rich in the
// values that writers and statistics get wrong.
package sample

import (
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/decimal128"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/internal/laketype"
)

// Schema has a column of every lake type. The first, id, numbers the rows.
func Schema() *arrow.Schema {
	p, f, text := arrow.PrimitiveTypes, laketype.Field, arrow.BinaryTypes.String
	decimal := func(precision, scale int32) arrow.DataType {
		return &arrow.Decimal128Type{Precision: precision, Scale: scale}
	}
	point := arrow.StructOf(f("x", p.Int32), f("tags", laketype.ListOf(text)), f("price", decimal(12, 2)))
	return arrow.NewSchema([]arrow.Field{
		f("id", p.Int64), f("flag", arrow.FixedWidthTypes.Boolean),
		f("i8", p.Int8), f("i16", p.Int16), f("i32", p.Int32), f("i64", p.Int64),
		f("f32", p.Float32), f("f64", p.Float64),
		f("d9", decimal(9, 2)), f("d18", decimal(18, 4)), f("d38", decimal(38, 10)),
		f("text", text), f("Größe, in m", text), f("blob", arrow.BinaryTypes.Binary),
		f("day", arrow.FixedWidthTypes.Date32), f("instant", laketype.Timestamp), f("clock", laketype.TimestampNTZ),
		f("point", point), f("points", laketype.ListOf(point)), f("grid", laketype.ListOf(laketype.ListOf(p.Float64))),
		f("counts", arrow.MapOf(text, p.Int64)),
	}, nil)
}

// Record returns rows of s whose ids start at first. Each column draws its own
// share of NULLs, edge values and repeats, so that records differ in encodings
// and bounds.
func Record(r *rand.Rand, s *arrow.Schema, first, rows int) arrow.Record {
	b := array.NewRecordBuilder(memory.DefaultAllocator, s)
	for i, column := range b.Fields() {
		g := generator{
			Rand:   r,
			nulls:  pick(r, 0, 0, 0.1, 0.1, 0.5, 0.5, 1),
			edges:  pick(r, 0, 0.01, 0.3, 1),
			spread: pick[int64](r, 1, 5, 100, 1<<20),
		}
		for row := range rows {
			if s.Field(i).Name == "id" {
				column.(*array.Int64Builder).Append(int64(first + row))
			} else {
				g.append(column)
			}
		}
	}
	return b.NewRecord()
}

// Save writes records to an Arrow IPC stream, for a test's Python script.
func Save(t testing.TB, path string, s *arrow.Schema, records ...arrow.Record) {
	t.Helper()
	var out strings.Builder
	w := ipc.NewWriter(&out, ipc.WithSchema(s))
	for _, rec := range records {
		if err := w.Write(rec); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(out.String()), 0o600); err != nil {
		t.Fatal(err)
	}
}

type generator struct {
	*rand.Rand
	nulls, edges float64
	spread       int64
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// draw returns the ordinary value or, as often as g has them, one of the edges.
func draw[T any](g generator, ordinary T, edges ...T) T {
	if g.Float64() < g.edges {
		return pick(g.Rand, edges...)
	}
	return ordinary
}

func (g generator) append(b array.Builder) {
	if g.Float64() < g.nulls {
		b.AppendNull()
		return
	}
	switch b := b.(type) {
	case *array.StructBuilder:
		b.Append(true)
		for i := range b.NumField() {
			g.append(b.FieldBuilder(i))
		}
	case *array.ListBuilder:
		b.Append(true)
		for range g.IntN(4) {
			g.append(b.ValueBuilder())
		}
	case *array.MapBuilder:
		b.Append(true)
		for i := range g.IntN(4) {
			b.KeyBuilder().(*array.StringBuilder).Append("k" + strconv.Itoa(i))
			g.append(b.ItemBuilder())
		}
	default:
		g.appendScalar(b, g.Int64N(g.spread)-g.spread/2)
	}
}

func (g generator) appendScalar(b array.Builder, n int64) {
	const firstDay, lastDay, microsPerDay = -719162, 2932896, 86400e6
	negativeZero, nan, inf := math.Copysign(0, -1), math.NaN(), math.Inf(1)
	switch b := b.(type) {
	case *array.BooleanBuilder:
		b.Append(n%2 == 0)
	case *array.Int8Builder:
		b.Append(draw(g, int8(n), math.MinInt8, math.MaxInt8))
	case *array.Int16Builder:
		b.Append(draw(g, int16(n), math.MinInt16, math.MaxInt16))
	case *array.Int32Builder:
		b.Append(draw(g, int32(n), math.MinInt32, math.MaxInt32))
	case *array.Int64Builder:
		b.Append(draw(g, n, math.MinInt64, math.MaxInt64, 1<<53+1, -1<<53-1, 1<<62+3))
	case *array.Float32Builder:
		b.Append(float32(draw(g, float64(n)/10, negativeZero, 0, nan, inf, -inf, math.MaxFloat32, math.SmallestNonzeroFloat32)))
	case *array.Float64Builder:
		b.Append(draw(g, float64(n)/10, negativeZero, 0, nan, inf, -inf, math.MaxFloat64, math.SmallestNonzeroFloat64, 0.1+1e-17*float64(n)))
	case *array.Decimal128Builder:
		most := decimal128.GetMaxValue(b.Type().(*arrow.Decimal128Type).Precision)
		odd := most.Sub(decimal128.FromI64(g.Int64N(1e8)))
		b.Append(draw(g, decimal128.FromI64(n), most, most.Negate(), odd, odd.Negate()))
	case *array.StringBuilder:
		b.Append(draw(g, "w"+strconv.FormatInt(n, 36), "", " ", "\"\\\n<&\x01", "\uffff", "😀",
			strings.Repeat("z", 63)+"é and on", strings.Repeat("z", 64)+"z", strings.Repeat("z", 63)+"\x7fz",
			strings.Repeat("\ud7ff", 30), strings.Repeat("\U0010ffff", 20), "!"+strings.Repeat("€", 40)))
	case *array.BinaryBuilder:
		b.AppendString(draw(g, strconv.FormatInt(n, 2), "", "\x00", "\x80", strings.Repeat("\xff", 70), "\xfe"+strings.Repeat("\xff", 70)))
	case *array.Date32Builder:
		b.Append(draw(g, arrow.Date32(19860+n%1000), firstDay, lastDay, -1, firstDay-1, lastDay+1))
	case *array.TimestampBuilder:
		b.Append(draw(g, arrow.Timestamp(1715940000e6+n*377), firstDay*microsPerDay, (lastDay+1)*microsPerDay-1, -1, -1001, 0))
	}
}
