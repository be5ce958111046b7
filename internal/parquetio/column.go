package parquetio

import (
	"bytes"
	"errors"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// dictionaryBytes is the size past which a chunk stops adding to its dictionary.
const dictionaryBytes = 1 << 20

// A column turns the stripes of one leaf into a column chunk for each row group.
type column struct {
	*leaf
	encoder *encoder
	pending stripe // the next page

	// The chunk so far.
	pages      bytes.Buffer
	meta       format.ColumnMetaData
	dictionary *dictionary // nil unless a page refers to it
	extremes   vector      // the least and the greatest value of each page
}

func newColumn(l *leaf, e *encoder) column {
	return column{leaf: l, encoder: e, pending: stripe{values: newVector(l.width)}, extremes: newVector(l.width)}
}

// memory is about what the chunk so far takes up.
func (c *column) memory() int {
	if c.dictionary != nil {
		return c.pages.Len() + c.dictionary.memory()
	}
	return c.pages.Len()
}

// size is about what the column would add to the file if it were flushed now.
func (c *column) size() int {
	if c.dictionary != nil {
		return c.pages.Len() + c.pending.values.size() + c.dictionary.entries.size()
	}
	return c.pages.Len() + c.pending.values.size()
}

// flushPage encodes the pending stripe as a page.
func (c *column) flushPage() error {
	page, e := &c.pending, c.encoder
	if len(page.def) == 0 {
		return nil
	}
	if len(page.def) > maxPageValues {
		return errPageTooLarge
	}
	if err := errors.Join(e.levels(page.rep, c.rep), e.levels(page.def, c.def)); err != nil {
		return err
	}
	encoding, err := c.encodeValues()
	if err != nil {
		return err
	}
	nulls := int64(len(page.def) - page.values.len())
	size, err := e.finish(&c.pages, &format.PageHeader{
		Type: format.DataPage,
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues:               int32(len(page.def)),
			Encoding:                encoding,
			DefinitionLevelEncoding: format.RLE,
			RepetitionLevelEncoding: format.RLE,
			Statistics:              format.Statistics{NullCount: nulls},
		}),
	})
	c.countPage(format.DataPage, encoding, size)
	c.countLevels(page.def)
	c.meta.Statistics.NullCount += nulls
	page.reset()
	return err
}

// encodeValues adds the pending values to the page. The first page of a chunk
// decides whether the chunk has a dictionary, and a full one is left as it is.
func (c *column) encodeValues() (format.Encoding, error) {
	e, values := c.encoder, &c.pending.values
	if c.dictionary != nil && c.dictionary.entries.size() < dictionaryBytes {
		e.indices = c.dictionary.intern(e.indices[:0], values)
		return format.RLEDictionary, e.indexed()
	}
	start := len(e.body)
	encoding, err := e.direct(c.physical, values)
	if err != nil {
		return 0, err
	}
	if c.meta.NumValues == 0 && c.tryDictionary(len(e.body)-start) {
		e.body = e.body[:start]
		return format.RLEDictionary, e.indexed()
	}
	c.appendExtremes(&c.extremes, values)
	return encoding, nil
}

// tryDictionary starts a dictionary if the pending values, which take direct
// bytes without one, suggest that it will pay over the chunk.
func (c *column) tryDictionary(direct int) bool {
	e, values := c.encoder, &c.pending.values
	n := values.len()
	if n < 2 || c.physical == format.Boolean {
		return false
	}
	d := e.takeDictionary(c.width)
	e.indices = d.intern(e.indices[:0], values)
	distinct := d.entries.len()

	// n draws from k equally likely values repeat about n²/2k times.
	expected := int64(n) * int64(n) / int64(max(1, 2*(n-distinct)))
	fits := distinct < n && expected <= groupRows/2 && expected*int64(d.entries.size()/distinct) <= dictionaryBytes
	cost := n*bits.Len(uint(distinct-1))/8 + d.entries.size()/4 // later pages share the entries
	if !fits || 4*cost > 3*direct {
		e.releaseDictionary(d)
		return false
	}
	c.dictionary = d
	return true
}

func (c *column) countPage(kind format.PageType, encoding format.Encoding, size int64) {
	m := &c.meta
	m.TotalUncompressedSize += size
	if last := len(m.EncodingStats) - 1; last >= 0 && m.EncodingStats[last].PageType == kind && m.EncodingStats[last].Encoding == encoding {
		m.EncodingStats[last].Count++
		return
	}
	m.EncodingStats = append(m.EncodingStats, format.PageEncodingStats{PageType: kind, Encoding: encoding, Count: 1})
	if !slices.Contains(m.Encoding, encoding) {
		m.Encoding = append(m.Encoding, encoding)
	}
}

// countLevels keeps, for a nested column, the histogram that alone tells a
// NULL row from a NULL inside one.
func (c *column) countLevels(def []byte) {
	c.meta.NumValues += int64(len(def))
	if len(c.path) == 1 {
		return
	}
	histogram := &c.meta.SizeStatistics.DefinitionLevelHistogram
	if *histogram == nil {
		*histogram = make([]int64, int(c.def)+1)
	}
	for _, level := range def {
		(*histogram)[level]++
	}
}

// flushChunk writes the chunk to out and starts the next.
func (c *column) flushChunk(out *output) (format.ColumnChunk, error) {
	if err := c.flushPage(); err != nil {
		return format.ColumnChunk{}, err
	}
	start := out.offset
	if c.dictionary != nil {
		c.meta.DictionaryPageOffset = start
		if err := c.flushDictionary(out); err != nil {
			return format.ColumnChunk{}, err
		}
	}
	c.meta.DataPageOffset = out.offset
	if _, err := out.Write(c.pages.Bytes()); err != nil {
		return format.ColumnChunk{}, err
	}
	meta := c.meta
	meta.Type, meta.PathInSchema, meta.Codec = c.physical, c.path, format.Snappy
	meta.Encoding = append(meta.Encoding, format.RLE)
	meta.TotalCompressedSize = out.offset - start
	c.setBounds(&meta.Statistics, &c.extremes)
	c.reset()
	return format.ColumnChunk{MetaData: meta}, nil
}

func (c *column) flushDictionary(out *output) error {
	entries := &c.dictionary.entries
	c.appendExtremes(&c.extremes, entries)
	c.encoder.plain(c.physical, entries)
	var page bytes.Buffer
	size, err := c.encoder.finish(&page, &format.PageHeader{
		Type:                 format.DictionaryPage,
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(entries.len()), Encoding: format.Plain}),
	})
	if err != nil {
		return err
	}
	c.countPage(format.DictionaryPage, format.Plain, size)
	_, err = page.WriteTo(out)
	return err
}

// reset empties the chunk, and lets go of buffers that an unusual one stretched.
func (c *column) reset() {
	if c.dictionary != nil {
		c.encoder.releaseDictionary(c.dictionary)
	}
	if c.pages.Cap() > 3*c.pages.Len() {
		c.pages = bytes.Buffer{}
	}
	if cap(c.pending.values.data) > 4*maxPageTarget {
		c.pending.values = newVector(c.width)
	}
	c.pages.Reset()
	c.extremes.reset()
	c.meta, c.dictionary = format.ColumnMetaData{}, nil
}
