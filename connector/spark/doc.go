// Package spark runs a lake's heavy work on Apache Spark, over Spark Connect.
// Spark reads and writes the lake's Parquet files itself, so no row passes
// through this process, and the cluster needs no jar of Lakelift's or Delta's.
package spark
