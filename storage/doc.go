// Package storage is the lake: its folders, Parquet files, Delta logs and
// catalog.
//
// # Opening
//
// [Open] opens a lake in a local folder, with a SQLite catalog inside it. A lake
// that machines share takes [WithStore] and [WithCatalog], from the packages
// objectstore, mysqlcatalog and pgcatalog. [WithRebuild] makes a lost catalog again.
//
// # Reading
//
// A [Snapshot] is one version of an object, which cleanup leaves alone until it is
// closed:
//
//	lake, err := storage.Open(ctx, "./lake")
//	orders, err := lake.Snapshot(ctx, "sales.orders")
//	defer orders.Close()
//	for order, err := range storage.Rows[Order](ctx, orders) { … }
//
// [Snapshot.Batches] yields Arrow batches in place of structs. [Lake.Objects] lists
// the objects, [Lake.History] the kept versions of one, and [Lake.SnapshotAt] opens
// any of those. [Snapshot.ChangesSince] tells two versions apart. [Lake.Jobs] lists
// the jobs, and [Lake.StopJob] stops one in any process.
//
// # Writing
//
// The rest of the package is for the loader, and a host has no need of it. A job
// holds a [Ticket], takes a [Lease] on some objects, builds a [Draft] of each one's
// next version, and commits them in one catalog transaction, from which the Delta
// log entries are then derived. A reader sees the old version or the new one,
// whenever the writer dies. A [DDMSet] holds formula files and join maps, and an
// [Outbox] the notifications that are still to be sent.
package storage
