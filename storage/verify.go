package storage

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/lakelift/lakelift/internal/parquetio"
)

// Verify checks every byte of one of the snapshot's files before an engine, which
// heeds no checksum, reads it at location: its own, or that of a copy. A formula
// file goes with the zero File. A location that is not local is passed.
func (s *Snapshot) Verify(file File, location string) error {
	if !filepath.IsAbs(location) {
		return nil
	}
	return s.lake.verified.once(location, func() error {
		f, err := os.Open(location)
		if err != nil {
			return err
		}
		defer f.Close()
		info, err := f.Stat()
		if err != nil {
			return err
		}
		return verify(folderReader{f, info.Size()}, file)
	})
}

func verify(r StoreReader, file File) error {
	if file.Checksum != 0 {
		return parquetio.CheckBytes(r, r.Size(), file.Checksum)
	}
	parquet, err := parquetio.Open(r, r.Size())
	if err != nil {
		return err
	}
	return parquet.Verify()
}

const (
	// verdictTerm is how long a file that was read whole counts as sound.
	verdictTerm = 10 * time.Minute
	maxVerdicts = 50_000
)

// verdicts remembers the files that were found sound, by location.
type verdicts struct {
	mu    sync.Mutex
	sound map[string]verdict
}

type verdict struct{ reached, modified time.Time }

// once calls check, unless that has lately passed and the file is not known to have changed.
func (v *verdicts) once(location string, check func() error) error {
	now := verdict{reached: time.Now()}
	if info, err := os.Stat(location); err == nil {
		now.modified = info.ModTime()
	}
	v.mu.Lock()
	last := v.sound[location]
	v.mu.Unlock()
	if last.modified.Equal(now.modified) && now.reached.Sub(last.reached) < verdictTerm {
		return nil
	}
	if err := check(); err != nil {
		return fmt.Errorf("%s: %w", location, err)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.sound == nil || len(v.sound) == maxVerdicts {
		v.sound = map[string]verdict{}
	}
	v.sound[location] = now
	return nil
}
