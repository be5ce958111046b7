package proof

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/batch"
)

// event is a row that was written or, with only its id, deleted.
type event struct {
	row     row
	deleted bool
}

// feed is a source that has a log of events for each dataset, as a change stream
// has. A load reads on from its saved position, and acknowledges the new one.
type feed struct {
	columns []arrow.Field
	logs    map[string][]event

	// chunk is how many events a chunk holds.
	chunk int

	calls *calls
}

// calls records what loads asked of feeds.
type calls struct {
	mu sync.Mutex

	// jobs opened a session, in this order.
	jobs         []string
	acknowledged bool
}

func (c *calls) anyAcknowledged() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.acknowledged
}

func (f feed) Open(_ context.Context, req connector.Request) (connector.Session, error) {
	f.calls.mu.Lock()
	defer f.calls.mu.Unlock()
	if !slices.Contains(f.calls.jobs, req.Job) {
		f.calls.jobs = append(f.calls.jobs, req.Job)
	}
	from, _ := strconv.Atoi(req.State.Get("position")) // zero at first
	log := f.logs[req.Dataset.Table]
	from = min(from, len(log))
	return &feedSession{feed: f, req: req, chunks: slices.Collect(slices.Chunk(log[from:], f.chunk)), end: len(log)}, nil
}

type feedSession struct {
	feed
	req    connector.Request
	chunks [][]event
	end    int
}

func (s *feedSession) Describe(context.Context) (connector.Description, error) {
	return connector.Description{Schema: arrow.NewSchema(s.columns, nil)}, nil
}

func (s *feedSession) Chunks(context.Context) (chunks []connector.Chunk, _ error) {
	for i := range s.chunks {
		// Odd sizes of chunk share files, and even ones do not.
		chunks = append(chunks, connector.Chunk{Index: i, Bytes: int64(s.chunk % 2)})
	}
	return chunks, nil
}

func (s *feedSession) Read(_ context.Context, chunk connector.Chunk, out connector.Sink) error {
	for events := s.chunks[chunk.Index]; len(events) > 0; {
		n := slices.IndexFunc(events, func(e event) bool { return e.deleted != events[0].deleted })
		if n < 0 {
			n = len(events)
		}
		if err := s.write(events[:n], out); err != nil {
			return err
		}
		events = events[n:]
	}
	return nil
}

func (s *feedSession) write(events []event, out connector.Sink) error {
	columns, op := s.columns, connector.Upsert
	if events[0].deleted {
		columns, op = columns[:1], connector.Delete
	}
	b := batch.NewBuilder(arrow.NewSchema(columns, nil))
	for _, e := range events {
		for i, column := range columns {
			if text, ok := e.row[column.Name]; !ok {
				b.Column(i).AppendNull()
			} else if err := b.Column(i).AppendText([]byte(text)); err != nil {
				return err
			}
		}
	}
	return out.Write(connector.Batch{Rows: b.Record(), Op: op})
}

func (s *feedSession) Finish(context.Context) error {
	s.req.State.Set("position", strconv.Itoa(s.end))
	return nil
}

func (s *feedSession) Close() error { return nil }

func (s *feedSession) Acknowledge(context.Context) error {
	s.calls.mu.Lock()
	defer s.calls.mu.Unlock()
	s.calls.acknowledged = true
	return nil
}
