package loader

import (
	"context"
)

// Run runs one load job and returns when it has ended. It is [Start] and then
// [Handle.Wait].
//
// A job that is rejected, as that of a wrong plan is, gets an error and no report,
// before any work. Otherwise there is a report, and an error if any object failed
// or was interrupted; it joins the objects' errors.
func Run(ctx context.Context, plan LoadPlan) (*Report, error) {
	if plan.DryRun {
		j, err := newJob(plan)
		if err != nil {
			return nil, err
		}
		return j.run(ctx)
	}
	h, err := Start(ctx, plan)
	if err != nil {
		return nil, err
	}
	return h.Wait()
}
