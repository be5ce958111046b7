package loader

// JobOptions say how a job is queued, retried, stopped and observed.
type JobOptions struct{}
