package schema

import "slices"

// cdcProblems refuses the settings that would keep a table from mirroring the
// one whose log it follows.
func (t Table) cdcProblems() []string {
	at := slices.IndexFunc(t.Datasets, func(d Dataset) bool { return d.CDC })
	if at < 0 {
		return nil
	}
	var f findings
	d := t.Datasets[at]
	f.when(len(t.Datasets) > 1, "cdc needs to be the table's only dataset; follow each in a table of its own, and unite them in an MV")
	f.when(d.Table == "", "cdc follows a database table; set table")
	f.when(d.Where != "", "cdc cannot apply where to the log; follow the whole table, and filter it in an MV or with load_filter")
	f.when(len(d.CursorColumns()) > 0 || d.UpdateQuery != "", "cdc takes the place of a cursor and an update_query; set only one")
	f.when(d.DeleteQuery != "" || d.Reconciles(), "with cdc the log brings the deletes; remove delete_query and reconcile")
	f.when(len(d.PreSQL)+len(d.SessionSQL) > 0, "with cdc all tables of a source share one read of its log; move pre_sql and session_sql to the source")
	f.when(t.Append, "cdc merges changes on the primary key, so it cannot append; set history: true to keep every state of a row")
	f.when(t.LatestBy != "", "with cdc the log says which row is the latest; remove latest_by")
	f.when(t.OverwritePartitions, "cdc brings single rows, not whole partitions; remove overwrite_partitions")
	return f
}
