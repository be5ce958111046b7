package storage

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// FinishedChunk is a part of a full load that need not be read again.
type FinishedChunk struct {
	Dataset int `json:"dataset"`
	Chunk   int `json:"chunk"`

	// Token is what the source needs to carry on the same load.
	Token string `json:"token"`

	Files []File `json:"files"`
}

// Finish records a chunk, so that it outlives this process.
func (d *Draft) Finish(ctx context.Context, chunk FinishedChunk) error {
	err := d.lease.write(ctx, func(tx *transaction) error {
		return tx.exec(ctx, `INSERT INTO lakelift_chunks (draft, dataset, chunk, record) VALUES (?, ?, ?, ?)`,
			d.record.ID, chunk.Dataset, chunk.Chunk, asJSON(chunk))
	})
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.finished = append(d.finished, chunk)
	return nil
}

// Finished returns a dataset's recorded chunks, those of interrupted jobs included.
func (d *Draft) Finished(dataset int) []FinishedChunk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(d.finished), func(c FinishedChunk) bool { return c.Dataset != dataset })
}

// Forget drops a dataset's recorded chunks, when its load starts over.
func (d *Draft) Forget(ctx context.Context, dataset int) error {
	if len(d.Finished(dataset)) == 0 {
		return nil
	}
	d.mu.Lock()
	d.finished = slices.DeleteFunc(d.finished, func(c FinishedChunk) bool { return c.Dataset == dataset })
	d.mu.Unlock()
	return d.lease.write(ctx, func(tx *transaction) error {
		return tx.exec(ctx, `DELETE FROM lakelift_chunks WHERE draft = ? AND dataset = ?`, d.record.ID, dataset)
	})
}

// Interrupted reports whether the draft found an interrupted full load of its
// object, whether or not it could take over any chunks.
func (d *Draft) Interrupted() bool { return d.interrupted }

// takeOver goes through the drafts that earlier jobs left. It becomes the one
// that is the same load and has finished chunks. One that a load from staging
// could use stays until this draft can stand in for it, and the others go.
func (d *Draft) takeOver(ctx context.Context) (resumed bool, err error) {
	earlier, err := d.lease.leftovers(ctx, d.key())
	if err != nil {
		return false, err
	}
	for _, old := range earlier {
		d.interrupted = d.interrupted || old.Full && d.record.Full
		switch {
		case !resumed && len(old.chunks) > 0 && d.continues(old):
			resumed, err = true, d.become(ctx, old)
		case old.seal != nil && old.Revision == d.record.Revision:
			d.rivals = append(d.rivals, old.draftRecord)
		default:
			err = d.lease.discard(ctx, d.key(), old.draftRecord)
		}
		if err != nil {
			return false, err
		}
	}
	return resumed, nil
}

// leftover is a draft that an earlier job left.
type leftover struct {
	draftRecord
	chunks []FinishedChunk
	seal   *sealRecord
}

func (l *Lease) leftovers(ctx context.Context, object string) ([]leftover, error) {
	catalog := l.lake.catalog.statements
	all, err := records[leftover](ctx, catalog, `SELECT record FROM lakelift_drafts WHERE object = ? ORDER BY touched DESC`, object)
	if err != nil {
		return nil, err
	}
	for i, old := range all {
		chunks, chunksErr := records[FinishedChunk](ctx, catalog, `SELECT record FROM lakelift_chunks WHERE draft = ? ORDER BY dataset, chunk`, old.ID)
		seals, sealsErr := records[*sealRecord](ctx, catalog, `SELECT record FROM lakelift_seals WHERE draft = ?`, old.ID)
		if err := errors.Join(chunksErr, sealsErr); err != nil {
			return nil, err
		}
		if all[i].chunks = chunks; len(seals) > 0 {
			all[i].seal = seals[0]
		}
	}
	return all, nil
}

// continues reports whether old is the same load, on the same base.
func (d *Draft) continues(old leftover) bool {
	same := d.record
	same.ID = old.ID
	return old.draftRecord == same
}

func (d *Draft) become(ctx context.Context, old leftover) error {
	d.record, d.finished, d.sealed = old.draftRecord, old.chunks, old.seal
	d.written = d.lasting()
	return d.lease.trim(ctx, d.key(), d.record, d.written, len(d.finished) > 0)
}

// lasting returns the files that a later job could use.
func (d *Draft) lasting() (files []File) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, chunk := range d.finished {
		files = append(files, chunk.Files...)
	}
	if d.sealed != nil {
		files = append(except(files, d.sealed.Files), d.sealed.Files...)
	}
	return files
}

// Abandon ends a draft whose load was cut short, even if ctx has ended. Its
// finished chunks and what was sealed are left for a later job, and the rest is
// discarded. It does nothing after a commit.
func (d *Draft) Abandon(ctx context.Context) {
	d.end(ctx, len(d.finished) > 0, d.sealed != nil)
}

// Shelve is [Draft.Abandon] for a load that failed, and so must not be resumed:
// it leaves only what was sealed.
func (d *Draft) Shelve(ctx context.Context) { d.end(ctx, false, d.sealed != nil) }

// Discard deletes the draft and its files, even if ctx has ended, but for an
// earlier job's sealed extraction that it has not used. It does nothing after a
// commit. What it cannot delete, the next draft will.
func (d *Draft) Discard(ctx context.Context) {
	d.end(ctx, false, d.sealed != nil && !d.sealed.used)
}

func (d *Draft) end(ctx context.Context, keepChunks, keepSeal bool) {
	if d.committed {
		return
	}
	ctx, cancel := detach(ctx)
	defer cancel()
	var err error
	if keepChunks || keepSeal {
		err = d.lease.trim(ctx, d.key(), d.record, d.lasting(), keepChunks)
	} else {
		err = d.lease.discard(ctx, d.key(), d.record)
	}
	if err != nil && !errors.Is(err, ErrLeaseLost) {
		d.lease.lake.log.WarnContext(ctx, "draft not discarded", "object", d.spec.Object, "error", err)
	}
}

// trim deletes a draft's files, but for those to keep, only once the catalog has
// said, behind the fence, that it was not committed. A commit whose answer was
// lost may well have happened.
func (l *Lease) trim(ctx context.Context, object string, draft draftRecord, keep []File, keepChunks bool) error {
	var registered []string
	err := l.write(ctx, func(tx *transaction) (err error) {
		if registered, err = scalars[string](ctx, tx.statements, `SELECT id FROM lakelift_drafts WHERE object = ? AND id = ?`, object, draft.ID); err != nil {
			return err
		}
		if !keepChunks {
			if err := tx.exec(ctx, `DELETE FROM lakelift_chunks WHERE draft = ?`, draft.ID); err != nil {
				return err
			}
		}
		return tx.touchDraft(ctx, object, draft.ID)
	})
	if err != nil || len(registered) == 0 {
		return err
	}
	return l.sweep(ctx, draft, keep)
}

// discard deletes a draft and its files, once nobody can take it over.
func (l *Lease) discard(ctx context.Context, object string, draft draftRecord) error {
	err := l.write(ctx, func(tx *transaction) error {
		return tx.exec(ctx, `DELETE FROM lakelift_seals WHERE draft = ?`, draft.ID)
	})
	if err == nil {
		err = l.trim(ctx, object, draft, nil, false)
	}
	if err != nil {
		return err
	}
	return l.write(ctx, func(tx *transaction) error { return tx.dropDraft(ctx, object, draft.ID) })
}

func (tx *transaction) touchDraft(ctx context.Context, object, id string) error {
	return tx.exec(ctx, `UPDATE lakelift_drafts SET touched = {now} WHERE object = ? AND id = ?`, object, id)
}

func (tx *transaction) dropDraft(ctx context.Context, object, id string) error {
	for _, table := range []string{"lakelift_chunks", "lakelift_seals"} {
		if err := tx.exec(ctx, `DELETE FROM `+table+` WHERE draft = ?`, id); err != nil {
			return err
		}
	}
	return tx.exec(ctx, `DELETE FROM lakelift_drafts WHERE object = ? AND id = ?`, object, id)
}

// sweep deletes a draft's files, but for those to keep. It knows them by name,
// so it finds the half-written ones too, and an engine's scratch folder.
func (l *Lease) sweep(ctx context.Context, draft draftRecord, keep []File) error {
	kept := paths(keep)
	var doomed []string
	for _, dir := range []string{draft.loadDir(), draft.rewrittenDir(), draft.vectorDir()} {
		for entry, err := range l.lake.store.List(ctx, draft.Root+"/"+dir+"/") {
			if err != nil {
				return err
			}
			if (dir == draft.vectorDir() || strings.Contains(entry.Name, "/"+draft.filePrefix())) && !kept[strings.TrimPrefix(entry.Name, draft.Root+"/")] {
				doomed = append(doomed, entry.Name)
			}
		}
	}
	// The fence, checked after the listing, shows that no listed file is a later holder's.
	if err := l.fence(ctx, l.lake.catalog.statements); err != nil {
		return err
	}
	for _, name := range doomed {
		if err := l.lake.store.Delete(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
