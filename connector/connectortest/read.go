package connectortest

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/schema"
)

// Result is what one read of a dataset brought.
type Result struct {
	Description connector.Description

	// Columns and Types are the names and the lake types of the described
	// columns, such as "amount" and "decimal(12,2)".
	Columns, Types []string

	// Chunks is how many the session had.
	Chunks int

	// Rows holds the rows of the Upsert batches in source order, each with a
	// value for every column. Values are spelt as NULL, 12.50, 2024-05-17 and
	// 2024-05-17 14:30:00.25, with Z after an instant. Binary is in hex, and
	// nested values are JSON. A column that a batch left out is "".
	Rows [][]string

	// Other holds the rows of the other batches, with only the columns that
	// the batch had. An Op whose batches were all empty has an entry too.
	Other map[connector.Op][][]string

	Counts     map[string]int64
	Notes      []string
	BadRecords []connector.BadRecord

	// State is all that the dataset remembers for its next load.
	State map[string]string

	request connector.Request
	stored  *arrow.Schema
}

// Lines returns Rows, each as its values with commas between them.
func (r Result) Lines() []string {
	lines := make([]string, len(r.Rows))
	for i, row := range r.Rows {
		lines[i] = strings.Join(row, ",")
	}
	return lines
}

// Next returns the request for the incremental load that follows this read.
func (r Result) Next() connector.Request {
	req := r.request
	req.Incremental, req.State, req.Stored = true, connector.NewState(r.State), r.stored
	req.Started, req.Resume = time.Time{}, ""
	return req
}

// Read reads a dataset as the loader does, and fails the test on an error. It
// fills in the request, so that only Dataset is needed, reads chunks at once,
// retries what is [connector.Transient], starts over on [connector.ErrRestart],
// and calls Finish and Acknowledge. Unlike the loader, it applies no type
// overrides and drops no row that is read again.
func Read(t testing.TB, source connector.Source, req connector.Request) Result {
	t.Helper()
	result, err := TryRead(t.Context(), t, source, req)
	if err != nil {
		t.Fatalf("read: %v", err)
	}
	return result
}

// TryRead is [Read] for a test that expects an error, or has its own context.
// With an error, the result holds only the notes.
func TryRead(ctx context.Context, t testing.TB, source connector.Source, req connector.Request) (Result, error) {
	t.Helper()
	return newLoad(t, req, literal.Format).run(ctx, source)
}

// formatter spells a value.
type formatter func(a arrow.Array, row int) string

// newLoad fills in what the loader promises of a request.
func newLoad(t testing.TB, req connector.Request, format formatter) *load {
	l := &load{given: req, format: format}
	req.Table.Name = cmp.Or(req.Table.Name, "rows")
	req.Object = cmp.Or(req.Object, "test."+req.Table.Name)
	req.Job = cmp.Or(req.Job, "test")
	req.Workers = cmp.Or(req.Workers, 4)
	req.State = cmp.Or(req.State, connector.NewState(nil))
	req.Logger = cmp.Or(req.Logger, slog.New(slog.DiscardHandler))
	req.Note = l.note
	if len(req.Table.Datasets) == 0 {
		req.Table.Datasets = []schema.Dataset{req.Dataset}
	}
	if req.Started.IsZero() {
		req.Started = time.Now()
	}
	if req.TempDir == "" {
		req.TempDir = t.TempDir()
	}
	req.State.Reset()
	l.req = req
	return l
}

// load is one read of a dataset.
type load struct {
	given, req connector.Request
	format     formatter

	mu    sync.Mutex
	notes []string
}

func (l *load) note(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Contains(l.notes, text) {
		return
	}
	l.notes = append(l.notes, text)
	if l.given.Note != nil {
		l.given.Note(text)
	}
}

// nextState returns the saved entries with the load's changes.
func (l *load) nextState() map[string]string {
	state := maps.Collect(l.req.State.All())
	maps.Copy(state, l.req.State.Changes())
	maps.DeleteFunc(state, func(_, value string) bool { return value == "" })
	return state
}
