package connector

import (
	"context"

	"github.com/lakelift/lakelift/schema"
)

// ProgramRunner is an [Engine] that also runs programs.
type ProgramRunner interface {
	// RunProgram is [Engine.Run] for a program. The inputs are those that it
	// names, in its order, and none is a view. Unlike a script, a program can do
	// whatever its user may.
	RunProgram(ctx context.Context, p schema.Program, inputs []Input, variables map[string]string, out Output) (Result, error)
}
