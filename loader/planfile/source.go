package planfile

import (
	"context"
	"errors"
	"io"

	"github.com/lakelift/lakelift/connector"
)

// locateSources returns the sources by name. One with a problem is nil.
func (r Reader) locateSources(d *decoder, sources entry) map[string]*location[connector.Source] {
	located := map[string]*location[connector.Source]{}
	if sources.value != nil {
		for _, e := range d.mapping(sources) {
			located[e.key] = locateLeniently(d, e, r.Sources)
		}
	}
	return located
}

func (p *Plan) openSource(ctx context.Context, l *location[connector.Source], refusals problems) connector.Source {
	if p.SkipSources {
		return unusableSource{err: errors.New("the plan was opened without its sources"), open: func(ctx context.Context) (connector.Source, error) {
			if len(l.unset) > 0 {
				return nil, l.unset.err(p.file)
			}
			return l.open(ctx, l.url)
		}}
	}
	if len(l.unset) == 0 {
		return openInto(ctx, p, l, refusals)
	}
	source, ignored := unusableSource{err: l.unset.err(p.file)}, problems{}
	if l.open != nil {
		if opened := openInto(ctx, p, l, ignored); len(ignored) == 0 {
			source.rewinder, _ = opened.(connector.Rewinder)
		}
	}
	return source
}

// unusableSource stands for a source that cannot connect. Watermarks need no
// connection, so it has them if the kind of source is known.
type unusableSource struct {
	err      error
	rewinder connector.Rewinder

	// open is set where the source was only skipped. To drop a table that follows
	// its log needs it after all.
	open func(context.Context) (connector.Source, error)
}

func (s unusableSource) Open(context.Context, connector.Request) (connector.Session, error) {
	return nil, s.err
}

func (s unusableSource) Release(ctx context.Context, sub *connector.Subscription) error {
	if s.open == nil {
		return s.err
	}
	source, err := s.open(ctx)
	if err != nil {
		return err
	}
	if closer, ok := source.(io.Closer); ok {
		defer closer.Close()
	}
	if releaser, ok := source.(connector.Releaser); ok {
		return releaser.Release(ctx, sub)
	}
	return nil
}

func (s unusableSource) Watermarks(state *connector.State) (map[string]string, error) {
	if s.rewinder == nil {
		return nil, s.err
	}
	return s.rewinder.Watermarks(state)
}

func (s unusableSource) Rewind(state *connector.State, column, value string) error {
	if s.rewinder == nil {
		return s.err
	}
	return s.rewinder.Rewind(state, column, value)
}
