package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/planfile"
)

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
