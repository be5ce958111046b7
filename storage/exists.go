package storage

import (
	"context"
	"errors"
	"io/fs"
)

// Exists reports whether store holds a lake. Unlike [Open], it creates none.
func Exists(ctx context.Context, store Store) (bool, error) {
	_, err := readAll(ctx, store, identityFile)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
