package loader

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	progressInterval = 100 * time.Millisecond

	// maxNotes keeps the report of a load of a million files readable.
	maxNotes = 1000
)

// tracker keeps one object's report while it loads, and sends its events. It is
// safe for concurrent use.
type tracker struct {
	job *job

	mu     sync.Mutex
	report ObjectReport
	event  Event
	since  time.Time // when the phase began
	sent   time.Time
	unsaid int // notes past maxNotes
}

func newTracker(j *job, o *object) *tracker {
	return &tracker{
		job:    j,
		report: ObjectReport{Object: o.name, Kind: o.kind, Version: -1, Phases: map[Phase]time.Duration{}, Counts: map[string]int64{}},
		event:  Event{Job: j.id, Object: o.name},
	}
}

// update changes the report.
func (t *tracker) update(change func(*ObjectReport)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.report)
}

func (t *tracker) note(text string) {
	t.update(func(r *ObjectReport) {
		if len(r.Notes) == maxNotes {
			t.unsaid++
		} else if !slices.Contains(r.Notes, text) {
			r.Notes = append(r.Notes, text)
		}
	})
}

// enter starts a phase, and ends the one before.
func (t *tracker) enter(phase Phase) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.endPhase()
	t.event.Phase = phase
	t.send()
}

func (t *tracker) endPhase() {
	now := time.Now()
	if t.event.Phase != "" {
		t.report.Phases[t.event.Phase] += now.Sub(t.since)
	}
	t.since = now
}

// advance adds to the progress. The numbers are negative for work thrown away.
func (t *tracker) advance(rows int64, chunks, totalChunks int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.event.Rows += rows
	t.event.Chunks += chunks
	t.event.TotalChunks += totalChunks
	if time.Since(t.sent) >= progressInterval {
		t.send()
	}
}

func (t *tracker) send() {
	t.sent = time.Now()
	t.job.emit(t.event)
}

// finish ends the object's load.
func (t *tracker) finish(status Status, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.endPhase()
	r := &t.report
	if r.Status = status; err != nil {
		r.Err = fmt.Errorf("%s: %w", r.Object, err)
		r.Error = r.Err.Error()
	}
	if t.unsaid > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("and %d more notes", t.unsaid))
	}
	t.event.Status, t.event.Err = status, r.Err
	t.send()
}
