// Package lakelift keeps a Parquet and Delta Lake data lake in step with
// databases, files and APIs, from inside a Go program.
//
// This package holds no code. A host describes what to load with
// [github.com/lakelift/lakelift/schema], opens a lake with
// [github.com/lakelift/lakelift/storage] and its sources with the packages
// under [github.com/lakelift/lakelift/connector], and hands all three to
// [github.com/lakelift/lakelift/loader.Run].
package lakelift
