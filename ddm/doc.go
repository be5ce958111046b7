// Package ddm is Direct Data Mapping: it works out, once for each load, what
// queries would otherwise work out each time, and serves the lake from memory.
//
// After a load has committed, a [Builder] computes formula columns and load
// filters, and for each join a map from child row to parent row. It publishes
// them as one set, together with the table versions that they belong to. A
// [Manifest] describes the set.
//
// A [Store] follows those sets. Its [Snapshot] is one of them as one [Caller]
// may see it: a [Table] looks rows up by key, follows joins and scans,
// [Snapshot.Analyze] groups and aggregates across joins, and [Snapshot.Query]
// runs SQL. Security filters hold in all of them alike. Package pgwire offers
// a store to PostgreSQL clients.
package ddm
