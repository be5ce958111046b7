package connector

import (
	"context"
	"fmt"
	"iter"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/structs"
)

// FromRows returns a source whose rows are the structs that read yields, with
// the columns that [EncodeRows] gives them. They are streamed in batches, as
// one chunk, and read may reuse a row's memory once it is yielded.
//
// To load incrementally, read gets its position from req.State and sets the
// next one there, and the dataset says Incremental. An error fails the load,
// unless it is marked by [Transient]: then the rows and the changes to the
// state are thrown away, and read is called again.
func FromRows[T any](read func(ctx context.Context, req Request) iter.Seq2[T, error]) Source {
	return rowSource[T](read)
}

// EncodeRows returns structs, or pointers to them, as a record for a [Batch].
// With no rows, it gives the schema for a [Description].
//
// Each exported field is a column, named in snake case: CustomerID is
// customer_id. The fields of an embedded struct count as the outer one's.
//
//	bool, string, []byte           boolean, string, binary
//	int8, int16, int32             byte, short, int
//	int64, int                     long
//	uint8, uint16, uint32          short, int, long
//	uint64, uint                   decimal(20,0)
//	float32, float64               float, double
//	time.Time                      timestamp
//	an encoding.TextMarshaler      string
//	struct, slice, array, map      struct, array, array, map
//	pointer, sql.Null and its kin  the value's type
//
// A nil pointer, slice or map is NULL. A tag gives a column another name or a
// lake type, to which every value must convert exactly:
//
//	Amount  string    `lake:"total,decimal(12,2)"`
//	Day     time.Time `lake:",date"`          // the date in the time's own zone
//	Opens   time.Time `lake:",timestamp_ntz"` // the clock in the time's own zone
//	Created time.Time `lake:",micros"`        // cut to the microsecond
//	Scratch string    `lake:"-"`              // no column
//
// The lake keeps microseconds, and [time.Now] has nanoseconds. A time with more
// than the lake keeps is an error unless its tag says micros.
func EncodeRows[T any](rows []T) (arrow.Record, error) { return structs.Encode(rows) }

// DecodeRows is the reverse of [EncodeRows], for any record. The structs share
// no memory with it.
//
// A field takes the column of its name, in any letter case and with or without
// underscores. Columns with no field are left out. A value converts if the
// field holds it exactly, and a string holds any: 12.50 of a decimal, or the
// JSON of a struct. Times are in UTC. A field with no column, and a NULL for a
// field that cannot be nil or invalid, are errors.
func DecodeRows[T any](rec arrow.Record) ([]T, error) { return structs.Decode[T](rec) }

type rowSource[T any] func(ctx context.Context, req Request) iter.Seq2[T, error]

func (read rowSource[T]) Open(_ context.Context, req Request) (Session, error) {
	return &rowSession[T]{read: read, req: req}, nil
}

type rowSession[T any] struct {
	read rowSource[T]
	req  Request
}

func (*rowSession[T]) Describe(context.Context) (Description, error) {
	encoder, err := structs.NewEncoder[T]()
	if err != nil {
		return Description{}, err
	}
	return Description{Schema: encoder.Schema()}, nil
}

func (*rowSession[T]) Chunks(context.Context) ([]Chunk, error) { return []Chunk{{}}, nil }

func (s *rowSession[T]) Read(ctx context.Context, _ Chunk, out Sink) error {
	encoder, err := structs.NewEncoder[T]()
	if err != nil {
		return err
	}
	s.req.State.Reset() // forget how far a failed attempt got
	w := rowWriter[T]{encoder: encoder, out: out}
	for row, err := range s.read(ctx, s.req) {
		if err == nil {
			err = w.write(ctx, row)
		}
		if err != nil {
			return err
		}
	}
	// A function that stops without a word when it is cancelled has not given all rows.
	if err := ctx.Err(); err != nil {
		return err
	}
	return w.flush()
}

func (*rowSession[T]) Close() error { return nil }

// rowWriter hands rows to a sink in batches.
type rowWriter[T any] struct {
	encoder *structs.Encoder[T]
	out     Sink
	row     T // the one in hand, here so that it takes no allocation of its own
	written int
}

func (w *rowWriter[T]) write(ctx context.Context, row T) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w.row = row
	if err := w.encoder.Append(&w.row); err != nil || !w.encoder.Full() {
		return err
	}
	return w.flush()
}

func (w *rowWriter[T]) flush() error {
	if w.encoder.Len() == 0 {
		return nil
	}
	rec, err := w.encoder.Flush()
	if err != nil {
		return err
	}
	first := w.written + 1
	w.written += int(rec.NumRows())
	return w.out.Write(Batch{Rows: rec, Locate: func(row int) string { return fmt.Sprintf("row %d", first+row) }})
}
