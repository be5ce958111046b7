package schema

import "slices"

// Table is an object whose rows are extracted from sources.
type Table struct {
	Name string `yaml:"-"`

	// Datasets are read in parallel and matched by column name. Where two of
	// them bring one key in one load, the later in this list wins.
	Datasets []Dataset `yaml:"datasets"`

	// Key names the columns that identify a row. A table made of one database
	// table takes that table's primary key unless Key or Append is set.
	Key []string `yaml:"key"`

	// Append keeps every row that arrives, with no key. A table that has a
	// cursor and no key must say so.
	Append bool `yaml:"append"`

	// LatestBy names the column whose greatest value wins among rows of one
	// key, across loads too. By default the row that arrived later wins.
	LatestBy string `yaml:"latest_by"`

	// TrustKey skips the search for duplicates in full loads, for a source
	// that is known to hold none. An incremental load always deduplicates.
	TrustKey bool `yaml:"trust_key"`

	// Columns overrides what the source says about the columns it names.
	Columns []Column `yaml:"columns"`

	// FixedColumns stops the table when the source adds, drops or widens a
	// column. By default the table follows.
	FixedColumns bool `yaml:"fixed_columns"`

	// PartitionBy gives each combination of values its own folder.
	PartitionBy []Partition `yaml:"partition_by"`

	// OverwritePartitions makes an incremental load replace each partition
	// that it brings rows for. By default it merges by key, or appends.
	OverwritePartitions bool `yaml:"overwrite_partitions"`

	// DisableFullLoad protects rows that the source no longer holds: once the
	// table is loaded, a full load skips it unless it is reset by name.
	DisableFullLoad bool `yaml:"disable_full_load"`
}

// Incremental reports whether the table can be loaded by its changes alone.
func (t Table) Incremental() bool {
	return slices.ContainsFunc(t.Datasets, Dataset.IsIncremental)
}

// KeyFor returns the key in effect when the source's own is primary.
func (t Table) KeyFor(primary []string) []string {
	if len(t.Key) > 0 || t.Append || len(t.Datasets) > 1 {
		return t.Key
	}
	return primary
}
