package connectortest

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/schema"
)

// Run checks, in subtests, that the harness's source keeps the contract of
// [connector.Source] and [connector.Session]. Each also checks that no secret
// shows, and that no goroutine of a session outlives the source.
func Run(t *testing.T, h Harness) {
	for _, c := range checksFor(h.Traits()) {
		t.Run(c.name, func(t *testing.T) { c.run(newTrial(t, h)) })
	}
}

type check struct {
	name string
	run  func(*trial)
}

// checksFor returns the checks that apply to a source.
func checksFor(traits Traits) []check {
	checks := []check{
		{"EveryRowOnce", everyRowOnce},
		{"AwkwardText", awkwardText},
		{"Empty", empty},
		{"ChunkReadAgain", chunkReadAgain},
		{"ConcurrentSessions", concurrentSessions},
		{"SinkError", sinkError},
		{"Cancelled", cancelled},
		{"CancelledMidway", cancelledMidway},
		{"DryRun", dryRun},
	}
	if traits.Incremental {
		checks = append(checks, check{"Incremental", incremental}, check{"IncrementalFromEmpty", incrementalFromEmpty})
	}
	if traits.Missing != nil {
		checks = append(checks, check{"Missing", func(t *trial) { mustFail(t, t.traits.Missing) }})
	}
	if traits.Denied != nil {
		checks = append(checks, check{"Denied", func(t *trial) { mustFail(t, t.traits.Denied) }})
	}
	return checks
}

// manyRows is enough for more than one batch.
const manyRows = 10_000

func everyRowOnce(t *trial) {
	rows := numbered(1, manyRows)
	t.create(rows)
	result := t.read(t.request())
	t.expect(result, rows)
	if t.traits.Chunks && result.Chunks < 2 {
		t.Errorf("%d rows came in %d chunks, want several", len(rows), result.Chunks)
	}
}

func awkwardText(t *trial) {
	rows := awkward(!t.traits.EmptyIsNull)
	t.create(rows)
	t.expect(t.read(t.request()), rows)
}

func empty(t *trial) {
	t.create(nil)
	if result, ok := t.readEmpty(); ok {
		t.expect(result, nil)
	}
}

// chunkReadAgain does what the loader does after a transient error.
func chunkReadAgain(t *trial) {
	t.create(numbered(1, manyRows))
	t.withChunks(func(ctx context.Context, session connector.Session, chunks []connector.Chunk, newSink func() *sink) {
		for _, chunk := range slices.Backward(chunks) {
			first, again := newSink(), newSink()
			t.must(session.Read(ctx, chunk, first))
			t.must(session.Read(ctx, chunk, again))
			if diff := difference(sortedLines(again.rows[connector.Upsert]), sortedLines(first.rows[connector.Upsert])); diff != "" {
				t.Errorf("chunk %d, read again: %s", chunk.Index, diff)
			}
		}
	})
}

func concurrentSessions(t *trial) {
	rows := numbered(1, 100)
	t.create(rows)
	for _, result := range t.readAtOnce(3) {
		t.expect(result, rows)
	}
}

func incremental(t *trial) {
	old, added, later := numbered(1, 100), numbered(101, 150), numbered(151, 151)
	t.create(old)
	result := t.read(t.request())
	t.expect(result, old)

	result = t.read(result.Next())
	t.expectNew(result, old, nil)

	t.harness.Add(t.T, t.dataset, added)
	t.expectNew(t.read(result.Next()), old, added)
	// That load's state is not committed, so its rows must come again.
	result = t.read(result.Next())
	t.expectNew(result, old, added)

	t.harness.Add(t.T, t.dataset, later)
	t.expectNew(t.read(result.Next()), slices.Concat(old, added), later)
	t.expect(t.read(t.request()), slices.Concat(old, added, later))
}

func incrementalFromEmpty(t *trial) {
	t.create(nil)
	next := t.request() // after ErrNoData, nothing was committed
	if result, ok := t.readEmpty(); ok {
		next = result.Next()
	}
	rows := numbered(1, 3)
	t.harness.Add(t.T, t.dataset, rows)
	t.expect(t.read(next), rows)
}

// hookedSink calls a function before each Write, and returns its error.
type hookedSink struct {
	*sink
	before func() error
}

func (s hookedSink) Write(b connector.Batch) error {
	if err := s.before(); err != nil {
		return err
	}
	return s.sink.Write(b)
}

func sinkError(t *trial) {
	t.create(numbered(1, manyRows))
	t.withChunks(func(ctx context.Context, session connector.Session, chunks []connector.Chunk, newSink func() *sink) {
		full := errors.New("the lake's disk is full")
		for _, chunk := range chunks {
			refused := false
			err := session.Read(ctx, chunk, hookedSink{newSink(), func() error { refused = true; return full }})
			if !refused {
				t.must(err)
				continue
			}
			if !errors.Is(err, full) || connector.IsTransient(err) {
				t.Errorf("Read returned %v, want the sink's error, wrapped and not marked transient", err)
			}
			return
		}
		t.Error("no chunk wrote a row")
	})
}

func cancelled(t *trial) {
	t.create(numbered(1, 100))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := t.tryRead(ctx, t.request()); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled read returned %v, want context.Canceled", err)
	}
}

// cancelledMidway lets a source finish in spite of the context, but not report
// success for some of the rows.
func cancelledMidway(t *trial) {
	t.create(numbered(1, manyRows))
	t.withChunks(func(ctx context.Context, session connector.Session, chunks []connector.Chunk, newSink func() *sink) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		out := hookedSink{newSink(), func() error { cancel(); return nil }}
		for _, chunk := range chunks {
			if err := session.Read(ctx, chunk, out); err != nil {
				if !errors.Is(err, context.Canceled) {
					t.Errorf("a cancelled Read returned %v, want context.Canceled", err)
				}
				return
			}
		}
		if n := len(out.rows[connector.Upsert]); n != manyRows {
			t.Errorf("a cancelled Read reported success after %d rows of %d", n, manyRows)
		}
	})
	t.expect(t.read(t.request()), numbered(1, manyRows))
}

func dryRun(t *trial) {
	rows := numbered(1, 100)
	t.create(rows)
	req := t.request()
	req.DryRun = true
	dry, wet := t.read(req), t.read(t.request())
	if !slices.Equal(dry.Columns, wet.Columns) || !slices.Equal(dry.Types, wet.Types) {
		t.Errorf("a dry run described %q as %q, and a load %q as %q", dry.Columns, dry.Types, wet.Columns, wet.Types)
	}
	t.expect(wet, rows)
}

func mustFail(t *trial, open func(*testing.T) (connector.Source, schema.Dataset)) {
	t.source, t.dataset = open(t.T)
	if result, err := t.tryRead(t.Context(), t.request()); err == nil {
		t.Errorf("the read brought %d rows, want an error", len(result.Rows))
	}
}
