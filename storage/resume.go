package storage

import (
	"context"
	"errors"
	"slices"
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
