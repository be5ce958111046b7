package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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
//
// An object that the plan does not have, and that Only does not name as
// schema.object, keeps the retention with which it was last loaded, if that is
// longer. A plan with no schemas stands in for those that set none.
func Cleanup(ctx context.Context, plan LoadPlan) (storage.Cleaned, error) {
	if plan.Lake == nil {
		return storage.Cleaned{}, errNoLake
	}
	if err := planError(plan.Upkeep.validate()); err != nil {
		return storage.Cleaned{}, err
	}
	spec, err := cleanupSpec(ctx, plan)
	if err != nil {
		return storage.Cleaned{}, err
	}
	if len(plan.Only) > 0 {
		return plan.Lake.Cleanup(ctx, spec)
	}
	cleaned, err := plan.Lake.Cleanup(ctx, spec)
	jobs, jobsErr := plan.Lake.RemoveJobs(ctx, cmp.Or(plan.Upkeep.JobRetention, DefaultJobRetention), plan.DryRun)
	cleaned.Jobs = jobs
	return cleaned, errors.Join(err, jobsErr)
}

func cleanupSpec(ctx context.Context, plan LoadPlan) (storage.CleanupSpec, error) {
	spec := storage.CleanupSpec{Retention: plan.Upkeep.Retention, AtLeast: map[string]time.Duration{}, DryRun: plan.DryRun}
	stored, err := plan.Lake.Objects(ctx)
	if err != nil {
		return spec, err
	}
	own := objectsOf(plan.Schemas)
	known := slices.Collect(maps.Keys(own.byName))
	for _, v := range stored {
		name := strings.ToLower(v.Object)
		known = append(known, name)
		if spec.AtLeast[name], err = foreignRetention(ctx, plan, own, name); err != nil {
			return spec, err
		}
	}
	for _, name := range plan.Only {
		if !slices.ContainsFunc(known, named(name)) {
			return spec, planError(fmt.Errorf("neither it nor the lake has %q", name))
		}
		spec.Only = named(plan.Only...)
	}
	return spec, nil
}

// foreignRetention returns the retention that another plan gave an object, or zero.
func foreignRetention(ctx context.Context, plan LoadPlan, own objects, name string) (longest time.Duration, err error) {
	names := slices.Compact([]string{name, strings.TrimSuffix(name, schema.BadRecordsSuffix)})
	for _, name := range names {
		if own.byName[name] != nil || slices.ContainsFunc(plan.Only, func(only string) bool { return strings.EqualFold(only, name) }) {
			return 0, nil
		}
		needs, err := plan.Lake.Needs(ctx, name)
		if err != nil {
			return 0, err
		}
		longest = max(longest, needs.Retention)
	}
	if longest == 0 && len(plan.Schemas) > 0 {
		return storage.DefaultRetention, nil
	}
	return longest, nil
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
	needs.Retention = l.job.plan.Upkeep.Retention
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
