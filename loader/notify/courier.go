package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/storage"
)

// courier delivers to one destination.
type courier struct {
	Destination
	lake   *storage.Lake
	outbox *storage.Outbox
	log    *slog.Logger

	// turn is held by the one delivery of this process.
	turn chan struct{}
}

// backlog is what a destination has still to be told.
type backlog struct {
	mark   storage.Bookmark
	events []storage.JobEvent
	silent []silence
}

// silence is an object that is overdue, with its last version.
type silence struct {
	object string
	last   storage.Version
}

func (b backlog) empty() bool { return len(b.events) == 0 && len(b.silent) == 0 }

// deliver sends all that is waiting. With nothing to send, it writes nothing.
func (c *courier) deliver(ctx context.Context) (err error) {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	}
	if b, err := c.backlog(ctx); err != nil || b.empty() {
		return err
	}
	if err := c.outbox.Claim(ctx); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, c.outbox.Release(ctx)) }()
	for {
		b, err := c.backlog(ctx)
		if err != nil || b.empty() {
			return err
		}
		if err := c.tell(ctx, b); err != nil {
			return err
		}
	}
}

func (c *courier) backlog(ctx context.Context) (b backlog, err error) {
	if b.mark, b.events, err = c.outbox.Peek(ctx); err != nil {
		return b, err
	}
	for _, object := range slices.Sorted(maps.Keys(c.ExpectData)) {
		last, err := c.lake.Latest(ctx, object)
		if errors.Is(err, storage.ErrNotFound) {
			last = storage.Version{Number: -1}
		} else if err != nil {
			return b, err
		}
		told, ever := b.mark.Stale[strings.ToLower(object)]
		if time.Since(cmp.Or(last.Time, b.mark.Since)) > c.ExpectData[object] && (!ever || told != last.Number) {
			b.silent = append(b.silent, silence{object, last})
		}
	}
	return b, nil
}

// tell sends a backlog, and moves the bookmark past each message that arrives.
func (c *courier) tell(ctx context.Context, b backlog) error {
	for i, event := range b.events {
		messages, err := c.messagesOf(ctx, event)
		if err != nil {
			return err
		}
		if b.mark.Event = event.Number; len(messages) == 0 && i < len(b.events)-1 {
			continue
		}
		if err := c.send(ctx, b.mark, messages...); err != nil {
			return err
		}
	}
	if b.mark.Stale == nil {
		b.mark.Stale = map[string]int64{}
	}
	for _, s := range b.silent {
		b.mark.Stale[strings.ToLower(s.object)] = s.last.Number
		if err := c.send(ctx, b.mark, c.noData(s.object, s.last, c.ExpectData[s.object])); err != nil {
			return err
		}
	}
	return nil
}

func (c *courier) messagesOf(ctx context.Context, event storage.JobEvent) ([]Message, error) {
	job, err := loader.ReadJob(ctx, c.lake, event.Job)
	if errors.Is(err, storage.ErrNotFound) {
		return nil, nil // cleaned away
	}
	if err != nil {
		return nil, err
	}
	return c.messages(job, event.Ended), nil
}

// send delivers messages, and then saves the bookmark that lies past them.
func (c *courier) send(ctx context.Context, past storage.Bookmark, messages ...Message) error {
	for _, m := range messages {
		if err := c.sendOne(ctx, m); errors.Is(err, ErrRefused) {
			c.log.ErrorContext(ctx, "notification dropped", "message", m.ID, "error", err)
		} else if err != nil {
			return err
		}
	}
	return c.outbox.Save(ctx, past)
}

func (c *courier) sendOne(ctx context.Context, m Message) (err error) {
	ctx, cancel := context.WithTimeout(ctx, SendTimeout)
	defer cancel()
	defer func() { // the host cannot recover on our goroutine
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return c.Sender.Send(ctx, m)
}
