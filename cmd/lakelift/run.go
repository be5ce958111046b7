package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lakelift/lakelift/loader"
)

type runCommand struct {
	planFlags
	Mode  loader.Mode `placeholder:"MODE" help:"incremental (the default) or full."`
	Reset []string    `placeholder:"S.O" help:"Load these objects afresh, even if they are protected from a full load."`
}

func (c *runCommand) Run(ctx context.Context) error {
	adjust := func(plan *loader.LoadPlan) { plan.Mode, plan.Reset = c.Mode, c.Reset }
	return c.with(ctx, adjust, func(plan loader.LoadPlan) error {
		progress := newProgress(os.Stderr)
		plan.Progress = progress.show
		report, err := loader.Run(ctx, plan)
		progress.end()
		if report == nil {
			return err
		}
		return errors.Join(err, printResult(report, c.JSON, describeReport))
	})
}

func describeReport(w io.Writer, report *loader.Report) {
	fmt.Fprintln(w, "OBJECT\tSTATUS\tMODE\tREAD\tINSERTED\tUPDATED\tDUPLICATES\tDELETED\tROWS\tWRITTEN\tTIME")
	for _, o := range report.Objects {
		var took time.Duration
		for _, phase := range o.Phases {
			took += phase
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t", o.Object, o.Status, o.Mode)
		for _, rows := range []int64{o.Read, o.Inserted, o.Updated, o.Duplicates, o.Deleted, o.Rows} {
			fmt.Fprint(w, humanize.Comma(rows), "\t")
		}
		fmt.Fprintf(w, "%s\t%s\n", humanize.IBytes(uint64(o.Bytes)), took.Round(time.Millisecond))
	}
	for _, o := range report.Objects {
		for _, remark := range remarks(o) {
			fmt.Fprintf(w, "%s: %s\n", o.Object, printable(remark))
		}
	}
}

// remarks returns what an object's report holds beyond its figures.
func remarks(o loader.ObjectReport) (list []string) {
	if o.SetAside > 0 {
		list = append(list, "records set aside: "+humanize.Comma(o.SetAside))
	}
	for _, name := range slices.Sorted(maps.Keys(o.Counts)) {
		list = append(list, name+": "+humanize.Comma(o.Counts[name]))
	}
	return slices.Concat(list, o.ColumnChanges, o.Notes)
}
