package parquetio

import (
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// HasLegacyTimes reports whether the file may hold dates or times that readers
// take in different ways.
func (f *File) HasLegacyTimes() bool {
	return f.calendar.dates || slices.ContainsFunc(f.footer.RowGroups, func(g format.RowGroup) bool {
		return slices.ContainsFunc(g.Columns, func(c format.ColumnChunk) bool { return c.MetaData.Type == format.Int96 })
	})
}
