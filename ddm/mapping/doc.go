// Package mapping builds what package ddm serves. The loader drives it, so a host
// has no need to.
//
// After a load has committed, a [Builder] computes formula columns and load
// filters, and for each join a map from child row to parent row. It publishes
// them as one set, together with the table versions that they belong to.
//
// A [Manifest] describes the set: a [Definition] for what a plan declares about
// each object, and an [Entry] for the files that were built from that. An
// [Extended] table reads a version with its formula columns beside its own.
package mapping
