// Package csvfile reads delimited text as people and programs save it.
package csvfile

import (
	"bytes"
	"context"
	"errors"
	"io"
	"reflect"

	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/internal/fileformat/tabular"
	"github.com/lakelift/lakelift/schema"
)

type file struct {
	in      fileformat.Input
	dialect *dialect
	header  *tabular.Header

	// The rows start at this offset, after so many lines.
	start, lines int64
}

// Open is the [fileformat.Format] for CSV, with any delimiter.
func Open(ctx context.Context, in fileformat.Input, opts *schema.FileOptions) (fileformat.File, error) {
	return open(ctx, in, opts, opts.Delimiter)
}

// OpenTSV is [Open] with a tab as the default delimiter.
func OpenTSV(ctx context.Context, in fileformat.Input, opts *schema.FileOptions) (fileformat.File, error) {
	if opts.Delimiter != "" {
		return Open(ctx, in, opts)
	}
	f, err := open(ctx, in, opts, "\t")
	if err != nil || opts.Format != "" || f.header.Columns() > 1 {
		return f, err
	}
	// Only its name speaks for tabs, and another delimiter may divide it well.
	if other, err := open(ctx, in, opts, ""); err == nil && other.start == f.start && other.header.Columns() > 1 {
		return other, nil
	}
	return f, nil
}

// open reads more and more of the start of a file until that shows its layout.
func open(ctx context.Context, in fileformat.Input, opts *schema.FileOptions, delimiter string) (*file, error) {
	const enoughRecords = 4
	for size := int64(64 << 10); ; size = min(size*8, opts.MaxRecordBytes+longLine) {
		head, err := in.ReadRange(ctx, 0, size)
		if err != nil {
			return nil, err
		}
		cut := int64(len(head)) == size
		if cut {
			head = bytes.TrimSuffix(head, []byte("\r")) // perhaps half of a line end
		}
		text, named := skipPreamble(head, opts)
		if delimiter == "" {
			delimiter = named
		}
		skipped := len(head) - len(text)
		r := detect(text, cut, fileformat.CountLines(head[:skipped]), opts, delimiter)
		if cut && r.err == nil && len(r.records) < enoughRecords && size < opts.MaxRecordBytes+longLine {
			continue
		}
		switch {
		case r.err != nil:
			return nil, r.err
		case cut && len(r.records) == 0:
			return nil, fileformat.RecordTooLong(opts.MaxRecordBytes)
		}
		header, err := tabular.FindHeader(r.records, opts, false)
		if err != nil {
			return nil, err
		}
		if header.Above > 0 {
			skipped += r.ends[header.Above-1]
		}
		return &file{in, r.dialect, header, int64(skipped), fileformat.CountLines(head[:skipped])}, nil
	}
}

// skipPreamble passes over the lines that opts skips, and the one that tells
// a spreadsheet the delimiter, which it returns.
func skipPreamble(text []byte, opts *schema.FileOptions) (rest []byte, delimiter string) {
	for i := 0; opts.SkipRows != nil && i < *opts.SkipRows && len(text) > 0; i++ {
		_, text = fileformat.CutLine(text)
	}
	line, rest := fileformat.CutLine(text)
	if named, ok := bytes.CutPrefix(bytes.Trim(line, `"`), []byte("sep=")); ok && len(named) == 1 {
		return rest, string(named)
	}
	return text, ""
}

func (f *file) Share(other fileformat.File) {
	if twin, ok := other.(*file); ok && reflect.DeepEqual(f.dialect, twin.dialect) && reflect.DeepEqual(f.header, twin.header) {
		f.dialect, f.header = twin.dialect, twin.header
	}
}

func (f *file) Split(ctx context.Context, size int64) ([]fileformat.Piece, error) {
	return f.in.SplitText(ctx, f.start, size, f.boundary)
}

// boundary guesses where a record starts: at the first line from which all
// the records are sound, or failing that at the first line.
func (f *file) boundary(window []byte) int {
	const tries = 100
	first := -1
	_, text := fileformat.CutLine(window)
	for i := 0; i < tries && len(text) > 0; i++ {
		if f.isSound(text) {
			return len(window) - len(text)
		}
		if first < 0 {
			first = len(window) - len(text)
		}
		_, text = fileformat.CutLine(text)
	}
	return first
}

func (f *file) isSound(text []byte) bool {
	s := scanBytes(f.dialect, text, true)
	for {
		r, err := s.Next()
		if r == nil {
			return (err == nil || errors.Is(err, fileformat.ErrSplit)) && s.lines > 0
		}
		if r.Fault != nil || !f.header.Fits(r) && !r.Blank() {
			return false
		}
		// A quote that closes nothing shows that the start was within a field.
		for _, cell := range r.Cells {
			if cell.Kind == tabular.Bare && cell.End > cell.Start && int(r.Data[cell.End-1]) == f.dialect.quote {
				return false
			}
		}
	}
}

// rows opens a piece at its first row.
func (f *file) rows(ctx context.Context, piece fileformat.Piece) (*scanner, io.Closer, error) {
	var lines int64
	if piece.Start == 0 {
		piece.Start, lines = f.start, f.lines
	}
	source, err := f.in.OpenPiece(ctx, piece)
	if err != nil {
		return nil, nil, err
	}
	s := newScanner(f.dialect, source, f.in.Size, piece.End != 0)
	s.lines = lines
	return s, source, nil
}

func (f *file) Scan(ctx context.Context, piece fileformat.Piece, limit int64, row *fileformat.Evidence) (bool, error) {
	rows, source, err := f.rows(ctx, piece)
	if err != nil {
		return false, err
	}
	defer source.Close()
	row.Delimiter = f.dialect.delimiter
	return f.header.Scan(ctx, rows, limit, row)
}

func (f *file) Read(ctx context.Context, piece fileformat.Piece, columns []fileformat.Column, out fileformat.Output) error {
	rows, source, err := f.rows(ctx, piece)
	if err != nil {
		return err
	}
	defer source.Close()
	return f.header.Read(ctx, rows, columns, out)
}
