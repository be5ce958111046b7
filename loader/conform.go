package loader

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakelift/lakelift/internal/cast"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/literal"
)

// conformer gives records the names, types and order of a table's columns. A
// value that does not fit exactly is an error that names its row and column.
type conformer struct {
	to  *arrow.Schema
	key []string

	// The rest is worked out for the last record's schema: the columns that
	// the record has, and where it has each.
	from    *arrow.Schema
	columns *arrow.Schema
	places  []int

	// seen counts the rows of earlier records.
	seen int64
}

// record returns a record that the caller releases. Locate may be nil.
func (c *conformer) record(rec arrow.Record, locate func(row int) string) (arrow.Record, error) {
	if err := c.match(rec.Schema()); err != nil {
		return nil, err
	}
	columns := make([]arrow.Array, 0, len(c.places))
	defer func() {
		for _, column := range columns {
			column.Release()
		}
	}()
	for i, at := range c.places {
		field := c.columns.Field(i)
		column, err := convert(rec.Column(at), field.Type)
		if misfit, ok := errors.AsType[*cast.Error](err); ok {
			return nil, fmt.Errorf("%s: column %q: %w", c.locate(rec, locate, misfit.Row), field.Name, misfit.Err)
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
		columns = append(columns, column)
	}
	c.seen += rec.NumRows()
	return array.NewRecord(c.columns, columns, rec.NumRows()), nil
}

func convert(a arrow.Array, to arrow.DataType) (arrow.Array, error) {
	if a.NullN() == a.Len() && !arrow.TypeEqual(a.DataType(), to) {
		return array.MakeArrayOfNull(memory.DefaultAllocator, to, a.Len()), nil
	}
	converted, err := cast.Array(a, to)
	if err != nil {
		return nil, err
	}
	if err := cast.Check(converted); err != nil {
		converted.Release()
		return nil, err
	}
	return converted, nil
}

func (c *conformer) match(from *arrow.Schema) error {
	if c.from == from || c.from != nil && c.from.Equal(from) {
		return nil
	}
	var fields []arrow.Field
	c.from, c.places = nil, nil
	for _, field := range c.to.Fields() {
		if at := laketype.Index(from, field.Name); at >= 0 {
			fields, c.places = append(fields, field), append(c.places, at)
		}
	}
	for at, field := range from.Fields() {
		if !slices.Contains(c.places, at) {
			return fmt.Errorf("the source sent a column %q that it had not described", field.Name)
		}
	}
	if len(fields) == 0 {
		return errors.New("the source sent rows with no columns")
	}
	c.from, c.columns = from, arrow.NewSchema(fields, nil)
	return nil
}

// locate names a row as its source does, or else by its key, or else by number.
func (c *conformer) locate(rec arrow.Record, locate func(row int) string, row int) string {
	if locate != nil {
		return locate(row)
	}
	if key := describeRow(rec, c.key, row); key != "" {
		return "the row with " + key
	}
	return fmt.Sprintf("row %d of a chunk", c.seen+int64(row)+1)
}

// describeRow spells those of the columns that a record has: id = 7, bin = a.
func describeRow(rec arrow.Record, columns []string, row int) string {
	var values []string
	for _, name := range columns {
		if at := laketype.Index(rec.Schema(), name); at >= 0 {
			values = append(values, fmt.Sprintf("%s = %.100s", name, literal.Format(rec.Column(at), row)))
		}
	}
	return strings.Join(values, ", ")
}
