package connectortest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/laketype"
)

// attempts bounds both the restarts of a session and the reads of a chunk.
const attempts = 8

func (l *load) run(ctx context.Context, source connector.Source) (Result, error) {
	result, err := l.readSession(ctx, source)
	if errors.Is(err, connector.ErrNoData) && l.req.Incremental {
		l.req.State.Reset()
		result, err = Result{stored: l.req.Stored}, nil
	}
	if err != nil {
		return Result{Notes: l.notes}, err
	}
	result.Notes, result.State, result.request = l.notes, l.nextState(), l.given
	return result, nil
}

func (l *load) readSession(ctx context.Context, source connector.Source) (Result, error) {
	session, err := source.Open(ctx, l.req)
	if err != nil {
		return Result{}, err
	}
	result, err := l.readOnce(ctx, session)
	for n := 1; n < attempts && errors.Is(err, connector.ErrRestart); n++ {
		l.req.State.Reset()
		result, err = l.readOnce(ctx, session)
	}
	if err := cmp.Or(err, session.Close()); err != nil {
		return Result{}, err
	}
	if acknowledger, ok := session.(connector.Acknowledger); ok && !l.req.DryRun {
		if err := acknowledger.Acknowledge(ctx); err != nil {
			l.note(err.Error())
		}
	}
	return result, nil
}

// readOnce takes a session from Describe to Finish.
func (l *load) readOnce(ctx context.Context, session connector.Session) (Result, error) {
	result, err := describe(ctx, session)
	if err != nil || l.req.DryRun {
		return result, err
	}
	chunks, err := listChunks(ctx, session)
	if err != nil {
		return Result{}, err
	}
	sinks, err := l.readChunks(ctx, session, result.Description, chunks)
	if err != nil {
		return Result{}, err
	}
	result.Chunks = len(chunks)
	for _, s := range sinks {
		s.addTo(&result)
	}
	if finisher, ok := session.(connector.Finisher); ok {
		return result, finisher.Finish(ctx)
	}
	return result, nil
}

func describe(ctx context.Context, session connector.Session) (Result, error) {
	description, err := session.Describe(ctx)
	if err != nil {
		return Result{}, err
	}
	if description.Schema == nil {
		return Result{}, errors.New("the description has no schema")
	}
	result := Result{Description: description, Counts: map[string]int64{}, Other: map[connector.Op][][]string{}}
	var fields []arrow.Field
	for _, f := range description.Schema.Fields() {
		dt, err := laketype.Canonical(f.Type)
		if err != nil {
			return Result{}, fmt.Errorf("column %q: %w", f.Name, err)
		}
		fields = append(fields, laketype.Field(f.Name, dt))
		result.Columns, result.Types = append(result.Columns, f.Name), append(result.Types, laketype.Name(dt))
	}
	result.stored = arrow.NewSchema(fields, nil)
	for _, name := range description.Key {
		if laketype.Index(result.stored, name) < 0 {
			return Result{}, fmt.Errorf("the key column %q is not among the described ones", name)
		}
	}
	return result, nil
}

func listChunks(ctx context.Context, session connector.Session) ([]connector.Chunk, error) {
	chunks, err := session.Chunks(ctx)
	if err != nil {
		return nil, err
	}
	for i, chunk := range chunks {
		if chunk.Index != i {
			return nil, fmt.Errorf("the chunk at position %d has the index %d", i, chunk.Index)
		}
	}
	return chunks, nil
}

// readChunks returns a sink for each chunk, or the error of the first that failed.
func (l *load) readChunks(ctx context.Context, session connector.Session, d connector.Description, chunks []connector.Chunk) ([]*sink, error) {
	sinks, errs := make([]*sink, len(chunks)), make([]error, len(chunks))
	var group errgroup.Group
	group.SetLimit(cmp.Or(d.Parallelism, l.req.Workers))
	for i, chunk := range chunks {
		group.Go(func() error {
			sinks[i], errs[i] = l.readChunk(ctx, session, d, chunk)
			return errs[i]
		})
	}
	if group.Wait() != nil {
		return nil, cmp.Or(errs...)
	}
	return sinks, nil
}

func (l *load) readChunk(ctx context.Context, session connector.Session, d connector.Description, chunk connector.Chunk) (*sink, error) {
	for n := 1; ; n++ {
		out := newSink(d.Schema, l.format)
		err := session.Read(ctx, chunk, out)
		if out.fault != nil {
			return nil, out.fault
		}
		if n == attempts || !connector.IsTransient(err) || errors.Is(err, connector.ErrRestart) {
			return out, err
		}
		select {
		case <-time.After(time.Millisecond << n):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
