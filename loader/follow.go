package loader

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/lakelift/lakelift/schema"
)

const (
	// defaultFollowInterval keeps a change's delay near a second.
	defaultFollowInterval = time.Second

	// maxRest bounds how long an object that keeps failing is left out.
	maxRest = time.Minute
)

// Follow runs the plan, and then keeps its streams in step until ctx ends or the
// loop is left. The streams are the tables that read a database's log or a topic.
// They get a job every interval, for which zero means one second. What is computed
// from them follows in jobs of its own, so a slow view delays no table, unless the
// plan is atomic. Between jobs nothing is held, so other jobs get their turn.
//
// Follow yields what [Run] returns, for the first job and for each later one that
// commits or fails. Only a wrong plan ends it. An object that fails is tried again
// after waits that double up to a minute, while the others go on.
func Follow(ctx context.Context, plan LoadPlan, interval time.Duration) iter.Seq2[*Report, error] {
	plan = plan.detached()
	plan.Memory = cmp.Or(plan.Memory, NewBudget(DefaultMemory))
	plan.Progress = oneAtATime(plan.Progress)
	return func(yield func(*Report, error) bool) {
		streams, derived, err := followed(ctx, plan)
		if err == nil && (plan.DryRun || plan.Mode == Staging || interval < 0) {
			err = planError(errors.New("following needs an interval that is not negative, and can be no dry run and no load from staging"))
		}
		if err != nil {
			yield(nil, err)
			return
		}
		report, err := Run(ctx, plan)
		if !yield(report, err) || errors.Is(err, ErrPlan) {
			return
		}
		if plan.Atomic {
			streams, derived = append(streams, derived...), nil
		}
		// What the first job failed to replace is not replaced by a later one.
		plan.Mode, plan.Reset, plan.Job.Quiet, plan.Job.Retries = Incremental, nil, true, new(0)
		f := follower{plan: plan, interval: cmp.Or(interval, defaultFollowInterval), outcomes: make(chan jobOutcome), changed: make(chan struct{}, 1)}
		f.run(ctx, streams, derived, yield)
	}
}

// followed names the plan's streams, and the objects that are computed from them.
func followed(ctx context.Context, plan LoadPlan) (streams, derived []string, err error) {
	j, err := newJob(plan)
	if err != nil {
		return nil, nil, err
	}
	defer j.builder().Close()
	if err := j.order(ctx); err != nil {
		return nil, nil, err
	}
	reached := map[*load]bool{}
	for _, l := range j.loads {
		switch o := l.object; {
		case slices.ContainsFunc(o.table.Datasets, schema.Dataset.IsStream):
			reached[l], streams = true, append(streams, o.name)
		case o.kind == KindTable || !o.stored():
		case o.keepsPast():
			reached[l] = reached[j.loadOf(o.of)]
		case l.inCycle || l.incrementalScript.sql != "" || slices.ContainsFunc(l.after, func(input *load) bool { return reached[input] }):
			// The order does not hold all that a cycle or an incremental script reads.
			reached[l], derived = true, append(derived, o.name)
		}
	}
	if len(streams) == 0 {
		return nil, nil, planError(errors.New("there is nothing to follow, since no table has cdc: true or a topic; load other tables on a schedule"))
	}
	return streams, derived, nil
}

func oneAtATime(progress func(Event)) func(Event) {
	if progress == nil {
		return nil
	}
	var turn sync.Mutex
	return func(e Event) {
		turn.Lock()
		defer turn.Unlock()
		progress(e)
	}
}

// follower runs the jobs that come after the first.
type follower struct {
	plan     LoadPlan
	interval time.Duration
	outcomes chan jobOutcome

	// changed holds a token while the derived objects are behind the streams.
	changed chan struct{}
}

type jobOutcome struct {
	report *Report
	err    error
}

func (f *follower) run(ctx context.Context, streams, derived []string, yield func(*Report, error) bool) {
	var lanes sync.WaitGroup
	defer lanes.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	lanes.Go(func() { f.followStreams(ctx, newLane(streams)) })
	if len(derived) > 0 {
		lanes.Go(func() { f.followDerived(ctx, newLane(derived)) })
	}
	for {
		select {
		case <-ctx.Done():
			return
		case o := <-f.outcomes:
			if !yield(o.report, o.err) {
				return
			}
		}
	}
}

func (f *follower) followStreams(ctx context.Context, streams lane) {
	tick := time.NewTicker(f.interval)
	defer tick.Stop()
	for {
		if f.load(ctx, streams) {
			select {
			case f.changed <- struct{}{}:
			default:
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
	}
}

func (f *follower) followDerived(ctx context.Context, derived lane) {
	for {
		f.load(ctx, derived)
		var retry <-chan time.Time
		if due := derived.nextRetry(); !due.IsZero() {
			retry = time.After(time.Until(due))
		}
		select {
		case <-ctx.Done():
			return
		case <-f.changed:
		case <-retry:
		}
	}
}

// load runs a job for those of a lane's objects that are not resting, and reports
// whether it committed anything.
func (f *follower) load(ctx context.Context, n lane) (committed bool) {
	plan := f.plan
	if plan.Only = n.due(); len(plan.Only) == 0 || plan.Atomic && len(plan.Only) < len(n) {
		return false
	}
	report, err := Run(ctx, plan)
	for _, name := range plan.Only {
		n.settle(name, f.interval, err != nil && (report == nil || !report.Object(name).sound()))
	}
	committed = report != nil && slices.ContainsFunc(report.Objects, func(o ObjectReport) bool { return o.Status == Loaded })
	if (committed || err != nil) && ctx.Err() == nil {
		select {
		case f.outcomes <- jobOutcome{report, err}:
		case <-ctx.Done():
		}
	}
	return committed
}

// sound reports whether the object's rows are in step.
func (o ObjectReport) sound() bool { return o.Status == Loaded || o.Status == UpToDate }

// lane is objects that are loaded together, by their names.
type lane map[string]rest

// rest is the pause of an object that has failed, or the zero value.
type rest struct {
	length time.Duration
	until  time.Time
}

func newLane(names []string) lane {
	n := lane{}
	for _, name := range names {
		n[name] = rest{}
	}
	return n
}

func (n lane) due() (names []string) {
	for name, r := range n {
		if !time.Now().Before(r.until) {
			names = append(names, name)
		}
	}
	return names
}

func (n lane) settle(name string, interval time.Duration, failed bool) {
	var r rest
	if failed {
		r.length = min(max(2*n[name].length, interval), maxRest)
		r.until = time.Now().Add(r.length)
	}
	n[name] = r
}

// nextRetry returns when the first rest ends, or zero if no object has failed.
func (n lane) nextRetry() (first time.Time) {
	for _, r := range n {
		if !r.until.IsZero() && (first.IsZero() || r.until.Before(first)) {
			first = r.until
		}
	}
	return first
}
