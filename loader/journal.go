package loader

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lakelift/lakelift/ddm/mapping"
	"github.com/lakelift/lakelift/storage"
)

// journal holds the latest account of each of a job's objects, and passes it on
// to the catalog and to telemetry. It calls no connector and no code of the host's
// while locked, so it stays readable when the job hangs.
type journal struct {
	ticket    *storage.Ticket
	telemetry *telemetry
	positions map[string]int // by object

	// builder is the job's, whose pins an abort lets go of.
	builder atomic.Pointer[mapping.Builder]

	mu     sync.Mutex
	runs   []ObjectRun
	closed bool
}

func newJournal(loads []*load) *journal {
	n := &journal{positions: map[string]int{}}
	for i, l := range loads {
		n.positions[l.object.name], n.runs = i, append(n.runs, l.track.run.clone())
	}
	return n
}

func (n *journal) objects() (objects []storage.JobObject) {
	for _, run := range n.runs {
		objects = append(objects, run.stored())
	}
	return objects
}

func (r ObjectRun) stored() storage.JobObject {
	detail, _ := json.Marshal(r) // it holds only text, whole numbers and times
	o := storage.JobObject{
		Object: r.Object, Rows: r.Read, Detail: detail, Settled: r.settled,
		Done: r.Status != "", Failed: r.Err != nil && r.Status != Interrupted, Changed: r.Status == Loaded || r.SetAside > 0,
	}
	if r.Status == Loaded {
		o.Bytes = r.Bytes
	}
	return o
}

// enter takes an object's new account, unless the journal is closed.
func (n *journal) enter(run ObjectRun) {
	n.mu.Lock()
	if n.closed {
		n.mu.Unlock()
		return
	}
	at := n.positions[run.Object]
	n.runs[at] = run
	n.ticket.Record(at, run.stored())
	n.mu.Unlock()
	n.telemetry.observe(run)
}

// close shuts out the job's own goroutines, and returns the last accounts.
func (n *journal) close() []ObjectRun {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	runs := slices.Clone(n.runs)
	for i := range runs {
		runs[i] = runs[i].clone()
	}
	return runs
}

// beforeCommit puts changes of columns on record, so that they are notified even
// if the process dies right after the commit. A nil journal does nothing.
func (n *journal) beforeCommit(ctx context.Context, loads []*load) {
	if n != nil && slices.ContainsFunc(loads, func(l *load) bool { return len(l.track.report.ColumnChanges) > 0 }) {
		_ = n.ticket.Flush(ctx) // the ticket tries again, and the commit meets the same fault
	}
}
