package storage

import (
	"errors"
	"os"
	"syscall"
)

// process identifies a lease's holder, so that its death can be noticed on the
// same machine without waiting for the lease to expire. That is only a
// shortcut: the fence keeps a lake safe whoever is taken for dead.
type process struct {
	// machine is equal for processes whose pids mean the same. It is empty
	// where the system does not say.
	machine string
	pid     int
}

func thisProcess() process {
	p := process{pid: os.Getpid()}
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/pid")
	if bootErr == nil && namespaceErr == nil {
		p.machine = digest(string(boot) + namespace)
	}
	return p
}

// knowsDead reports whether p can tell that other has ended.
func (p process) knowsDead(other process) bool {
	if p.machine == "" || p.machine != other.machine {
		return false
	}
	found, err := os.FindProcess(other.pid)
	if err != nil {
		return false
	}
	defer found.Release() //nolint:errcheck // it only closes a handle
	return errors.Is(found.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
