package schema

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Partition is one level of a table's folders. In a plan file it is written
// region, year(sold_at), month(sold_at), day(sold_at) or bucket(id, 16).
type Partition struct {
	Column string

	// By derives the partition from the column. By default it is the value.
	By Transform

	// Buckets is the number of buckets when By is [Bucket].
	Buckets int
}

// Transform derives a partition from a column's value.
type Transform string

// The transforms. An instant falls in its year, month and day in UTC.
const (
	Year   Transform = "year"   // an int: 2024
	Month  Transform = "month"  // a string: 2024-05
	Day    Transform = "day"    // a date: 2024-05-17
	Bucket Transform = "bucket" // an int below Buckets, from a hash of the value
)

// Name returns the table's column that holds the partition: Column itself, or
// an added one such as sold_at_month.
func (p Partition) Name() string {
	if p.By == "" {
		return p.Column
	}
	return p.Column + "_" + string(p.By)
}

// String returns the partition as a plan file writes it.
func (p Partition) String() string {
	switch p.By {
	case "":
		return p.Column
	case Bucket:
		return fmt.Sprintf("bucket(%s, %d)", p.Column, p.Buckets)
	default:
		return fmt.Sprintf("%s(%s)", p.By, p.Column)
	}
}

var transformPattern = regexp.MustCompile(`^(\w+)\(\s*(.+?)\s*(?:,\s*(\d{1,9})\s*)?\)$`)

// UnmarshalText reads what String returns.
func (p *Partition) UnmarshalText(text []byte) error {
	*p = Partition{Column: string(text)}
	if m := transformPattern.FindStringSubmatch(p.Column); m != nil {
		p.By, p.Column = Transform(strings.ToLower(m[1])), m[2]
		p.Buckets, _ = strconv.Atoi(m[3]) // zero when left out
	}
	return nil
}

// MarshalText returns what String returns.
func (p Partition) MarshalText() ([]byte, error) { return []byte(p.String()), nil }
