package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback has the disk begin on a part of a file, so that the sync at its
// end finds little left to do. That sync reports any fault.
func startWriteback(file *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}
