//go:build !unix

package spark

import "os/exec"

// runWithChildren has no process groups here, so cancelling ends the command alone.
func runWithChildren(cmd *exec.Cmd) error { return cmd.Run() }
