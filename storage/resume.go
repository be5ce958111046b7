package storage

import (
	"context"
	"errors"
	"path"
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
// that is the same load and has finished chunks, and discards the others.
func (d *Draft) takeOver(ctx context.Context) (resumed bool, err error) {
	catalog := d.lease.lake.catalog.statements
	earlier, err := records[draftRecord](ctx, catalog, `SELECT record FROM lakelift_drafts WHERE object = ?`, d.key())
	if err != nil {
		return false, err
	}
	for _, old := range earlier {
		d.interrupted = d.interrupted || old.Full && d.record.Full
		chunks, err := records[FinishedChunk](ctx, catalog, `SELECT record FROM lakelift_chunks WHERE draft = ? ORDER BY dataset, chunk`, old.ID)
		if err != nil {
			return false, err
		}
		same := d.record
		same.ID = old.ID
		if resumed || len(chunks) == 0 || old != same {
			if err := d.lease.discard(ctx, d.key(), old); err != nil {
				return false, err
			}
			continue
		}
		resumed, d.record, d.finished = true, old, chunks
		for _, chunk := range chunks {
			d.written = append(d.written, chunk.Files...)
		}
		if err := d.lease.sweep(ctx, old, d.written); err != nil {
			return false, err
		}
	}
	return resumed, nil
}

// Abandon ends a draft whose load was cut short. One with finished chunks is
// left for the next job, and any other is discarded.
func (d *Draft) Abandon(ctx context.Context) {
	d.mu.Lock()
	resumable := len(d.finished) > 0
	d.mu.Unlock()
	if !resumable {
		d.Discard(ctx)
	}
}

// Discard deletes the draft and its files, even if ctx has ended. It does
// nothing after a commit. What it cannot delete, the next draft will.
func (d *Draft) Discard(ctx context.Context) {
	if d.committed {
		return
	}
	ctx, cancel := detach(ctx)
	defer cancel()
	if err := d.lease.discard(ctx, d.key(), d.record); err != nil && !errors.Is(err, ErrLeaseLost) {
		d.lease.lake.log.WarnContext(ctx, "draft not discarded", "object", d.spec.Object, "error", err)
	}
}

// discard deletes a draft's files only once the catalog, behind the fence, has
// said that it was not committed and has made sure that nobody resumes it. A
// commit whose answer was lost may well have happened.
func (l *Lease) discard(ctx context.Context, object string, draft draftRecord) error {
	var registered int
	err := l.write(ctx, func(tx *transaction) error {
		err := tx.row(ctx, `SELECT count(*) FROM lakelift_drafts WHERE object = ? AND id = ?`, object, draft.ID).Scan(&registered)
		if err != nil {
			return err
		}
		return tx.exec(ctx, `DELETE FROM lakelift_chunks WHERE draft = ?`, draft.ID)
	})
	if err != nil || registered == 0 {
		return err
	}
	if err := l.sweep(ctx, draft, nil); err != nil {
		return err
	}
	return l.write(ctx, func(tx *transaction) error { return tx.dropDraft(ctx, object, draft.ID) })
}

func (tx *transaction) dropDraft(ctx context.Context, object, id string) error {
	if err := tx.exec(ctx, `DELETE FROM lakelift_chunks WHERE draft = ?`, id); err != nil {
		return err
	}
	return tx.exec(ctx, `DELETE FROM lakelift_drafts WHERE object = ? AND id = ?`, object, id)
}

// sweep deletes a draft's files, but for those to keep. It knows them by name,
// so it finds the half-written ones too.
func (l *Lease) sweep(ctx context.Context, draft draftRecord, keep []File) error {
	kept := paths(keep)
	var doomed []string
	for _, dir := range []string{draft.loadDir(), draft.rewrittenDir()} {
		for entry, err := range l.lake.store.List(ctx, draft.Root+"/"+dir+"/") {
			if err != nil {
				return err
			}
			if strings.HasPrefix(path.Base(entry.Name), draft.filePrefix()) && !kept[strings.TrimPrefix(entry.Name, draft.Root+"/")] {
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
