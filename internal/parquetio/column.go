package parquetio

import (
	"bytes"
	"errors"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// A column turns the stripes of one leaf into a column chunk for each row group.
type column struct {
	*leaf
	encoder *encoder
	pending stripe // the next page

	// A trial settles whether the next few chunks get a dictionary. They take
	// turns with spare, whose tables have already grown to the size they need.
	indexed bool
	settled int
	spare   *dictionary

	// The chunk so far.
	pages      bytes.Buffer
	meta       format.ColumnMetaData
	dictionary *dictionary // nil unless a page refers to it
	extremes   vector      // the least and the greatest value of each page
}

// start readies a new column, or one that has flushed its chunk, for a leaf.
func (c *column) start(l *leaf, e *encoder) {
	c.leaf, c.encoder, c.settled = l, e, 0
	c.pending.resetTo(l.width)
	c.extremes.resetTo(l.width)
}

// takeIndices makes a chunk that has just started take indices into source, in
// place of values.
func (c *column) takeIndices(source *vector) {
	c.pending.resetTo(4)
	c.openDictionary()
	c.dictionary.source = source
}

func (c *column) openDictionary() {
	if c.spare == nil {
		c.spare = newDictionary(c.width)
	}
	c.dictionary = c.spare
	c.dictionary.reset(c.width)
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

func (c *column) flushFullPage() error {
	if c.pending.size() < c.encoder.pageTarget {
		return nil
	}
	return c.flushPage()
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
// decides whether the chunk has a dictionary; after a full one, pages go without.
func (c *column) encodeValues() (format.Encoding, error) {
	e, values := c.encoder, &c.pending.values
	if c.meta.NumValues == 0 && c.dictionary == nil {
		c.chooseDictionary()
	}
	if d := c.dictionary; d != nil && d.intern(&e.indices, values) {
		d.closed = d.source == nil && d.entries.size() >= e.dictionaryLimit
		return format.RLEDictionary, e.indexed(d.entries.len())
	}
	c.appendExtremes(&c.extremes, values)
	return e.direct(c.physical, values)
}

func (c *column) chooseDictionary() {
	const chunksPerTrial = 4
	if c.settled == 0 {
		c.indexed, c.settled = c.wantsDictionary(), chunksPerTrial
	}
	if c.settled--; c.indexed {
		c.openDictionary()
	} else {
		c.spare = nil
	}
}

// wantsDictionary reports whether the pending values suggest that a dictionary
// will pay over the whole chunk.
func (c *column) wantsDictionary() bool {
	e, values := c.encoder, &c.pending.values
	n := values.len()
	if e.trial.reset(c.width); c.physical == format.Boolean || !e.trial.intern(&e.indices, values) {
		return false
	}
	distinct, size := e.trial.entries.len(), e.trial.entries.size()
	if distinct == n {
		return false
	}
	// n draws from k equally likely values repeat about n²/2k times, while
	// repeats are few. Once they are many, nearly all values have been seen.
	expected := max(int64(distinct), int64(n)*int64(distinct)/int64(2*(n-distinct)))
	if expected > groupRows/2 || expected*int64(size/distinct) > int64(e.dictionaryLimit) {
		return false
	}
	indexed := n*bits.Len(uint(distinct-1))/8 + size/4 // later pages share the entries
	return 4*indexed <= 3*e.directSize(c.physical, values)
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
	if c.pages.Cap() > 3*c.pages.Len() {
		c.pages = bytes.Buffer{}
	}
	if cap(c.pending.values.data) > 8*max(c.encoder.pageTarget, 16<<10) {
		c.pending.values = newVector(c.width)
	}
	if c.dictionary != nil && c.dictionary.closed {
		c.settled, c.spare = 0, nil
	}
	c.pages.Reset()
	c.extremes.reset()
	c.meta, c.dictionary = format.ColumnMetaData{}, nil
}
