package loadertest

import (
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/schema"
)

const null = "NULL"

// headerField matches name or name:type, where a type may hold a comma.
var headerField = regexp.MustCompile(`([^,:]+)(?::(\w+(?:\([^)]*\))?))?`)

// parse returns the columns of a header, with the types that it or the values
// give them, and the rows.
func parse(lines []string) (fields []arrow.Field, rows [][]string, err error) {
	if len(lines) == 0 {
		return nil, nil, errors.New("the first line must be a header")
	}
	header := headerField.FindAllStringSubmatch(lines[0], -1)
	r := csv.NewReader(strings.NewReader(strings.Join(lines[1:], "\n")))
	r.FieldsPerRecord = len(header)
	if rows, err = r.ReadAll(); err != nil {
		return nil, nil, err
	}
	for i, m := range header {
		dt := infer(rows, i)
		if m[2] != "" {
			if dt, err = laketype.Of(schema.Type(m[2])); err != nil {
				return nil, nil, err
			}
		}
		fields = append(fields, laketype.Field(m[1], dt))
	}
	return fields, rows, nil
}

func infer(rows [][]string, column int) (dt arrow.DataType) {
	dt = arrow.Null
	for _, row := range rows {
		if row[column] == null {
			continue
		}
		if n, err := strconv.ParseInt(row[column], 10, 64); err != nil || strconv.FormatInt(n, 10) != row[column] {
			return arrow.BinaryTypes.String
		}
		dt = arrow.PrimitiveTypes.Int64
	}
	return dt
}

// columnsOf returns columns that hold the rows of all the deliveries.
func columnsOf(deliveries []delivery, stored *arrow.Schema) (*arrow.Schema, error) {
	var all []arrow.Field
	for _, d := range deliveries {
		fields, _, err := parse(d.lines)
		if err != nil {
			return nil, err
		}
		for _, field := range fields {
			at := slices.IndexFunc(all, func(f arrow.Field) bool { return strings.EqualFold(f.Name, field.Name) })
			if at < 0 {
				all = append(all, field)
			} else if all[at].Type, _ = laketype.WidenInferred(all[at].Type, field.Type); all[at].Type == nil {
				return nil, fmt.Errorf("column %q has two types", field.Name)
			}
		}
	}
	for i, field := range all {
		if field.Type.ID() == arrow.NULL && stored != nil && laketype.Index(stored, field.Name) >= 0 {
			all[i].Type = stored.Field(laketype.Index(stored, field.Name)).Type
		}
		if all[i].Type.ID() == arrow.NULL {
			all[i].Type = arrow.BinaryTypes.String
		}
	}
	return arrow.NewSchema(all, nil), nil
}

// record returns the rows of lines, in the types of columns.
func record(lines []string, columns *arrow.Schema) (arrow.Record, error) {
	fields, rows, err := parse(lines)
	if err != nil {
		return nil, err
	}
	for i, field := range fields {
		fields[i] = columns.Field(laketype.Index(columns, field.Name))
	}
	b := batch.NewBuilder(arrow.NewSchema(fields, nil))
	for n, row := range rows {
		for i, text := range row {
			if text == null {
				b.Column(i).AppendNull()
			} else if err := b.Column(i).AppendText([]byte(text)); err != nil {
				return nil, fmt.Errorf("line %d: column %q: %w", n+2, fields[i].Name, err)
			}
		}
	}
	return b.Record(), nil
}
