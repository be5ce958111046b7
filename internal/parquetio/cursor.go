package parquetio

import (
	"bytes"
	"fmt"

	"github.com/parquet-go/parquet-go/format"
)

const (
	batchRows  = 8192
	batchBytes = 8 << 20 // for one column
)

// A decoder is what the cursors of one read share.
type decoder struct {
	decompressor
	held int64 // bytes, in the pages that they have open
}

// hold replaces the share *old of the memory that a read may hold.
func (d *decoder) hold(old *int64, size int64) error {
	d.held, *old = d.held-*old+size, size
	if d.held > maxHeldBytes {
		return errHeldTooLarge
	}
	return nil
}

// A cursor reads a column chunk into stripes, some rows at a time.
type cursor struct {
	*leaf
	decoder *decoder
	chunk   chunkReader
	codec   format.CompressionCodec
	left    int64 // slots in the pages not yet opened
	rowSize int64 // a high estimate of the bytes in a row

	dictionary     vector
	longest        int // of its entries
	dictionaryHeld int64

	// keepIndices makes it yield indices into the dictionary, in place of values.
	keepIndices bool

	page        stripe
	indices     []int32 // in place of page.values, if indexed
	indexed     bool
	slot, value int // the next of each in the page
	pageHeld    int64
}

// start moves a new or a used cursor to the beginning of a chunk.
func (c *cursor) start(f *File, group int, l *leaf, d *decoder) {
	g := &f.footer.RowGroups[group]
	m, rows := &g.Columns[l.index].MetaData, max(1, g.NumRows)
	*c = cursor{
		leaf: l, decoder: d, codec: m.Codec, left: m.NumValues,
		chunk:      chunkReader{r: f.r, offset: chunkStart(m), left: m.TotalCompressedSize, buffer: c.chunk.buffer},
		rowSize:    m.TotalUncompressedSize/rows + m.NumValues/rows*int64(max(l.width, 4)),
		dictionary: c.dictionary, page: c.page, indices: c.indices,
	}
	c.dictionary.resetTo(l.width)
	c.page.resetTo(l.width)
}

// batch returns how many rows to read at once so that long values, which an
// encoding may hold in very few bytes, do not fill the memory.
func (c *cursor) batch() (int, error) {
	if _, err := c.more(); err != nil {
		return 0, err
	}
	size := max(c.rowSize, int64(c.longest), int64(c.page.size()/max(1, len(c.page.def))), 1)
	return int(min(max(batchBytes/size, 1), batchRows)), nil
}

// read appends the next rows to dst.
func (c *cursor) read(dst *stripe, rows int) error {
	for rows > 0 || c.rep > 0 { // a list may go on in the next page
		more, err := c.more()
		if err != nil {
			return err
		}
		if !more {
			break
		}
		end := c.slot
		if c.rep == 0 {
			end = min(c.slot+rows, len(c.page.def))
			rows -= end - c.slot
		}
		for rep := c.page.rep; end < len(rep) && (rows > 0 || rep[end] > 0); end++ {
			if rep[end] == 0 {
				rows--
			}
		}
		if err := c.take(dst, end); err != nil || end < len(c.page.def) {
			return err
		}
	}
	if rows > 0 {
		return damaged("the column has fewer rows than its row group")
	}
	return nil
}

// finish checks that the chunk has been read to its end.
func (c *cursor) finish() error {
	if c.left > 0 || c.slot < len(c.page.def) {
		return damaged("the column has more rows than its row group")
	}
	return nil
}

// take moves the page's slots up to end into dst.
func (c *cursor) take(dst *stripe, end int) error {
	def := c.page.def[c.slot:end]
	from, to := c.value, c.value+bytes.Count(def, []byte{c.def})
	if len(dst.def)+len(def) > maxPageValues || !c.fits(&dst.values, from, to) {
		return errPageTooLarge
	}
	copy(extend(&dst.def, len(def)), def)
	if c.rep > 0 {
		dst.rep = append(dst.rep, c.page.rep[c.slot:end]...)
	}
	switch {
	case from == to:
	case c.keepIndices && c.indexed:
		dst.values.append(bytesOf(c.indices[from:to]))
	case c.keepIndices:
		return damaged("a page is not encoded as the footer says")
	case c.indexed:
		dst.values.appendIndexed(&c.dictionary, c.indices[from:to])
	default:
		dst.values.appendRange(&c.page.values, from, to)
	}
	c.slot, c.value = end, to
	return nil
}

// fits reports whether the page's values [from, to) leave dst within the limit.
func (c *cursor) fits(dst *vector, from, to int) bool {
	room := int64(maxPageBytes - len(dst.data))
	switch {
	case c.width > 0:
		return int64(to-from)*int64(c.width) <= room
	case !c.indexed:
		return int64(c.page.values.offsets[to]-c.page.values.offsets[from]) <= room
	case int64(to-from)*int64(c.longest) > room:
		for _, i := range c.indices[from:to] {
			room -= int64(len(c.dictionary.at(int(i))))
		}
	}
	return room >= 0
}

// more opens pages until one has an unread slot, and reports whether one has.
func (c *cursor) more() (bool, error) {
	for c.slot == len(c.page.def) {
		if c.left == 0 {
			return false, nil
		}
		header, body, err := c.chunk.next()
		switch {
		case err != nil:
		case header.Type == format.DictionaryPage && c.dictionary.len() > 0:
			err = damaged("a column has two dictionaries")
		case header.Type == format.DictionaryPage:
			err = c.openDictionary(header, body)
		case header.Type == format.DataPage:
			err = c.openV1(header, body)
		case header.Type == format.DataPageV2:
			err = c.openV2(header, body)
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// admit checks a page of n values against the limits before anything is decoded.
func (c *cursor) admit(held *int64, header *format.PageHeader, n int32) error {
	if n < 0 {
		return errShortPage
	}
	if n > maxPageValues {
		return errPageTooLarge
	}
	return c.decoder.hold(held, int64(header.UncompressedPageSize)+10*int64(n))
}

func (c *cursor) openDictionary(header *format.PageHeader, body []byte) (err error) {
	n := header.DictionaryPageHeader.V.NumValues
	if err := c.admit(&c.dictionaryHeld, header, n); err != nil {
		return err
	}
	if body, err = c.decoder.expand(c.codec, body, int(header.UncompressedPageSize)); err != nil {
		return err
	}
	if err := decodeValues(&c.dictionary, c.physical, format.Plain, body, int(n)); err != nil {
		return err
	}
	for i := range int(n) {
		c.longest = max(c.longest, len(c.dictionary.at(i)))
	}
	return nil
}

// openV1 opens a page whose levels are compressed with its values.
func (c *cursor) openV1(header *format.PageHeader, body []byte) (err error) {
	h := &header.DataPageHeader.V
	if err := c.admit(&c.pageHeld, header, h.NumValues); err != nil {
		return err
	}
	if c.rep > 0 && h.RepetitionLevelEncoding != format.RLE || c.def > 0 && h.DefinitionLevelEncoding != format.RLE {
		return fmt.Errorf("levels in the %v encoding are not supported", format.BitPacked)
	}
	body, err = c.decoder.expand(c.codec, body, int(header.UncompressedPageSize))
	var rep, def []byte
	if err == nil && c.rep > 0 {
		rep, body, err = cutPrefixed(body)
	}
	if err == nil && c.def > 0 {
		def, body, err = cutPrefixed(body)
	}
	if err != nil {
		return err
	}
	return c.open(int(h.NumValues), rep, def, h.Encoding, body)
}

// openV2 opens a page whose levels come first, uncompressed.
func (c *cursor) openV2(header *format.PageHeader, body []byte) (err error) {
	h := &header.DataPageHeaderV2.V
	if err := c.admit(&c.pageHeld, header, h.NumValues); err != nil {
		return err
	}
	repEnd := int64(h.RepetitionLevelsByteLength)
	defEnd := repEnd + int64(h.DefinitionLevelsByteLength)
	if repEnd < 0 || defEnd < repEnd || defEnd > min(int64(len(body)), int64(header.UncompressedPageSize)) {
		return errShortPage
	}
	values := body[defEnd:]
	if h.IsCompressed.V || !h.IsCompressed.Valid {
		if values, err = c.decoder.expand(c.codec, values, int(header.UncompressedPageSize)-int(defEnd)); err != nil {
			return err
		}
	}
	return c.open(int(h.NumValues), body[:repEnd], body[repEnd:defEnd], h.Encoding, values)
}

func (c *cursor) open(slots int, rep, def []byte, encoding format.Encoding, values []byte) (err error) {
	if c.left -= int64(slots); c.left < 0 {
		return damaged("the pages hold more values than their column")
	}
	c.slot, c.value = 0, 0
	if c.rep > 0 {
		if c.page.rep, err = decodeLevels(c.page.rep, rep, c.rep, slots); err != nil {
			return err
		}
	}
	if c.page.def, err = decodeLevels(c.page.def, def, c.def, slots); err != nil {
		return err
	}
	n := bytes.Count(c.page.def, []byte{c.def})
	if c.indexed = isIndexed(encoding); c.indexed {
		c.indices, err = decodeIndices(c.indices, values, c.dictionary.len(), n)
		return err
	}
	if err := decodeValues(&c.page.values, c.physical, encoding, values, n); err != nil {
		return err
	}
	return c.decoder.hold(&c.pageHeld, int64(c.page.size()))
}

// isIndexed reports whether a data page holds indices into its chunk's dictionary.
func isIndexed(encoding format.Encoding) bool {
	return encoding == format.RLEDictionary || encoding == format.PlainDictionary //nolint:staticcheck // older files have it
}
