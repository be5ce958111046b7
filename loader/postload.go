package loader

import "context"

// MappingReport says what was done after the commit for formulas and joins.
type MappingReport struct{}

// mapping is a job's dealings with package ddm.
type mapping struct{}

func (j *job) postLoad(context.Context) {}
