package connector

import "context"

// Subscription is one lake's standing with one source's log of changes, which
// all of the lake's datasets with CDC on that source share.
type Subscription struct {
	// Name is the same in every job, and differs between lakes and between
	// sources. It has at most 32 lower-case letters, digits and underscores.
	Name string

	// TempDir is a folder for scratch files, removed when the job ends.
	TempDir string

	// Variables are the plan's.
	Variables map[string]string

	// Pending returns the incremental reads that the job expects to ask for, so
	// that one pass over the log can serve them all. They have only Object, Table,
	// Dataset, Incremental, State, Variables and Note. Another job may load a table
	// meanwhile, so it is the request given to Open that counts.
	Pending func(ctx context.Context) ([]Request, error)

	// Committed returns the state of every dataset in the lake that follows the
	// log, whether or not the job or its plan has it.
	Committed func(ctx context.Context) ([]*State, error)
}

// Releaser is a [Source] whose server keeps a log for as long as a lake needs it.
type Releaser interface {
	// Release lets the server free what no committed dataset needs. It is called
	// when a job with CDC has ended, however it went, and when a table is dropped.
	Release(ctx context.Context, sub *Subscription) error
}
