package storage

import "errors"

var (
	// ErrNotFound says that the lake has no such object or version.
	ErrNotFound = errors.New("not in the lake")

	// ErrForeign says that the lake and the catalog do not belong together,
	// or that one of them has a format that this release does not know.
	ErrForeign = errors.New("lake and catalog cannot be used")

	// ErrLeaseLost says that another job took over a lease that had expired.
	// Nothing that was drafted under it can be committed.
	ErrLeaseLost = errors.New("the lease expired and another job took it; run the load again")

	// ErrDiverged says that another program wrote to a table's Delta log. A
	// draft with [DraftSpec.Overrule] mends that.
	ErrDiverged = errors.New("another program wrote to the table's Delta log")

	// ErrUnpublished says that a commit holds, but is not in the Delta log yet.
	// The next lease on the object publishes it.
	ErrUnpublished = errors.New("committed, but Delta readers will not see it until the next load")
)
