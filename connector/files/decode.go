package files

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/schema"
)

const utf8BOM = "\ufeff"

// lookupEncoding returns the encoding of this name, or nil for UTF-8.
func lookupEncoding(name string) (encoding.Encoding, error) {
	named, err := htmlindex.Get(cmp.Or(name, "utf-8"))
	if err != nil {
		return nil, fmt.Errorf("unknown encoding %q; use a name such as windows-1252, iso-8859-2, shift_jis or utf-16le", name)
	}
	if named == unicode.UTF8 {
		named = nil
	}
	return named, nil
}

// input returns a file's content as its format wants it, and the format. The
// content must hold its head.
func (s *session) input(c *content) (fileformat.Input, format) {
	name, compression := cutCompression(c.file.Name)
	switch {
	case s.opts.Compression != "" || s.opts.Format == schema.FormatBinary:
		compression = s.opts.Compression
	case bytes.HasPrefix(c.head, []byte("\x1f\x8b")):
		compression = "gzip"
	case bytes.HasPrefix(c.head, []byte("\x28\xb5\x2f\xfd")):
		compression = "zstd"
	}
	compressed := compression == "gzip" || compression == "zstd"
	formatName := cmp.Or(s.opts.Format, formatByEnding(name))
	if formatName == "" && compressed {
		formatName = formatByContent(s.unpackStart(c.head, compression))
	} else if formatName == "" {
		formatName = formatByContent(c.head)
	}
	f := formatOf(formatName)
	in := fileformat.Input{Name: name, Size: -1, TempDir: s.req.TempDir}

	isUTF16 := bytes.HasPrefix(c.head, []byte("\xff\xfe")) || bytes.HasPrefix(c.head, []byte("\xfe\xff"))
	if compressed || f.text && (s.encoding != nil || isUTF16) {
		in.Open = func(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
			return s.decode(c.open(ctx, 0, -1), c.file.Size, compression, f.text, offset, length)
		}
		return in, f
	}
	var skip int64
	if f.text && bytes.HasPrefix(c.head, []byte(utf8BOM)) {
		skip = int64(len(utf8BOM))
	}
	in.Size, in.OpenAt = c.file.Size-skip, c.openAt
	in.Open = func(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
		return c.open(ctx, skip+offset, length), nil
	}
	return in, f
}

// unpackStart returns what can be had of the start of a compressed file.
func (s *session) unpackStart(head []byte, compression string) []byte {
	r, err := s.decode(io.NopCloser(bytes.NewReader(head)), int64(len(head)), compression, false, 0, sniffSize)
	if err != nil {
		return nil
	}
	defer r.Close()
	start, _ := io.ReadAll(r) // the format meets any damage again
	return start
}

// cutCompression takes the ending of a compression off a name.
func cutCompression(name string) (rest, compression string) {
	dot := strings.LastIndexByte(name, '.')
	switch strings.ToLower(name[dot+1:]) {
	case "gz", "gzip":
		compression = "gzip"
	case "zst", "zstd":
		compression = "zstd"
	}
	if dot < 0 || compression == "" {
		return name, ""
	}
	return name[:dot], compression
}

// decode reads a range of what the stored bytes decompress and transcode to.
func (s *session) decode(stored io.ReadCloser, size int64, compression string, text bool, offset, length int64) (io.ReadCloser, error) {
	d := &decoded{Reader: stored, stored: stored}
	var err error
	switch compression {
	case "gzip":
		d.Reader, err = gzip.NewReader(stored)
	case "zstd":
		const largestWindow = 128 << 20 // as in the zstd command
		d.zstd, err = zstd.NewReader(stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow))
		d.Reader = d.zstd
	}
	if err == nil {
		d.Reader = &expansion{d.Reader, fileformat.MostExpanded(size, s.opts.MaxExpansion), s.opts.MaxExpansion}
		if text {
			d.Reader = transform.NewReader(d.Reader, unicode.BOMOverride(s.decoder()))
		}
		_, err = io.Copy(io.Discard, io.LimitReader(d.Reader, offset))
	}
	if err != nil {
		_ = d.Close()
		return nil, err
	}
	if length >= 0 {
		d.Reader = io.LimitReader(d.Reader, length)
	}
	return d, nil
}

func (s *session) decoder() transform.Transformer {
	if s.encoding == nil {
		return transform.Nop
	}
	return transform.Chain(s.encoding.NewDecoder(), spoiler{})
}

// spoiler makes invalid text of the mark that a decoder leaves for bytes that
// it does not know, so that their record is refused and not loaded bent.
type spoiler struct{ transform.NopResetter }

func (spoiler) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = encoding.UTF8Validator.Transform(dst, src, atEOF) // stops between characters
	for text := dst[:written]; ; {
		i := bytes.Index(text, []byte("\ufffd"))
		if i < 0 {
			return written, read, err
		}
		text[i], text = 0xff, text[i+1:]
	}
}

type decoded struct {
	io.Reader
	stored io.Closer
	zstd   *zstd.Decoder
}

func (d *decoded) Close() error {
	if d.zstd != nil {
		d.zstd.Close()
	}
	return d.stored.Close()
}

// expansion refuses to read more than a file may decompress to.
type expansion struct {
	source io.Reader
	room   int64
	limit  int
}

func (e *expansion) Read(p []byte) (int, error) {
	n, err := e.source.Read(p)
	if e.room -= int64(n); e.room < 0 {
		return 0, fileformat.TooExpanded(e.limit)
	}
	if err == io.ErrUnexpectedEOF { //nolint:errorlint // only the decompressor's own
		err = fmt.Errorf("the compressed data is cut short: %w", err)
	}
	return n, err
}
