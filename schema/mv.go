package schema

import (
	"context"
	"iter"

	"github.com/apache/arrow/go/v15/arrow"
)

// MV is a materialized view: an object computed from other objects.
type MV struct {
	Name string `yaml:"-"`

	// SQL computes all the rows. It names its inputs as schema.object, and
	// variables as :name.
	SQL string `yaml:"sql"`

	// IncrementalSQL computes the rows that are new or changed, which are then
	// merged by Key or appended. It may also read the MV itself, :last_load,
	// and for an input such as sales.orders what happened since the MV's last
	// load: sales.orders$changed holds the rows that were added or changed, as
	// they are now, and sales.orders$removed those that were changed or deleted,
	// as they were then. A full load of an input changes only the rows whose
	// values differ.
	IncrementalSQL string `yaml:"incremental_sql"`

	// Func computes all the rows in Go, in place of SQL.
	Func *Func `yaml:"-"`

	// Program computes all the rows on a cluster, in place of SQL.
	Program *Program `yaml:"program"`

	// The rest mean what they do in a [Table].

	Key                  []string          `yaml:"key"`
	Append               bool              `yaml:"append"`
	LatestBy             string            `yaml:"latest_by"`
	SoftDelete           string            `yaml:"soft_delete"`
	TrustKey             bool              `yaml:"trust_key"`
	Columns              []Column          `yaml:"columns"`
	PartitionBy          []Partition       `yaml:"partition_by"`
	OverwritePartitions  bool              `yaml:"overwrite_partitions"`
	DeletionVectors      bool              `yaml:"deletion_vectors"`
	DisableFullLoad      bool              `yaml:"disable_full_load"`
	Checks               Checks            `yaml:",inline"`
	History              bool              `yaml:"history"`
	Snapshots            Period            `yaml:"snapshots"`
	Formulas             []Formula         `yaml:"formulas"`
	Joins                []Join            `yaml:"joins"`
	LoadFilter           string            `yaml:"load_filter"`
	PerformanceOptimized Switch            `yaml:"performance_optimized"`
	SecurityFilter       SecurityFilter    `yaml:"security_filter"`
	Group                int               `yaml:"group"`
	OnFailure            OnFailure         `yaml:"on_failure"`
	Engine               string            `yaml:"engine"`
	Comment              string            `yaml:"comment"`
	Tags                 map[string]string `yaml:"tags"`
}

// Func is an MV's script, written in Go.
type Func struct {
	// Inputs names the objects that it reads, as schema.object.
	Inputs []string

	// Compute is given each input's rows under its name in Inputs, and returns
	// the MV's. The first batch sets the columns, so for no rows return an
	// empty one.
	Compute func(ctx context.Context, inputs map[string]Batches) Batches

	// Version stands for the code and all else that the rows depend on. While
	// neither it nor an input changes, the MV is up to date. With none, the MV
	// is computed by every job.
	Version string
}

// Batches yields rows. A batch is valid until the next one, and an error is the
// last thing yielded.
type Batches = iter.Seq2[arrow.Record, error]

// Table returns how the MV's rows are kept, as a table with no datasets.
func (mv MV) Table() Table {
	return Table{
		Name: mv.Name, Key: mv.Key, Append: mv.Append, LatestBy: mv.LatestBy, SoftDelete: mv.SoftDelete, TrustKey: mv.TrustKey,
		Columns: mv.Columns, PartitionBy: mv.PartitionBy, OverwritePartitions: mv.OverwritePartitions, DeletionVectors: mv.DeletionVectors,
		DisableFullLoad: mv.DisableFullLoad, Checks: mv.Checks, History: mv.History, Snapshots: mv.Snapshots,
		Formulas: mv.Formulas, Joins: mv.Joins, LoadFilter: mv.LoadFilter, PerformanceOptimized: mv.PerformanceOptimized,
		Group: mv.Group, SecurityFilter: mv.SecurityFilter, OnFailure: mv.OnFailure, Engine: mv.Engine, Comment: mv.Comment, Tags: mv.Tags,
	}
}

func (mv MV) problems() []string {
	f := findings(mv.Table().storageProblems())
	f.when(mv.SQL == "" && mv.Func == nil && mv.Program == nil, "sql is missing")
	f.when(mv.Program != nil && (mv.Func != nil || mv.SQL+mv.IncrementalSQL != ""), "set either program or sql")
	f = append(f, mv.Program.problems()...)
	f.when(mv.Func != nil && mv.SQL+mv.IncrementalSQL != "", "set either Func or SQL")
	f.when(mv.Func != nil && mv.Func.Compute == nil, "Func has no Compute")
	keyless := len(mv.Key) == 0
	f.when(keyless && mv.IncrementalSQL != "" && !mv.Append && !mv.OverwritePartitions,
		"incremental_sql needs a key to merge rows on; set key, or append: true to keep every row")
	return append(f, mv.Table().keylessProblems(keyless)...)
}
