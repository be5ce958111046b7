package connectortest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/connectortest"
	"github.com/lakelift/lakelift/schema"
)

const (
	password  = "hunter2"
	chunkRows = 3000
)

// shelf is a source in several chunks, and its own harness. It is sound unless
// it is given a fault.
type shelf struct {
	fault string
	rows  []connectortest.Row
}

func (s *shelf) Create(_ *testing.T, rows []connectortest.Row) (connector.Source, schema.Dataset) {
	s.rows = rows
	return s, schema.Dataset{Table: "rows", Incremental: true}
}

func (s *shelf) Add(_ *testing.T, _ schema.Dataset, rows []connectortest.Row) {
	s.rows = slices.Concat(s.rows, rows)
}

func (s *shelf) Traits() connectortest.Traits {
	other := func(*testing.T) (connector.Source, schema.Dataset) { return s, schema.Dataset{Table: "other"} }
	return connectortest.Traits{Incremental: true, Chunks: true, Missing: other, Denied: other, Secrets: []string{password}}
}

func (s *shelf) Open(_ context.Context, req connector.Request) (connector.Session, error) {
	switch {
	case req.Dataset.Table == "rows":
	case s.fault == "tells the password":
		return nil, errors.New("cannot log in with " + password)
	default:
		return nil, errors.New("no such table")
	}
	if s.fault == "leaves a goroutine" && req.DryRun {
		go func() { select {} }()
	}
	loaded, _ := strconv.Atoi(req.State.Get("loaded"))
	return &shelfSession{shelf: s, req: req, chunks: slices.Collect(slices.Chunk(s.rows[loaded:], chunkRows))}, nil
}

type shelfSession struct {
	*shelf
	req    connector.Request
	chunks [][]connectortest.Row
}

func (s *shelfSession) Describe(ctx context.Context) (connector.Description, error) {
	rec, err := connector.EncodeRows[connectortest.Row](nil)
	if s.fault == "describes another type" {
		rec, err = connector.EncodeRows[struct{ ID, Name string }](nil)
	}
	return connector.Description{Schema: rec.Schema()}, errors.Join(err, ctx.Err())
}

func (s *shelfSession) Chunks(context.Context) ([]connector.Chunk, error) {
	chunks := make([]connector.Chunk, len(s.chunks))
	for i := range chunks {
		chunks[i].Index = i
	}
	return chunks, nil
}

func (s *shelfSession) Read(ctx context.Context, chunk connector.Chunk, out connector.Sink) error {
	rows := slices.Clone(s.chunks[chunk.Index])
	switch {
	case ctx.Err() != nil && s.fault == "stops quietly":
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case s.fault == "skips a row" && chunk.Index == 1:
		rows = rows[1:]
	case s.fault == "reads only once":
		s.chunks[chunk.Index] = nil
	case s.fault == "spells NULL out" && rows[0].Name == nil:
		rows[0].Name = new("NULL")
	}
	rec, err := connector.EncodeRows(rows)
	if err != nil {
		return err
	}
	if err = out.Write(connector.Batch{Rows: rec}); err != nil && s.fault == "flattens errors" {
		return errors.New(err.Error())
	}
	return err
}

func (s *shelfSession) Finish(context.Context) error {
	if s.fault != "forgets its place" {
		s.req.State.Set("loaded", strconv.Itoa(len(s.rows)))
	}
	return nil
}

func (*shelfSession) Close() error { return nil }

const faultVariable = "CONNECTORTEST_FAULT"

func TestShelf(t *testing.T) { connectortest.Run(t, &shelf{fault: os.Getenv(faultVariable)}) }

// A failing suite fails its test, so each fault gets a process of its own.
func TestSuiteFindsFaults(t *testing.T) {
	for _, c := range []struct{ fault, check, want string }{
		{"skips a row", "EveryRowOnce", `1 rows are missing, such as ("3001","row 3001")`},
		{"describes another type", "EveryRowOnce", `column "id" was described as string, and a batch has it as long`},
		{"spells NULL out", "AwkwardText", `missing, such as ("1",NULL)`},
		{"reads only once", "ChunkReadAgain", "chunk 0, read again: 3000 rows are missing"},
		{"forgets its place", "Incremental", "incremental load: 100 rows are wrong or repeated"},
		{"flattens errors", "SinkError", "want the sink's error, wrapped"},
		{"stops quietly", "CancelledMidway", "success after 3000 rows of 10000"},
		{"tells the password", "Denied", "a secret shows in: cannot log in with <the secret>"},
		{"leaves a goroutine", "DryRun", "goroutines are left behind"},
	} {
		t.Run(c.fault, func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestShelf$/^"+c.check+"$")
			cmd.Env = append(os.Environ(), faultVariable+"="+c.fault)
			if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), c.want) {
				t.Errorf("the suite gave %v, want %s in:\n%s", err, c.want, out)
			}
		})
	}
}

// unsteady is a session that first asks for a restart, then loses its connection.
type unsteady struct {
	shelfSession
	reads atomic.Int32
}

func (u *unsteady) Open(_ context.Context, req connector.Request) (connector.Session, error) {
	u.req = req
	return u, nil
}

func (u *unsteady) Read(ctx context.Context, chunk connector.Chunk, out connector.Sink) error {
	keys, err := connector.EncodeRows([]struct{ ID int64 }{{9}})
	if err != nil {
		return err
	}
	out.Count("zero dates", 2)
	u.req.Note("a note")
	err = errors.Join(u.shelfSession.Read(ctx, chunk, out),
		out.Write(connector.Batch{Rows: keys, Op: connector.Delete}), out.SetAside(connector.BadRecord{Line: 7}))
	switch u.reads.Add(1) {
	case 1:
		u.req.State.Set("stale", "yes")
		return connector.ErrRestart
	case 2:
		return connector.Transient(errors.New("connection reset"))
	}
	return err
}

func (*unsteady) Acknowledge(context.Context) error { return errors.New("the queue is gone") }

func TestReadKeepsOnlyTheLastAttempt(t *testing.T) {
	rows := []connectortest.Row{{ID: 1}}
	source := &unsteady{shelfSession: shelfSession{shelf: &shelf{rows: rows}, chunks: [][]connectortest.Row{rows}}}
	r := connectortest.Read(t, source, connector.Request{State: connector.NewState(map[string]string{"old": "kept"})})
	got := fmt.Sprintln(r.Columns, r.Types, r.Lines(), r.Other[connector.Delete], r.Counts, r.Notes, len(r.BadRecords), r.State)
	want := "[id name] [long string] [1,NULL] [[9]] map[zero dates:2] [a note the queue is gone] 1 map[loaded:1 old:kept]\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}
