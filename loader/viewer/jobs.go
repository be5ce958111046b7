package viewer

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/lakelift/lakelift/storage"
)

const jobsPerPage = 50

type jobList struct {
	Jobs []storage.Job

	// Of is the schema or object that the list is limited to, if any.
	Of      string
	Filters []choice

	// Older links to the next page, if there is one.
	Older string
}

func activeStatuses() []storage.JobStatus {
	return []storage.JobStatus{storage.JobQueued, storage.JobRunning}
}

func (v *Viewer) jobsPage(r request) (page, error) {
	filters := []struct {
		key, label string
		statuses   []storage.JobStatus
	}{
		{"all", "All", nil},
		{"active", "Active", activeStatuses()},
		{"succeeded", "Succeeded", []storage.JobStatus{storage.JobSucceeded}},
		{"errors", "With errors", []storage.JobStatus{storage.JobFinishedWithErrors, storage.JobFailed}},
		{"stopped", "Stopped", []storage.JobStatus{storage.JobInterrupted, storage.JobAborted}},
		{"rejected", "Rejected", []storage.JobStatus{storage.JobRejected}},
	}
	shown, list := cmp.Or(r.parameter("show"), "all"), jobList{Of: r.parameter("of")}
	link := func(key string) string { return "jobs?" + url.Values{"show": {key}, "of": {list.Of}}.Encode() }
	filter := storage.JobFilter{Of: list.Of, Before: r.parameter("before"), Limit: jobsPerPage + 1}
	for _, f := range filters {
		list.Filters = append(list.Filters, choice{Label: f.label, Link: link(f.key), Current: f.key == shown})
		if f.key == shown {
			filter.Statuses = f.statuses
		}
	}
	jobs, err := v.plan.Lake.Jobs(r.Context(), filter)
	if list.Jobs = jobs; len(jobs) > jobsPerPage {
		list.Jobs = jobs[:jobsPerPage]
		list.Older = link(shown) + "&before=" + url.QueryEscape(jobs[jobsPerPage-1].ID)
	}
	active := slices.ContainsFunc(jobs, func(j storage.Job) bool { return !j.Status.Ended() })
	return page{template: "jobs", Title: "Jobs", Section: "jobs", Refresh: pace(active), Content: list}, err
}
