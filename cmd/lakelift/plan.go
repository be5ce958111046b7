package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/lakelift/lakelift/loader"
)

// planFlags are those of every command that works on a plan.
type planFlags struct {
	Plan   string            `arg:"" help:"The plan file."`
	Schema []string          `placeholder:"S" help:"Only these schemas."`
	Object []string          `placeholder:"S.O" help:"Only these objects."`
	Var    map[string]string `placeholder:"NAME=VALUE" mapsep:"none" help:"Set one of the plan's variables."`
	JSON   bool              `help:"Print the result as JSON."`
}

// Validate is called by kong.
func (f *planFlags) Validate() error {
	if i := slices.IndexFunc(f.Object, func(name string) bool { return !strings.Contains(name, ".") }); i >= 0 {
		return fmt.Errorf("--object %s: write it as schema.object", f.Object[i])
	}
	return nil
}

// with opens the plan for the length of work. If there is an adjust, it is
// called first, so that a wrong flag is refused before a lake is made.
func (f *planFlags) with(ctx context.Context, adjust func(*loader.LoadPlan), work func(loader.LoadPlan) error) error {
	plan, err := newReader().Read(f.Plan)
	if err != nil {
		return err
	}
	plan.Only = slices.Concat(f.Schema, f.Object)
	plan.Variables = override(plan.Variables, f.Var)
	plan.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	limitHeap(plan.Memory)
	if adjust != nil {
		adjust(&plan.LoadPlan)
	}
	if err := plan.Open(ctx); err != nil {
		return err
	}
	err = work(plan.LoadPlan)
	return errors.Join(err, plan.Close())
}

// limitHeap makes the garbage collector keep to the budget, with room for what
// no budget counts. GOMEMLIMIT has the last word.
func limitHeap(budget *loader.Budget) {
	const least, room = 192 << 20, 64 << 20
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(budget.Size(), least) + room)
	}
}

// override lays the call's variables over the plan's. Names match in any letter case.
func override(ofPlan, ofCall map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, ofPlan)
	for name, value := range ofCall {
		for declared := range ofPlan {
			if strings.EqualFold(declared, name) {
				name = declared
			}
		}
		all[name] = value
	}
	return all
}
