package schema

import (
	"cmp"
	"maps"
	"slices"
)

// The formats that a topic may have beside [FormatJSON], which is plain records.
// By default its first message decides.
const (
	FormatDebezium FileFormat = "debezium"
	FormatMaxwell  FileFormat = "maxwell"
)

// The values of SystemColumns for a topic.
const (
	MessageKey       SystemValue = "message_key"
	MessageTime      SystemValue = "message_time"
	MessagePartition SystemValue = "message_partition"
	MessageOffset    SystemValue = "message_offset"
)

// topicProblems takes the place of the checks of the options for files.
func (d Dataset) topicProblems() []string {
	o := d.FileOptions
	f := findings(slices.Concat(
		fileChoice("format", o.Format, FormatJSON, FormatDebezium, FormatMaxwell),
		fileChoice("on_malformed", o.OnMalformed, FailMalformed, SetAsideMalformed, DropMalformed),
		o.conflicts(),
	))
	for _, name := range slices.Sorted(maps.Keys(o.SystemColumns)) {
		f = append(f, fileChoice("system_columns."+name, cmp.Or(o.SystemColumns[name], "nothing"), MessageKey, MessageTime, MessagePartition, MessageOffset)...)
	}
	f.when(d.Source == "", "source is missing")
	f.when(d.Query+d.Files+d.Endpoint != "", "set only one of query, files, endpoint and topic")
	f.when(d.Where+d.UpdateQuery+d.DeleteQuery != "" || len(d.CursorColumns())+len(d.PreSQL)+len(d.SessionSQL) > 0 || d.Reconciles(),
		"a topic takes no where, cursor, pre_sql, session_sql, update_query, delete_query or reconcile")
	return f
}
