package parquetfile

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/internal/laketype"
)

func (f *file) Explain(ctx context.Context, columns []fileformat.Column) (_ *connector.DelimitedText, fields []connector.Field, err error) {
	for i, column := range columns {
		switch own := f.fields[i]; {
		case column.Type == nil:
		case laketype.Nested(own.Type) || !arrow.TypeEqual(own.Type, column.Type):
			return nil, nil, fmt.Errorf("column %q is nested, or changes its type", own.Name)
		default:
			fields = append(fields, connector.Field{Name: own.Name, Type: own.Type, Source: own.Name})
		}
	}
	source, content, err := f.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer content.Close() //nolint:errcheck // it was only read
	if source.HasLegacyTimes() {
		return nil, nil, errors.New("it has INT96 timestamps, or the hybrid calendar")
	}
	return nil, fields, nil
}
