//go:build unix

package spark

import (
	"os/exec"
	"syscall"
)

// runWithChildren runs a command so that what it starts, such as a Python
// interpreter, ends with it. A driver that is asked to end stops its executors.
func runWithChildren(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	return cmd.Run()
}
