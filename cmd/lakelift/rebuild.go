package main

import (
	"context"
	"errors"

	"github.com/lakelift/lakelift/loader/planfile"
	"github.com/lakelift/lakelift/storage"
)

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
