package loader

import "context"

// MappingReport says what was done after the commit for formulas and joins.
type MappingReport struct{}

func (j *job) postLoad(context.Context) {}
