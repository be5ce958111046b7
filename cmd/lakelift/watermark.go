package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/lakelift/lakelift/loader"
)

type watermarkCommand struct {
	planFlags
	To      *string `placeholder:"VALUE" help:"Move the watermark of one --object back, so that its next load reads again from this value."`
	Column  string  `placeholder:"NAME" help:"With --to: the cursor column, if there are several."`
	Dataset int     `placeholder:"N" help:"With --to: the dataset, counted from 1, if there are several."`
}

// Validate is called by kong.
func (c *watermarkCommand) Validate() error {
	switch {
	case c.To == nil && (c.Column != "" || c.Dataset != 0):
		return errors.New("--column and --dataset go with --to")
	case c.To != nil && (len(c.Object) != 1 || len(c.Schema) > 0):
		return errors.New("--to needs exactly one --object")
	}
	return c.planFlags.Validate()
}

func (c *watermarkCommand) Run(ctx context.Context) error {
	return c.reading(ctx, nil, func(plan loader.LoadPlan) error {
		if c.To != nil {
			to := loader.Watermark{Object: c.Object[0], Dataset: c.Dataset, Column: c.Column, Value: *c.To}
			if err := loader.Rewind(ctx, plan, to); err != nil {
				return err
			}
		}
		watermarks, err := loader.Watermarks(ctx, plan)
		if err != nil {
			return err
		}
		return printResult(append([]loader.Watermark{}, watermarks...), c.JSON, describeWatermarks)
	})
}

func describeWatermarks(w io.Writer, watermarks []loader.Watermark) {
	fmt.Fprintln(w, "OBJECT\tDATASET\tCURSOR\tWATERMARK")
	for _, m := range watermarks {
		fmt.Fprintf(w, "%s\t%d\t%s\t%s\n", m.Object, m.Dataset, printable(m.Column), printable(m.Value))
	}
}
