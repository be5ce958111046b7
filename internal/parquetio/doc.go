// Package parquetio moves Arrow records into and out of Parquet files.
//
// It works a page at a time on parquet-go's format and encoding packages, so no
// value is ever boxed. Both directions meet in the stripe, a run of one leaf
// column in Parquet's physical form:
//
//	record ─ shred ─► stripe ─ column ─► pages ─ cursor ─► stripe ─ assemble ─► record
//
// [Rewrite] joins a cursor to a column and needs no Arrow.
//
// # Limits
//
// A file is refused if its footer is over 256 MiB, its schema is nested more
// than 200 Parquet levels deep (a list or map takes two), a page holds more
// than 1 GiB or 64 Mi values, or the pages that one read must hold at the same
// time come to more than 4 GiB. Encrypted files and the LZO codec are not read.
package parquetio

const (
	maxFooterBytes = 256 << 20
	maxDepth       = 200
	maxPageBytes   = 1 << 30
	maxPageValues  = 64 << 20
	maxHeldBytes   = 4 << 30
)
