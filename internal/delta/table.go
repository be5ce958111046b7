// Package delta is the Delta Lake transaction log as values and bytes. It opens
// no file of its own and knows nothing of the catalog.
//
// An [Entry] marshals to one version of the log, [Checkpoint] sums up the
// versions so far, and [Replay] reads both back, whoever wrote them.
package delta

import (
	"fmt"
	"time"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/parquetio"
)

// Names in the log are relative to the table's root, with slashes.
const (
	// LogDir is the folder of the log.
	LogDir = "_delta_log"
	// LastCheckpointName is the file that points readers to the newest checkpoint.
	LastCheckpointName = LogDir + "/_last_checkpoint"
)

// EntryName returns the name of the entry that makes a version.
func EntryName(version int64) string { return fmt.Sprintf("%s/%020d.json", LogDir, version) }

// CheckpointName returns the name of a version's checkpoint.
func CheckpointName(version int64) string {
	return fmt.Sprintf("%s/%020d.checkpoint.parquet", LogDir, version)
}

// A Table is what the log says about a table as a whole.
type Table struct {
	ID string
	// Schema has lake types. Of a field's metadata, "comment" is carried.
	Schema           *arrow.Schema
	PartitionColumns []string
	Description      string
	Configuration    map[string]string
	Created          time.Time
}

// UnknownRows is the row count of a file that another writer logged without one.
const UnknownRows = -1

// A File is a data file of a table.
type File struct {
	// Path is relative to the table's root, with slashes, and not escaped.
	Path string
	// Partition has the PartitionValue of each partition column.
	Partition   map[string]*string
	Bytes, Rows int64
	Modified    time.Time
	// Stats is empty, or has an entry for every column that the file holds: the
	// table's other columns are logged as all NULL.
	Stats parquetio.Stats
	Tags  map[string]string
	// Vector is nil if no row is dead. Rows and Stats count the dead ones too.
	Vector *Vector
}
