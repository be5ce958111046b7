package structs_test

import (
	"database/sql"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/internal/structs"
)

func encode[T any](t *testing.T, rows ...T) arrow.Record {
	t.Helper()
	rec, err := structs.Encode(rows)
	if err != nil {
		t.Fatal(err)
	}
	return rec
}

// expectColumns checks the name, type and first value of each column.
func expectColumns(t *testing.T, rec arrow.Record, want ...string) {
	t.Helper()
	var got []string
	for i, a := range rec.Columns() {
		got = append(got, rec.ColumnName(i)+" "+laketype.Name(a.DataType())+" "+literal.Format(a, 0))
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

type audit struct{ CreatedAt time.Time }

type line struct {
	SKU   string
	Price *string `lake:",decimal(6,2)"`
}

type order struct {
	audit
	CustomerID uint64
	HTTPStatus uint8
	Paid       bool `lake:"is paid"`
	Weight     float32
	Note       sql.NullString
	Shipped    sql.Null[time.Time] `lake:",date"`
	Client     *netip.Addr
	Hash       [2]byte
	Photo      []byte
	ItemIDs    []int
	Lines      []*line
	Stock      map[string]int16
	Skipped    func() `lake:"-"`
}

func TestRoundTrip(t *testing.T) {
	day := time.Date(2024, 5, 17, 0, 0, 0, 0, time.UTC)
	rows := []order{
		{
			audit: audit{day.Add(time.Microsecond)}, CustomerID: math.MaxUint64, HTTPStatus: 200, Paid: true, Weight: 0.1,
			Note: sql.NullString{Valid: true}, Shipped: sql.Null[time.Time]{V: day, Valid: true},
			Client: new(netip.MustParseAddr("::1")), Hash: [2]byte{1, 2}, Photo: []byte{255}, ItemIDs: []int{1, -2},
			Lines: []*line{{"a", new("1.50")}, nil, {SKU: "b"}}, Stock: map[string]int16{"z": 1, "a": 2, "m": 3},
		},
		{},
		{Photo: []byte{}, ItemIDs: []int{}, Stock: map[string]int16{}},
	}
	rec := encode(t, rows...)
	expectColumns(t, rec,
		"created_at timestamp 2024-05-17 00:00:00.000001Z",
		"customer_id decimal(20,0) 18446744073709551615",
		"http_status short 200",
		"is paid boolean true",
		"weight float 0.1",
		"note string ",
		"shipped date 2024-05-17",
		"client string ::1",
		"hash binary 0102",
		"photo binary ff",
		"item_ids array<long> [1,-2]",
		`lines array<struct<sku:string,price:decimal(6,2)>> [{"sku":"a","price":1.50},null,{"sku":"b","price":null}]`,
		`stock map<string,short> {"a":2,"m":3,"z":1}`)
	for first := range rows {
		got, err := structs.Decode[order](rec.NewSlice(int64(first), 3))
		if err != nil || !reflect.DeepEqual(got, rows[first:]) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, rows[first:])
		}
	}
}

func TestTagsChooseWhatATimeMeans(t *testing.T) {
	type times struct {
		Instant time.Time `lake:",micros"`
		Clock   time.Time `lake:",timestamp_ntz,micros"`
		Day     time.Time `lake:",date"`
		Whole   time.Time `lake:",string"`
	}
	at := time.Date(2024, 5, 17, 1, 0, 0, 1999, time.FixedZone("", 9*3600))
	rec := encode(t, &times{at, at, at, at})
	expectColumns(t, rec,
		"instant timestamp 2024-05-16 16:00:00.000001Z",
		"clock timestamp_ntz 2024-05-17 01:00:00.000001",
		"day date 2024-05-17",
		"whole string 2024-05-17T01:00:00.000001999+09:00")
	if got, err := structs.Decode[*times](rec); err != nil || !got[0].Whole.Equal(at) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestDecodeIntoOtherTypes(t *testing.T) {
	type stored struct {
		OrderDate string `lake:"Order Date,date"`
		Amount    string `lake:"AMOUNT,decimal(12,2)"`
		Count     int64
		Line      line
		Unwanted  bool
	}
	type wanted struct {
		OrderDate time.Time
		Amount    float64
		Count     uint8
		Line      struct{ Sku []byte }
	}
	got, err := structs.Decode[wanted](encode(t, stored{"2024-05-17", "12.5", 255, line{SKU: "a"}, true}))
	want := wanted{time.Date(2024, 5, 17, 0, 0, 0, 0, time.UTC), 12.5, 255, struct{ Sku []byte }{[]byte("a")}}
	if err != nil || !reflect.DeepEqual(got[0], want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

type one[T any] struct{ V T }

func encodeError[T any](rows ...T) error {
	_, err := structs.Encode(rows)
	return err
}

func decodeError[To, From any](t *testing.T, values ...From) error {
	rows := make([]one[From], len(values))
	for i, v := range values {
		rows[i].V = v
	}
	_, err := structs.Decode[one[To]](encode(t, rows...))
	return err
}

type tree struct{ Children []tree }

func TestErrorsSayWhereAndWhy(t *testing.T) {
	type misspelt struct {
		V string `lake:",money"`
	}
	type unnamed struct {
		V string `lake:"decimal(12,2)"`
	}
	type impossible struct {
		V bool `lake:",date"`
	}
	type twins struct{ UserID, UserId int } //nolint:revive // the clash is the point
	for _, c := range []struct {
		err  error
		want string
	}{
		{encodeError(audit{}, audit{time.Unix(0, 1).UTC()}), `row 2: field CreatedAt: 1970-01-01T00:00:00.000000001Z is finer than the microseconds that a timestamp holds; tag the field lake:",micros"`},
		{encodeError(audit{time.Unix(1<<50, 0)}), "is not in the years 0 to 9999"},
		{encodeError(order{}, order{Lines: []*line{{}, {}, {Price: new("1.505")}}}), `row 2: field Lines: field "price": "1.505" has more digits`},
		{encodeError(line{SKU: "\xff"}), `row 1: field SKU: "\xff" is not valid UTF-8`},
		{encodeError(&line{}, nil), "row 2 is nil"},
		{encodeError(1), "int is not a struct"},
		{encodeError(one[any]{}), "field V: no column holds interface {}"},
		{encodeError(struct{ hidden int }{1}), "has no exported field"},
		{encodeError(tree{}), "holds itself"},
		{encodeError(misspelt{}), `field V: unknown type "money"`},
		{encodeError(unnamed{}), `write lake:",decimal(12,2)"`},
		{encodeError(impossible{}), "bool cannot be stored as date"},
		{encodeError(twins{}), `UserID and UserId are both the column "user_id"`},
		{decodeError[int8](t, 1, 128), "row 2: field V: 128 does not fit byte"},
		{decodeError[uint8](t, 1, 256), "row 2: field V: 256 does not fit uint8"},
		{decodeError[uint64](t, -1), "row 1: field V: -1 does not fit uint64"},
		{decodeError[[]int](t, []float64{1, 2, 3}, []float64{4.5}), "row 2: field V: 4.5 does not fit long"},
		{decodeError[int](t, new(1), nil), "row 2: field V: NULL does not fit int; use *int"},
		{decodeError[[2]byte](t, []byte{1}), "row 1: field V: a value of length 1 does not fit [2]uint8"},
		{decodeError[time.Time](t, true), "field V: boolean cannot be read into time.Time"},
		{decodeError[map[int]int](t, map[string]int{"1": 1, "01": 2}), "the map holds the key 1 twice"},
		{decodeError[audit](t, line{}), `field V: field CreatedAt: there is no column "created_at", only ["sku" "price"]`},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("got %v, want %s", c.err, c.want)
		}
	}
}
