// Package partition sorts rows into a table's partitions.
package partition

import (
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/zeebo/xxh3"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/schema"
)

// Type returns the type of a level's column, given that of the column it is
// derived from.
func Type(level schema.Partition, from arrow.DataType) (arrow.DataType, error) {
	refuse := func(advice string) (arrow.DataType, error) {
		return nil, fmt.Errorf("partition_by %s: the column is %s; %s", level, laketype.Name(from), advice)
	}
	id := from.ID()
	switch {
	case laketype.Nested(from):
		return refuse("choose a column of single values")
	case level.By == schema.Bucket:
		return arrow.PrimitiveTypes.Int32, nil
	case level.By == "" && slices.Contains([]arrow.Type{arrow.BINARY, arrow.FLOAT32, arrow.FLOAT64}, id):
		return refuse(fmt.Sprintf("Delta readers do not agree on such folder names, so use bucket(%s, 16)", level.Column))
	case level.By == "":
		return from, nil
	case id != arrow.DATE32 && id != arrow.TIMESTAMP:
		return refuse("it must be a date or a timestamp, which columns can make it")
	case level.By == schema.Year:
		return arrow.PrimitiveTypes.Int32, nil
	case level.By == schema.Month:
		return arrow.BinaryTypes.String, nil
	default:
		return arrow.FixedWidthTypes.Date32, nil
	}
}

// Derive returns a level's column for rows that hold the one it is derived from.
func Derive(level schema.Partition, rows arrow.Record) (arrow.Array, error) {
	from := rows.Column(laketype.Index(rows.Schema(), level.Column))
	dt, err := Type(level, from.DataType())
	if err != nil || level.By == "" {
		return from, err
	}
	out := batch.NewColumn(dt)
	var text []byte
	for row := range from.Len() {
		if from.IsNull(row) {
			out.AppendNull()
			continue
		}
		switch level.By {
		case schema.Bucket:
			// Hashing the text keeps a row in its bucket when an integer column widens.
			text = literal.Append(text[:0], from, row)
			out.AppendInt32(int32(xxh3.Hash(text) % uint64(level.Buckets)))
		case schema.Year:
			out.AppendInt32(int32(moment(from, row).Year()))
		case schema.Month:
			text = moment(from, row).AppendFormat(text[:0], "2006-01")
			out.AppendBytes(text)
		case schema.Day:
			out.AppendInt32(int32(moment(from, row).Truncate(24*time.Hour).Unix() / secondsPerDay))
		}
	}
	return out.Array(), nil
}

const secondsPerDay = 24 * 60 * 60

func moment(a arrow.Array, row int) time.Time {
	if stamps, ok := a.(*array.Timestamp); ok {
		return time.UnixMicro(int64(stamps.Value(row))).UTC()
	}
	return time.Unix(int64(a.(*array.Date32).Value(row))*secondsPerDay, 0).UTC()
}
