package parquetio

import (
	"fmt"
	"io"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/parquet-go/parquet-go/format"
)

// Rewrite writes f to w without the rows at the positions in drop. A row group
// that loses no row is copied as bytes. The others are encoded afresh, so
// nothing of a dropped row stays behind in a dictionary or a bound.
func Rewrite(w io.Writer, f *File, drop *roaring.Bitmap) (_ Summary, err error) {
	defer recoverDamage(&err)
	if drop == nil {
		drop = roaring.New()
	}
	if !drop.IsEmpty() && int64(drop.Maximum()) >= f.Rows() {
		return Summary{}, fmt.Errorf("cannot drop row %d of a file with %d rows", drop.Maximum(), f.Rows())
	}
	out, err := newOutput(w, f.footer.Schema, len(f.layout.leaves))
	if err != nil {
		return Summary{}, err
	}
	out.footer.KeyValueMetadata = f.footer.KeyValueMetadata // it says which calendar the values are in
	r := rewriter{file: f, out: out, encoder: newEncoder(1)}
	positions, first := drop.Iterator(), int64(0)
	for i := range f.footer.RowGroups {
		end := first + f.footer.RowGroups[i].NumRows
		r.dropped = r.dropped[:0]
		for positions.HasNext() && int64(positions.PeekNext()) < end {
			r.dropped = append(r.dropped, int64(positions.Next())-first)
		}
		if err := r.group(i); err != nil {
			return Summary{}, err
		}
		first = end
	}
	if err := out.finish(); err != nil {
		return Summary{}, err
	}
	return (&File{size: out.offset, footer: &out.footer, layout: f.layout, calendar: f.calendar}).Summary(), nil
}

type rewriter struct {
	file    *File
	out     *output
	dropped []int64 // rows of the current group, ascending

	// One chunk is in hand at a time, so all share these and their buffers.
	buffer  []byte
	decoder decoder
	src     cursor
	discard stripe
	encoder *encoder
	dst     column
}

func (r *rewriter) group(index int) error {
	g := &r.file.footer.RowGroups[index]
	kept := g.NumRows - int64(len(r.dropped))
	if kept == 0 {
		return nil
	}
	chunks := make([]format.ColumnChunk, len(g.Columns))
	for i, l := range r.file.layout.leaves {
		var err error
		// A footer of ours cannot leave a NULL count out, so a chunk without one is counted on its way through.
		if meta := &g.Columns[i].MetaData; len(r.dropped) == 0 && meta.Statistics.NullCount >= 0 {
			chunks[i], err = r.copyChunk(*meta)
		} else {
			chunks[i], err = r.filterChunk(index, l)
		}
		if err != nil {
			return fmt.Errorf("column %q: %w", l, err)
		}
	}
	r.out.addGroup(kept, chunks)
	return nil
}

func (r *rewriter) copyChunk(meta format.ColumnMetaData) (format.ColumnChunk, error) {
	start := chunkStart(&meta)
	shift := r.out.offset - start
	for offset, end := start, start+meta.TotalCompressedSize; offset < end; offset += int64(len(r.buffer)) {
		r.buffer = r.buffer[:0]
		if err := readAt(r.file.r, extend(&r.buffer, int(min(end-offset, readAheadBytes))), offset); err != nil {
			return format.ColumnChunk{}, err
		}
		if _, err := r.out.Write(r.buffer); err != nil {
			return format.ColumnChunk{}, err
		}
	}
	if meta.DictionaryPageOffset == start {
		meta.DictionaryPageOffset += shift
	} else {
		meta.DictionaryPageOffset = 0
	}
	meta.DataPageOffset += shift
	meta.IndexPageOffset, meta.BloomFilterOffset, meta.BloomFilterLength = 0, 0, 0
	return format.ColumnChunk{MetaData: meta}, nil
}

func (r *rewriter) filterChunk(group int, l *leaf) (format.ColumnChunk, error) {
	r.decoder.held = 0
	src, dst := &r.src, &r.dst
	src.start(r.file, group, l, &r.decoder)
	dst.start(l, r.encoder)
	switch indexed, direct := countPages(&r.file.footer.RowGroups[group].Columns[l.index].MetaData); {
	case indexed > 0 && direct == 0:
		src.keepIndices = true
		dst.takeIndices(&src.dictionary)
	case indexed == 0 && direct > 0:
		dst.indexed, dst.settled = false, 1
	}
	rows, dropped := r.file.footer.RowGroups[group].NumRows, r.dropped
	for row := int64(0); row < rows; {
		batch, err := src.batch()
		if err != nil {
			return format.ColumnChunk{}, err
		}
		n, skip := run(dropped, row, min(int64(batch), stepRows, rows-row))
		if skip {
			r.discard.resetTo(dst.pending.values.width)
			dropped, err = dropped[n:], src.read(&r.discard, n)
		} else if err = src.read(&dst.pending, n); err == nil {
			err = dst.flushFullPage()
		}
		if err != nil {
			return format.ColumnChunk{}, err
		}
		row += int64(n)
	}
	if err := src.finish(); err != nil {
		return format.ColumnChunk{}, err
	}
	return dst.flushChunk(r.out)
}

// countPages returns how many of a chunk's pages use its dictionary, and how many
// do not. Both are zero where the footer does not say.
func countPages(meta *format.ColumnMetaData) (indexed, direct int) {
	for _, pages := range meta.EncodingStats {
		switch {
		case pages.PageType == format.DictionaryPage:
		case isIndexed(pages.Encoding):
			indexed += int(pages.Count)
		default:
			direct += int(pages.Count)
		}
	}
	return indexed, direct
}

// run returns how many rows from row on, up to limit, are all kept or all dropped.
func run(dropped []int64, row, limit int64) (n int, skip bool) {
	if len(dropped) == 0 {
		return int(limit), false
	}
	if dropped[0] > row {
		return int(min(dropped[0]-row, limit)), false
	}
	for n < min(len(dropped), int(limit)) && dropped[n] == row+int64(n) {
		n++
	}
	return n, true
}
