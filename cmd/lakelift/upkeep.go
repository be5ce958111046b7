package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/planfile"
	"github.com/lakelift/lakelift/storage"
)

type upkeepCommands struct {
	Cleanup  cleanupCommand  `cmd:"" help:"Remove the versions, files and job records that are past retention."`
	Versions versionsCommand `cmd:"" help:"List the kept versions of an object."`
	Restore  restoreCommand  `cmd:"" help:"Bring an object back to a kept version, watermark included."`
	Drop     dropCommand     `cmd:"" help:"Remove an object from the lake, for good."`
	Erase    eraseCommand    `cmd:"" help:"Remove the rows of some keys from all of the lake, and keep them out."`
	Rebuild  rebuildCommand  `cmd:"" help:"Make a lost catalog again from the lake's Delta logs."`
}

// onLake opens a plan for work on its lake alone.
func (f *planFile) onLake(ctx context.Context, work func(*planfile.Plan) error, options ...storage.Option) error {
	return f.open(ctx, lenientReader(), func(plan *planfile.Plan) {
		plan.KeepAbsent, plan.SkipSources, plan.LakeOptions = true, true, options
	}, work)
}

type cleanupCommand struct {
	planFlags
	DryRun bool `help:"Remove nothing, and say what would go."`
}

func (c *cleanupCommand) Run(ctx context.Context) error {
	return c.onLake(ctx, func(plan *planfile.Plan) error {
		plan.Only, plan.DryRun = slices.Concat(c.Schema, c.Object), c.DryRun
		cleaned, err := loader.Cleanup(ctx, plan.LoadPlan)
		return errors.Join(err, printResult(cleaned, c.JSON, describeCleaned))
	})
}

func describeCleaned(w io.Writer, cleaned storage.Cleaned) {
	removals := cleaned.Objects
	if other := cleaned.Other; other.Files > 0 {
		other.Object = "(DDM and temporary files)"
		removals = append(removals, other)
	}
	if len(removals) > 0 {
		describeRemovals(w, removals)
	}
	if cleaned.Jobs > 0 {
		fmt.Fprintf(w, "job records: %d\n", cleaned.Jobs)
	}
	switch {
	case len(removals) == 0 && cleaned.Jobs == 0:
		fmt.Fprintln(w, "Nothing is past retention.")
	case cleaned.DryRun:
		fmt.Fprintln(w, "This was a dry run: nothing was removed.")
	}
}

func describeRemovals(w io.Writer, removals []storage.Removal) {
	fmt.Fprintln(w, "OBJECT\tVERSIONS\tDRAFTS\tFILES\tFREED")
	for _, r := range removals {
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%s\n", r.Object, r.Versions, r.Drafts, r.Files, humanize.IBytes(uint64(r.Bytes)))
	}
	for _, r := range removals {
		if r.Note != "" {
			fmt.Fprintf(w, "%s: %s\n", r.Object, r.Note)
		}
	}
}

// objectArgs are those of a command on one object of the lake, which the plan
// need not have.
type objectArgs struct {
	planFile
	Object string `arg:"" help:"The object, as schema.object."`
	JSON   bool   `help:"Print the result as JSON."`
}

// Validate is called by kong.
func (a *objectArgs) Validate() error {
	if a.Object != "" && !strings.Contains(a.Object, ".") {
		return fmt.Errorf("%s: write it as schema.object", a.Object)
	}
	return nil
}

func (a *objectArgs) history(ctx context.Context, lake *storage.Lake) ([]storage.Version, error) {
	versions, err := lake.History(ctx, a.Object)
	if err == nil && len(versions) == 0 {
		err = fmt.Errorf("%s is %w", a.Object, storage.ErrNotFound)
	}
	return versions, err
}

type versionsCommand struct{ objectArgs }

func (c *versionsCommand) Run(ctx context.Context) error {
	return c.onLake(ctx, func(plan *planfile.Plan) error {
		versions, err := c.history(ctx, plan.Lake)
		if err != nil {
			return err
		}
		return printResult(versions, c.JSON, describeVersions)
	})
}

func describeVersions(w io.Writer, versions []storage.Version) {
	fmt.Fprintln(w, "OBJECT\tVERSION\tCOMMITTED\tKIND\tROWS\tFILES\tSIZE\tJOB")
	for _, v := range versions {
		kind := string(loader.Incremental)
		switch {
		case v.Restored != nil:
			kind = fmt.Sprint("restore of ", *v.Restored)
		case v.Full:
			kind = string(loader.Full)
		case v.Erased > 0 && v.Erased == v.Number:
			kind = "erase"
		}
		fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%s\t%d\t%s\t%s\n", v.Object, v.Number, v.Time.Format(time.RFC3339), kind,
			humanize.Comma(v.Rows), v.Files, humanize.IBytes(uint64(v.Bytes)), v.Job)
	}
}

type restoreCommand struct {
	objectArgs
	Number int64 `arg:"" name:"version" help:"The version, as lakelift versions lists it."`
}

func (c *restoreCommand) Run(ctx context.Context) error {
	return c.onLake(ctx, func(plan *planfile.Plan) error {
		restored, err := loader.Restore(ctx, plan.LoadPlan, c.Object, c.Number)
		if errors.Is(err, storage.ErrNotFound) {
			return fmt.Errorf("%w; lakelift versions lists those that are kept", err)
		}
		if err != nil {
			return err
		}
		return printResult(restored, c.JSON, func(w io.Writer, v storage.Version) { describeVersions(w, []storage.Version{v}) })
	})
}

type dropCommand struct {
	objectArgs
	Yes bool `help:"Do it. Without this, the command only says what would go."`
}

func (c *dropCommand) Run(ctx context.Context) error {
	return c.onLake(ctx, func(plan *planfile.Plan) error {
		versions, err := c.history(ctx, plan.Lake)
		if err != nil {
			return err
		}
		if latest := versions[len(versions)-1]; !c.Yes {
			return usageError{fmt.Errorf("this would remove %s for good (rows: %s, versions: %d), and its bad records; add --yes to do it",
				latest.Object, humanize.Comma(latest.Rows), len(versions))}
		}
		removed, err := loader.Drop(ctx, plan.LoadPlan, c.Object)
		if err != nil {
			return err
		}
		return printResult(removed, c.JSON, describeRemovals)
	})
}

type rebuildCommand struct {
	planFile
	JSON bool `help:"Print the result as JSON."`
}

func (c *rebuildCommand) Run(ctx context.Context) error {
	return c.onLake(ctx, func(plan *planfile.Plan) error {
		if plan.Absent {
			return errors.New("there is no lake to rebuild a catalog from")
		}
		objects, err := plan.Lake.Objects(ctx)
		if err != nil {
			return err
		}
		return printResult(objects, c.JSON, describeVersions)
	}, storage.WithRebuild())
}
