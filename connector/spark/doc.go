// Package spark runs a lake's heavy work on Apache Spark, over Spark Connect.
// Spark reads and writes the lake's Parquet files itself, so no row passes
// through this process, and the cluster needs no jar of Lakelift's or Delta's.
//
// [New] returns an [Engine], which a plan takes as its Cluster. That runs the
// scripts of MVs and SQL tables, in Spark's dialect, and takes over the extraction
// and deduplication of tables where it can. Formulas, checks, filters and queries
// stay with the plan's embedded engine.
package spark
