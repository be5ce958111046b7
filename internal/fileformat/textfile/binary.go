package textfile

import (
	"context"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/schema"
)

type binary struct {
	in    fileformat.Input
	limit int64
}

// OpenBinary is the [fileformat.Format] that has one row and one column, "content".
func OpenBinary(_ context.Context, in fileformat.Input, opts *schema.FileOptions) (fileformat.File, error) {
	if in.Size > opts.MaxRecordBytes {
		return nil, fileformat.RecordTooLong(opts.MaxRecordBytes)
	}
	return binary{in, opts.MaxRecordBytes}, nil
}

func (binary) Split(context.Context, int64) ([]fileformat.Piece, error) { return nil, nil }

func (binary) Scan(_ context.Context, _ fileformat.Piece, _ int64, row *fileformat.Evidence) (bool, error) {
	row.Field("content").Declare(arrow.BinaryTypes.Binary)
	return true, nil
}

func (f binary) Read(ctx context.Context, _ fileformat.Piece, columns []fileformat.Column, out fileformat.Output) error {
	content, err := f.in.ReadRange(ctx, 0, f.limit+1)
	if err != nil {
		return err
	}
	if int64(len(content)) > f.limit {
		return fileformat.RecordTooLong(f.limit)
	}
	builder := batch.NewBuilder(fileformat.Schema(columns))
	if err := columns[0].Append(builder.Column(0), content); err != nil {
		return out.Reject(fileformat.Malformed{Column: columns[0].Name, Err: err})
	}
	return out.Write(builder.Record(), nil)
}
