package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/loader/planfile"
)

type discoverCommand struct {
	URL string `arg:"" help:"A database's or a bucket's URL, or a folder. In single quotes it may refer to environment variables, as in a plan."`
}

func (c *discoverCommand) Run(ctx context.Context) error {
	source, err := newReader().OpenSource(ctx, c.URL)
	if err != nil {
		return usageError{err}
	}
	if closer, ok := source.(io.Closer); ok {
		defer closer.Close()
	}
	discoverer, ok := source.(connector.Discoverer)
	if !ok {
		return usageError{errors.New("this kind of source cannot list what it holds; write its plan by hand")}
	}
	found, err := discoverer.Discover(ctx)
	if err != nil {
		return err
	}
	if len(found.Tables) == 0 {
		return errors.New("found nothing to load there")
	}
	variables, err := planfile.WriteDiscovery(os.Stdout, c.URL, found)
	for _, name := range variables {
		if _, set := os.LookupEnv(name); !set {
			fmt.Fprintf(os.Stderr, "The plan holds no secret: set %s before you run it.\n", name)
		}
	}
	return err
}
