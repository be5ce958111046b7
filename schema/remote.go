package schema

import "strings"

// RemoteTable is Parquet files or a Delta table outside the lake. Scripts read
// it where it is.
type RemoteTable struct {
	Name string `yaml:"-"`

	// Location is the path or URL of a Delta table or a folder of Parquet files,
	// or the path of one file.
	Location string `yaml:"location"`

	// Files is a glob below a folder of Parquet files. By default all are read.
	Files string `yaml:"files"`
}

func (r RemoteTable) problems() []string {
	var f findings
	f.when(r.Location == "", "location is missing")
	f.when(strings.HasPrefix(r.Files, "/"), "files is a glob below the location, so it cannot start with /")
	return f
}
