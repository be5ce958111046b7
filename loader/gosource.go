package loader

import (
	"context"
	"errors"
	"iter"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/schema"
)

// goSource is rows that are computed in this process. Being a source, they take
// the same road as a table's.
type goSource struct {
	describe func(ctx context.Context) (connector.Description, error)
	read     func(ctx context.Context, out connector.Sink) error
	stop     func()
}

func (s *goSource) Open(context.Context, connector.Request) (connector.Session, error) { return s, nil }

func (s *goSource) Describe(ctx context.Context) (connector.Description, error) {
	return s.describe(ctx)
}

func (s *goSource) Chunks(context.Context) ([]connector.Chunk, error) {
	return []connector.Chunk{{}}, nil
}

func (s *goSource) Read(ctx context.Context, _ connector.Chunk, out connector.Sink) error {
	return s.read(ctx, out)
}

func (s *goSource) Close() error {
	if s.stop != nil {
		s.stop()
	}
	return nil
}

func (l *load) goSource(ctx context.Context, in *inputs) (*goSource, error) {
	resolved, err := in.resolve(ctx, l.script().inputs)
	if err == nil && l.object.keepsPast() {
		err = l.checkPastColumns(resolved[0].snapshot.Schema())
	}
	switch {
	case err != nil:
		return nil, err
	case l.object.kind == KindHistory:
		return l.historySource(ctx, in, resolved[0].snapshot)
	case l.object.kind == KindSnapshots:
		return l.snapshotsSource(resolved[0].snapshot), nil
	}
	batches := map[string]schema.Batches{}
	for i, name := range l.object.mv.Func.Inputs {
		batches[name] = resolved[i].batches(ctx)
	}
	return funcSource(func() schema.Batches { return l.object.mv.Func.Compute(ctx, batches) }), nil
}

// funcSource learns the columns from the first batch, and holds that for Read.
// After a fault that is retried, it computes from the start again.
func funcSource(compute func() schema.Batches) *goSource {
	var (
		s     = &goSource{}
		next  func() (arrow.Record, error, bool)
		first arrow.Record
	)
	start := func() (err error) {
		_ = s.Close()
		next, s.stop = iter.Pull2(compute())
		if first, err, _ = next(); err == nil && first == nil {
			return errors.New("the function yielded no batch; for no rows, yield an empty one that has the columns")
		}
		return err
	}
	s.describe = func(context.Context) (connector.Description, error) {
		if err := start(); err != nil {
			return connector.Description{}, err
		}
		return connector.Description{Schema: first.Schema()}, nil
	}
	s.read = func(_ context.Context, out connector.Sink) (err error) {
		if first == nil {
			err = start()
		}
		rows := first
		first = nil
		for more := true; more && err == nil; {
			if err = out.Write(connector.Batch{Rows: rows}); err == nil {
				rows, err, more = next()
			}
		}
		return err
	}
	return s
}
