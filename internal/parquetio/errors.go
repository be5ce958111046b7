package parquetio

import (
	"errors"
	"fmt"
)

// ErrDamaged is matched by every error that means the bytes are not a whole and
// valid Parquet file, as opposed to a failure to fetch them or a limit.
var ErrDamaged = errors.New("damaged Parquet file")

var (
	errPageTooLarge   = fmt.Errorf("a page or row is over the limit of %d MiB or %d values", maxPageBytes>>20, maxPageValues)
	errFooterTooLarge = fmt.Errorf("the Parquet footer is over the limit of %d MiB", maxFooterBytes>>20)
	errHeldTooLarge   = fmt.Errorf("the pages to be read together are over the limit of %d GiB", maxHeldBytes>>30)
	errEncrypted      = errors.New("the Parquet file is encrypted; save a copy without encryption")
	errShortPage      = damaged("a page holds fewer values than its header says")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// recoverDamage, when deferred, turns a panic over bad input into *err. The
// decoders and Arrow both check their input by panicking.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged("%v", cause)
	}
}
