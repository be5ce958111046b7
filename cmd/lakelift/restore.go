package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/planfile"
	"github.com/lakelift/lakelift/storage"
)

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
