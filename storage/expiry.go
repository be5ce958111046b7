package storage

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// expiry is the transaction in which a cleanup takes from the catalog what is past
// retention of one object. From then on nobody can open it, and its files may go.
type expiry struct {
	cleanup
	object string
	latest *versionRecord // nil if it has none

	// Kept are all versions from floor on, and the held ones before. The floor
	// is -1 while even the first is within retention.
	floor int64
	held  []int64

	// What it took.
	versions   []int64
	deadDrafts []string

	// What is still in use: drafts by id, files by the digest of their path, and
	// the files of dropped tables by their name in the lake.
	drafts, files, dropped map[string]bool
}

// errRehearsed rolls the transaction of a dry run back.
var errRehearsed = errors.New("dry run")

// mark returns [ErrDiverged], and takes nothing, if the log was seen to go on to
// a version after the catalog's. Which files that needs, the catalog cannot say.
func (e *expiry) mark(ctx context.Context, logged int64) error {
	err := e.catalog.write(ctx, func(tx *transaction) (err error) {
		if e.latest, err = version(ctx, tx.statements, e.object, latest); err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if logged >= 0 && (e.latest == nil || logged > e.latest.Number) {
			return ErrDiverged
		}
		steps := []func(context.Context, *transaction) error{e.expireDrafts}
		if e.latest != nil {
			steps = append(steps, e.expireVersions, e.expireFiles, e.expireState)
		}
		for _, step := range steps {
			if err := step(ctx, tx); err != nil {
				return err
			}
		}
		if e.dropped, err = droppedFiles(ctx, tx.statements, e.object); err == nil && e.spec.DryRun {
			return errRehearsed
		}
		return err
	})
	if errors.Is(err, errRehearsed) {
		return nil
	}
	return err
}

// dooms reports whether a file in the table's folder is ours and of no more use.
func (e *expiry) dooms(name string, entry StoreEntry) bool {
	switch draft := draftOf(name); {
	case draft == "" || e.drafts[draft]:
		return false
	case slices.Contains(e.deadDrafts, draft):
		return true
	default:
		return e.latest != nil && !e.files[digest(name)] && !e.dropped[entry.Name] && entry.Modified.UnixMilli() <= e.cutoff
	}
}

func (e *expiry) expireDrafts(ctx context.Context, tx *transaction) (err error) {
	e.deadDrafts, err = scalars[string](ctx, tx.statements, `SELECT id FROM lakelift_drafts WHERE object = ? AND touched <= ?
		AND object NOT IN (SELECT object FROM lakelift_leases WHERE expires > {now})`, e.object, e.cutoff)
	if err != nil {
		return err
	}
	for _, id := range e.deadDrafts {
		// Its job, should it wake up, must find that it has lost the lease.
		if err := tx.exec(ctx, `DELETE FROM lakelift_leases WHERE object = ?`, e.object); err != nil {
			return err
		}
		if err := tx.dropDraft(ctx, e.object, id); err != nil {
			return err
		}
	}
	live, err := scalars[string](ctx, tx.statements, `SELECT id FROM lakelift_drafts WHERE object = ?`, e.object)
	e.drafts = map[string]bool{}
	for _, id := range live {
		e.drafts[id] = true
	}
	return err
}

func (e *expiry) expireVersions(ctx context.Context, tx *transaction) error {
	// The entry of a pending version is derived from the version before as well.
	all, allErr := scalars[int64](ctx, tx.statements, `SELECT version FROM lakelift_versions WHERE object = ? ORDER BY version`, e.object)
	young, youngErr := scalars[int64](ctx, tx.statements, `SELECT version FROM lakelift_versions WHERE object = ? AND committed > ?
		UNION SELECT version FROM lakelift_pending WHERE object = ?`, e.object, e.cutoff, e.object)
	pinned, pinnedErr := scalars[int64](ctx, tx.statements, `SELECT version FROM lakelift_pins WHERE object = ? AND expires > {now}`, e.object)
	if err := errors.Join(allErr, youngErr, pinnedErr); err != nil {
		return err
	}
	aged, _ := slices.BinarySearch(all, slices.Min(append(young, never)))
	if e.floor = -1; aged == 0 {
		return nil
	}
	e.floor = all[aged-1]
	for _, number := range all[:aged-1] {
		if slices.Contains(pinned, number) || slices.Contains(e.needed[e.object], number) {
			e.held = append(e.held, number)
		} else {
			e.versions = append(e.versions, number)
		}
	}
	if err := e.deleteUnheld(ctx, tx, "lakelift_versions", "version", "version + 1", e.floor); err != nil {
		return err
	}
	return tx.exec(ctx, `DELETE FROM lakelift_changes WHERE object = ? AND version <= ?`, e.object, e.oldest())
}

// oldest returns the number that no kept version is below.
func (e *expiry) oldest() int64 { return slices.Min(append([]int64{e.floor}, e.held...)) }

// deleteUnheld deletes the rows whose span of versions, from start up to but not
// including end, is over by a version and has no held one in it.
func (e *expiry) deleteUnheld(ctx context.Context, tx *transaction, table, start, end string, by int64) error {
	after := int64(-1)
	for _, limit := range append(slices.Clone(e.held), by) {
		err := tx.exec(ctx, fmt.Sprintf(`DELETE FROM %s WHERE object = ? AND %s > ? AND %s <= ?`, table, start, end), e.object, after, min(limit, by))
		if err != nil {
			return err
		}
		after = limit
	}
	return nil
}

func (e *expiry) expireFiles(ctx context.Context, tx *transaction) error {
	if err := e.deleteUnheld(ctx, tx, "lakelift_files", "added", "removed", e.floor); err != nil {
		return err
	}
	digests, err := scalars[string](ctx, tx.statements, `SELECT digest FROM lakelift_files WHERE object = ?`, e.object)
	e.files = make(map[string]bool, len(digests))
	for _, d := range digests {
		e.files[d] = true
	}
	if err == nil && e.latest != nil {
		// No damage to the catalog may cost the table a file.
		var live []File
		live, err = liveFiles(ctx, tx.statements, e.latest)
		for _, file := range live {
			e.files[digest(file.Path)] = true
		}
	}
	if err != nil {
		return err
	}
	return tx.each(ctx, func(rows *sql.Rows) error {
		var file struct{ Vector *Vector }
		err := rows.Scan(fromJSON(&file))
		if file.Vector != nil {
			e.files[digest(file.Vector.Path())] = true
		}
		return err
	}, `SELECT record FROM lakelift_files WHERE object = ? AND record LIKE ?`, e.object, `%"vector":%`)
}

// expireState spares the entries that ended at the floor, since the next log
// entry may have to tell of their end. It notes the files that the others need.
func (e *expiry) expireState(ctx context.Context, tx *transaction) error {
	if err := e.deleteUnheld(ctx, tx, "lakelift_state", "added", "removed", e.floor-1); err != nil {
		return err
	}
	return tx.each(ctx, func(rows *sql.Rows) error {
		var added, removed int64
		var value []byte
		if err := rows.Scan(&added, &removed, &value); err != nil {
			return err
		}
		if removed <= e.floor && !slices.ContainsFunc(e.held, func(h int64) bool { return added <= h && h < removed }) {
			return nil
		}
		var needs Needs
		err := json.Unmarshal(value, &needs)
		for _, path := range needs.Files {
			e.files[digest(path)] = true
		}
		return err
	}, `SELECT added, removed, value FROM lakelift_state WHERE object = ? AND scope = ?`, e.object, needsScope)
}
