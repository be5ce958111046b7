package connector_test

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/connectortest"
	"github.com/lakelift/lakelift/schema"
)

// list is a harness whose dataset is a slice, loaded by its length.
type list struct{ rows []connectortest.Row }

func (l *list) Create(_ *testing.T, rows []connectortest.Row) (connector.Source, schema.Dataset) {
	l.rows = rows
	return connector.FromRows(l.read), schema.Dataset{Incremental: true}
}

func (l *list) Add(_ *testing.T, _ schema.Dataset, rows []connectortest.Row) {
	l.rows = slices.Concat(l.rows, rows)
}

func (*list) Traits() connectortest.Traits { return connectortest.Traits{Incremental: true} }

func (l *list) read(_ context.Context, req connector.Request) iter.Seq2[connectortest.Row, error] {
	return func(yield func(connectortest.Row, error) bool) {
		loaded, _ := strconv.Atoi(req.State.Get("loaded")) // 0 at first
		for _, row := range l.rows[loaded:] {
			if !yield(row, nil) {
				return
			}
		}
		req.State.Set("loaded", strconv.Itoa(len(l.rows)))
	}
}

func TestFromRowsKeepsTheContract(t *testing.T) { connectortest.Run(t, &list{}) }

type message struct{ Body []byte }

func messages(read func(req connector.Request, yield func(message, error) bool)) connector.Source {
	return connector.FromRows(func(_ context.Context, req connector.Request) iter.Seq2[message, error] {
		return func(yield func(message, error) bool) { read(req, yield) }
	})
}

func TestFailedAttemptLeavesNoRowsAndNoState(t *testing.T) {
	attempt := 0
	source := messages(func(req connector.Request, yield func(message, error) bool) {
		attempt++
		req.State.Set("attempt "+strconv.Itoa(attempt), "seen")
		if yield(message{[]byte{byte(attempt)}}, nil) && attempt == 1 {
			yield(message{}, connector.Transient(errors.New("connection reset")))
		}
	})
	result := connectortest.Read(t, source, connector.Request{})
	if !slices.Equal(result.Lines(), []string{"02"}) || !maps.Equal(result.State, map[string]string{"attempt 2": "seen"}) {
		t.Errorf("got the rows %q and the state %v", result.Lines(), result.State)
	}
}

func TestYieldedRowMayBeReused(t *testing.T) {
	source := messages(func(_ connector.Request, yield func(message, error) bool) {
		for row := (message{[]byte{1}}); row.Body[0] < 3 && yield(row, nil); {
			row.Body[0]++
		}
	})
	if got := connectortest.Read(t, source, connector.Request{}).Lines(); !slices.Equal(got, []string{"01", "02"}) {
		t.Errorf("got %q", got)
	}
}

func TestSilentStopOnCancelIsNoSuccess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	source := messages(func(_ connector.Request, yield func(message, error) bool) {
		yield(message{}, nil)
		cancel()
	})
	if _, err := connectortest.TryRead(ctx, t, source, connector.Request{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestBadRowIsCountedAcrossBatches(t *testing.T) {
	l := list{rows: make([]connectortest.Row, 20_000)}
	l.rows[19_999].Name = new("caf\xe9")
	_, err := connectortest.TryRead(t.Context(), t, connector.FromRows(l.read), connector.Request{})
	if err == nil || !strings.HasPrefix(err.Error(), "row 20000: field Name:") {
		t.Errorf("got %v", err)
	}
}
