package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakelift/lakelift/compaction"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// DefaultJobRetention is how long the record of a job is kept after it ended.
const DefaultJobRetention = 30 * 24 * time.Hour

// Upkeep says how long [Cleanup] keeps things.
type Upkeep struct {
	// Retention is how long a version can be read and restored after it was
	// replaced. Zero means [storage.DefaultRetention], 7 days.
	Retention time.Duration

	// JobRetention is for the records of jobs. Zero means [DefaultJobRetention], 30 days.
	JobRetention time.Duration
}

func (u Upkeep) validate() error {
	if u.Retention < 0 || u.JobRetention < 0 {
		return errors.New("a retention cannot be negative")
	}
	return nil
}

var errNoLake = planError(errors.New("it has no Lake"))

// Cleanup removes what is past the plan's retention, as [storage.Lake.Cleanup]
// says, and old records of jobs. It works on the whole lake, the objects of other
// plans included, unless the plan has Only. With DryRun it says what would go.
func Cleanup(ctx context.Context, plan LoadPlan) (storage.Cleaned, error) {
	if plan.Lake == nil {
		return storage.Cleaned{}, errNoLake
	}
	if err := planError(plan.Upkeep.validate()); err != nil {
		return storage.Cleaned{}, err
	}
	spec := storage.CleanupSpec{Retention: plan.Upkeep.Retention, DryRun: plan.DryRun}
	if len(plan.Only) > 0 {
		spec.Only = named(plan.Only...)
		return plan.Lake.Cleanup(ctx, spec)
	}
	cleaned, err := plan.Lake.Cleanup(ctx, spec)
	jobs, jobsErr := plan.Lake.RemoveJobs(ctx, cmp.Or(plan.Upkeep.JobRetention, DefaultJobRetention), plan.DryRun)
	cleaned.Jobs = jobs
	return cleaned, errors.Join(err, jobsErr)
}

// named picks the objects of some schemas and names, with their bad records.
func named(names ...string) func(object string) bool {
	return func(object string) bool {
		schemaName, _, _ := strings.Cut(object, ".")
		return slices.ContainsFunc(names, func(name string) bool {
			return strings.EqualFold(name, schemaName) || strings.EqualFold(name, object) || strings.EqualFold(name+schema.BadRecordsSuffix, object)
		})
	}
}

// Restore gives the object named schema.object a new version that is just like
// a kept one: its rows and columns, and its watermarks and definition, so that
// the next load carries on from there. It also mends a table that another program
// wrote to. The object need not be in the plan. After an error that wraps
// [ErrPostLoad], the restore holds.
func Restore(ctx context.Context, plan LoadPlan, object string, version int64) (restored storage.Version, err error) {
	err = alter(ctx, plan, object, func(ctx context.Context, lease *storage.Lease, job string) (err error) {
		restored, err = lease.Restore(ctx, object, version, job)
		return err
	})
	return restored, err
}

// Drop removes the object named schema.object for good, with all its versions and
// its bad records, as [storage.Lease.Drop] says. Its history and snapshots, and
// the objects that were computed from it, stay. It need not be in the plan; if it
// is, the next job loads it afresh.
func Drop(ctx context.Context, plan LoadPlan, object string) (removed []storage.Removal, err error) {
	err = alter(ctx, plan, object, func(ctx context.Context, lease *storage.Lease, _ string) error {
		names, err := withBadRecords(ctx, plan.Lake, object)
		if err != nil {
			return err
		}
		// The table goes last, so that a drop that is cut short can be done again.
		for _, name := range slices.Backward(names) {
			removal, err := lease.Drop(ctx, name)
			if err != nil {
				return err
			}
			removed = slices.Insert(removed, 0, removal)
		}
		return nil
	})
	if err != nil {
		return removed, err
	}
	return removed, finishDrop(ctx, plan.Lake, removed)
}

// withBadRecords returns an object's name, and that of its bad records if it has any.
func withBadRecords(ctx context.Context, lake *storage.Lake, object string) ([]string, error) {
	if _, err := lake.Latest(ctx, object); err != nil {
		return nil, err
	}
	name := object + schema.BadRecordsSuffix
	if _, err := lake.Latest(ctx, name); errors.Is(err, storage.ErrNotFound) {
		return []string{object}, nil
	}
	definition, err := lake.State(ctx, name, definitionScope)
	if len(definition) > 0 {
		return []string{object}, err // a loaded table has that name
	}
	return []string{object, name}, err
}

// finishDrop removes the files that only the replaced DDM set was holding.
func finishDrop(ctx context.Context, lake *storage.Lake, removed []storage.Removal) error {
	for i, first := range removed {
		if first.Note == "" {
			continue
		}
		const forever = 100 * 365 * 24 * time.Hour // should a job have loaded it again already
		cleaned, err := lake.Cleanup(ctx, storage.CleanupSpec{Retention: forever, Only: func(object string) bool { return strings.EqualFold(object, first.Object) }})
		if err != nil {
			return err
		}
		for _, rest := range cleaned.Objects {
			removed[i].Files, removed[i].Bytes, removed[i].Note = first.Files+rest.Files, first.Bytes+rest.Bytes, rest.Note
		}
	}
	return nil
}

// alter changes an object outside a load, and has its formulas and joins follow.
func alter(ctx context.Context, plan LoadPlan, name string, change func(ctx context.Context, lease *storage.Lease, job string) error) error {
	if plan.DryRun {
		return planError(errors.New("a restore or a drop has no dry run"))
	}
	plan.Mode, plan.Only, plan.Reset = Incremental, nil, nil
	j, err := newJob(plan)
	if err != nil {
		return err
	}
	leased, lease, err := plan.Lake.Lease(ctx, []string{name, name + schema.BadRecordsSuffix}, nil)
	if err != nil {
		return err
	}
	err = change(leased, lease, j.id)
	if lease.Release(ctx); err != nil {
		return err
	}
	j.loads = []*load{{job: j, object: &object{name: name}}} // whether or not the plan has it
	return j.remap(ctx)
}

// mergeSmallFiles rides on a commit that happens anyway. The load is as right
// without it, so a failure is only noted.
func (l *load) mergeSmallFiles(ctx context.Context) error {
	for _, d := range l.drafts() {
		if !d.Changed() {
			continue
		}
		sets := compaction.SmallFiles(d.Stored(), l.job.plan.FileSize)
		if len(sets) == 0 {
			continue
		}
		err := l.job.withIndex(ctx, func(limits compaction.Limits) error { return compaction.Merge(ctx, d, sets, limits) })
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			l.track.note(fmt.Sprintf("small files were not merged: %v", err))
		}
	}
	return nil
}

// needs returns what cleanup must keep for the object's next load: the rows that
// its datasets last read, and the versions that it counts its inputs' changes from.
func (l *load) needs() (needs storage.Needs) {
	for _, d := range l.definition.Datasets {
		for _, file := range d.LastRead {
			needs.Files = append(needs.Files, file.Path)
		}
	}
	if l.definition.Incremental && l.object.kind != KindSnapshots {
		needs.Versions = map[string]int64{}
		for name, mark := range l.definition.Inputs {
			needs.Versions[name] = mark.Version
		}
	}
	return needs
}
