package connectortest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/fold"
	"github.com/lakelift/lakelift/schema"
)

// trial is one check of the suite, on one dataset.
type trial struct {
	*testing.T
	harness Harness
	traits  Traits
	watch   *watch

	source  connector.Source
	dataset schema.Dataset
}

func newTrial(t *testing.T, h Harness) *trial {
	traits := h.Traits()
	return &trial{T: t, harness: h, traits: traits, watch: newWatch(t, traits.Secrets)}
}

func (t *trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *trial) create(rows []Row) { t.source, t.dataset = t.harness.Create(t.T, rows) }

// request asks for a full load.
func (t *trial) request() connector.Request {
	return connector.Request{
		Table:   schema.Table{Key: []string{"id"}},
		Dataset: t.dataset,
		Note:    t.watch.inspect,
		Logger:  slog.New(slog.NewTextHandler(t.watch, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
}

func (t *trial) tryRead(ctx context.Context, req connector.Request) (result Result, err error) {
	l := newLoad(t, req, quoted)
	t.watch.do(ctx, func(ctx context.Context) { result, err = l.run(ctx, t.source) })
	t.watch.inspect(fmt.Sprint(err, result.State, result.Description.Resume))
	return result, err
}

func (t *trial) read(req connector.Request) Result {
	t.Helper()
	result, err := t.tryRead(t.Context(), req)
	t.must(err)
	return result
}

// readEmpty reads a dataset with no rows, and reports false if the source
// cannot describe one.
func (t *trial) readEmpty() (Result, bool) {
	t.Helper()
	result, err := t.tryRead(t.Context(), t.request())
	if errors.Is(err, connector.ErrNoData) {
		return result, false
	}
	t.must(err)
	return result, true
}

func (t *trial) readAtOnce(sessions int) []Result {
	t.Helper()
	results := make([]Result, sessions)
	var group errgroup.Group
	for i := range results {
		group.Go(func() (err error) {
			results[i], err = t.tryRead(t.Context(), t.request())
			return err
		})
	}
	t.must(group.Wait())
	return results
}

// withChunks opens a session for a check that calls Read itself.
func (t *trial) withChunks(check func(ctx context.Context, session connector.Session, chunks []connector.Chunk, newSink func() *sink)) {
	t.watch.do(t.Context(), func(ctx context.Context) {
		session, err := t.source.Open(ctx, newLoad(t, t.request(), quoted).req)
		t.must(err)
		defer func() { t.watch.inspect(fmt.Sprint(session.Close())) }()
		described, err := describe(ctx, session)
		t.must(err)
		chunks, err := listChunks(ctx, session)
		t.must(err)
		check(ctx, session, chunks, func() *sink { return newSink(described.Description.Schema, quoted) })
	})
}

// expect checks that a read brought exactly the given rows, in any order.
func (t *trial) expect(result Result, want []Row) {
	t.Helper()
	if diff := difference(t.linesOf(result), spelt(want)); diff != "" {
		t.Error(diff)
	}
}

// expectNew checks that an incremental read brought the added rows, and old
// ones only as its description allows.
func (t *trial) expectNew(result Result, old, added []Row) {
	t.Helper()
	got, want := t.linesOf(result), spelt(added)
	switch {
	case result.Description.Replaces:
		want = spelt(slices.Concat(old, added))
	case result.Description.Rereads:
		known := spelt(old)
		got = slices.DeleteFunc(got, func(line string) bool { return slices.Contains(known, line) })
	}
	if diff := difference(got, want); diff != "" {
		t.Errorf("incremental load: %s", diff)
	}
}

// linesOf returns the id and name of each row, sorted.
func (t *trial) linesOf(result Result) []string {
	t.Helper()
	if len(result.Rows) == 0 {
		return nil
	}
	position := func(name string) int {
		i := fold.Index(result.Columns, name)
		if i < 0 {
			t.Fatalf("the columns %q lack %q", result.Columns, name)
		}
		return i
	}
	id, name := position("id"), position("name")
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		rows[i] = []string{row[id], row[name]}
	}
	return sortedLines(rows)
}
