package storage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"
)

// A record's checksum cannot show that the record is missing, or has strayed into
// another version. A fingerprint does: it is the sum of a hash of each member of a
// set, so it depends on no order, and follows a change without the other members.

func filesFingerprint(files []File) string {
	var sum uint64
	for _, f := range files {
		text := fmt.Appendf(nil, "%s %d %d %d", f.ID(), f.Rows, f.Dataset, f.Checksum)
		for _, column := range slices.Sorted(maps.Keys(f.Partition)) {
			if value := f.Partition[column]; value != nil {
				text = fmt.Appendf(text, " %s=%s", column, *value)
			}
		}
		sum += xxh3.Hash(text)
	}
	return spellFingerprint(sum)
}

// spellFingerprint gives the empty set the empty text.
func spellFingerprint(sum uint64) string {
	if sum == 0 {
		return ""
	}
	return strconv.FormatUint(sum, 16)
}

// fingerprintScope is the scope of state that holds the fingerprint of each other one.
const fingerprintScope = "#"

func entriesSum(entries map[string]string) (sum uint64) {
	for name, value := range entries {
		if value != "" {
			sum += xxh3.HashStringSeed(value, xxh3.HashString(name))
		}
	}
	return sum
}

// check compares whole scopes with their fingerprints.
func (e stateEntries) check(object string, scopes ...string) error {
	for _, scope := range scopes {
		if scope != fingerprintScope && spellFingerprint(entriesSum(e[scope])) != e[fingerprintScope][scope] {
			return damagedCatalog("the state of %s fails its checksum", object)
		}
	}
	return nil
}

// nextFingerprints returns those that the scopes will have after some changes.
func (tx *transaction) nextFingerprints(ctx context.Context, object string, changes stateEntries) (map[string]string, error) {
	const current = `object = ? AND removed = ? AND scope = ?`
	saved, err := stateWhere(ctx, tx.statements, current, object, never, fingerprintScope)
	if err != nil {
		return nil, err
	}
	next := map[string]string{}
	for scope, entries := range changes {
		before := saved[fingerprintScope][scope]
		sum, _ := strconv.ParseUint(before, 16, 64) // zero for none, and damage shows at the next read
		for names := range slices.Chunk(slices.Collect(maps.Keys(entries)), batchSize) {
			if before == "" {
				break
			}
			args := []any{object, never, scope}
			for _, name := range names {
				args = append(args, digest(name))
			}
			replaced, err := stateWhere(ctx, tx.statements, current+` AND digest IN `+placeholders(len(names)), args...)
			if err != nil {
				return nil, err
			}
			sum -= entriesSum(replaced[scope])
		}
		if after := spellFingerprint(sum + entriesSum(entries)); after != before {
			next[scope] = after
		}
	}
	return next, nil
}
