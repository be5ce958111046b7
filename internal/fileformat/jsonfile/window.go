package jsonfile

import (
	"context"
	"io"
)

const windowSize = 256 << 10

// window is the part of a stream that is in memory. Its text is always
// followed by padding.
type window struct {
	r        io.Reader
	buf      []byte
	pos, end int   // of the text that is not yet taken
	base     int64 // the stream's offset of buf[0]
	eof      bool  // nothing follows end
}

// newWindow returns a window on a stream of size bytes, or of -1 if unknown.
func newWindow(r io.Reader, size int64) window {
	if size < 0 || size >= windowSize {
		size = windowSize
	}
	return window{r: r, buf: make([]byte, size+1+padding)}
}

func (w *window) text() []byte   { return w.buf[w.pos:w.end] }
func (w *window) padded() []byte { return w.buf[w.pos : w.end+padding] }
func (w *window) offset() int64  { return w.base + int64(w.pos) }

// fill reads at least as much as the window holds, so that parsing a long
// record anew after each fill takes linear time. The window grows to little
// more than limit bytes.
func (w *window) fill(ctx context.Context, limit int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	held := w.text()
	if need := int(min(2*int64(len(held)), limit)) + 4*padding; need > len(w.buf) {
		w.buf = make([]byte, need)
	}
	w.base, w.pos, w.end = w.offset(), 0, copy(w.buf, held)
	for room := len(w.buf) - padding; w.end < room && !w.eof; {
		n, err := w.r.Read(w.buf[w.end:room])
		w.end += n
		// Not io.ReadFull, which cannot tell the end from a stream that was cut.
		if w.eof = err == io.EOF; err != nil && !w.eof {
			return err
		}
	}
	clear(w.buf[w.end : w.end+padding])
	return nil
}
