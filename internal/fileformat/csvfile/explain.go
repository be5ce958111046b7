package csvfile

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/fileformat"
)

func (f *file) Explain(ctx context.Context, columns []fileformat.Column) (*connector.DelimitedText, []connector.Field, error) {
	switch d := f.dialect; {
	case len(d.delimiter) != 1 || d.delimiter[0] >= utf8.RuneSelf || d.delimiter == " " || d.spaced:
		return nil, nil, errors.New("its delimiter is not one plain character")
	case d.quote != '"' || d.escape != none || len(d.comment) > 0:
		return nil, nil, errors.New("it has its own quote, escape or comment")
	case f.lines > 1 || f.lines == 1 && f.header.Above == 0:
		return nil, nil, errors.New("more than a header stands above its rows")
	}
	text, fields, err := f.header.Explain(f.dialect.delimiter[0], columns)
	if err != nil {
		return nil, nil, err
	}
	text.Skip, text.MaxBytes = []string{""}, f.dialect.maxBytes
	if f.start == 0 {
		return text, fields, nil
	}
	header, err := f.in.ReadRange(ctx, 0, f.start)
	text.Skip = append(text.Skip, strings.TrimRight(string(header), "\r\n"))
	return text, fields, err
}
