package viewer

import (
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/storage"
)

// tone is the style sheet's name for the colour of a status.
type tone string

const (
	good tone = "good"
	warn tone = "warn"
	bad  tone = "bad"
	busy tone = "busy"
	idle tone = "idle"
)

// status is how a job or an object stands, in a word and a colour.
type status struct {
	Text string
	Tone tone
}

func jobStatus(job storage.Job) status {
	text := string(job.Status)
	switch job.Status {
	case storage.JobQueued, storage.JobRunning:
		if job.Stopping {
			return status{"stopping", warn}
		}
		return status{text, busy}
	case storage.JobSucceeded:
		return status{text, good}
	case storage.JobFinishedWithErrors, storage.JobInterrupted:
		return status{text, warn}
	}
	return status{text, bad}
}

func runStatus(run loader.ObjectRun) status {
	text := string(run.Status)
	switch {
	case run.Phase() != "":
		return status{string(run.Phase()), busy}
	case run.Status == "":
		return status{"waiting", idle}
	case run.Status == loader.Failed:
		return status{text, bad}
	case run.Status == loader.Interrupted || run.Status == loader.Pending || run.Error != "":
		return status{text, warn}
	case run.Status == loader.Loaded || run.Status == loader.UpToDate:
		return status{text, good}
	}
	return status{text, idle}
}
