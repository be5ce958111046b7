package storage

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// sealRecord is a draft as it stood when its extraction was complete.
type sealRecord struct {
	Files    []File          `json:"files"`
	State    stateEntries    `json:"state"`
	Overrule bool            `json:"overrule,omitempty"`
	Note     json.RawMessage `json:"note"`

	// used says that the draft's fate is that of these rows. It is not so for a
	// draft that only took over the chunks of a sealed one.
	used bool
}

// Seal records that the draft's extraction is complete, so that it outlives this
// process: its files and state so far, and a note in JSON of what they are. It
// supersedes what earlier jobs sealed. Call it before any row is added or removed.
func (d *Draft) Seal(ctx context.Context, note []byte) error {
	d.mu.Lock()
	seal := &sealRecord{Files: slices.Clone(d.written), State: d.state, Overrule: d.spec.Overrule, Note: note, used: true}
	d.sealed = seal
	d.mu.Unlock()
	err := d.lease.write(ctx, func(tx *transaction) error {
		if err := tx.exec(ctx, `DELETE FROM lakelift_seals WHERE draft = ?`, d.record.ID); err != nil {
			return err
		}
		if err := tx.exec(ctx, `INSERT INTO lakelift_seals (draft, record) VALUES (?, ?)`, d.record.ID, asJSON(seal)); err != nil {
			return err
		}
		return tx.touchDraft(ctx, d.key(), d.record.ID)
	})
	if err == nil {
		d.discardRivals(ctx)
	}
	return err
}

func (d *Draft) discardRivals(ctx context.Context) {
	for _, rival := range d.rivals {
		if err := d.lease.discard(ctx, d.key(), rival); err != nil {
			d.lease.lake.log.WarnContext(ctx, "draft not discarded", "object", d.spec.Object, "error", err)
		}
	}
	d.rivals = nil
}

// Sealed reopens the draft that an earlier job sealed last and did not commit,
// and returns it with its note. Whether it is full, and may overrule, is as it
// was then. The error is [ErrNotFound] if there is none that is newer than the
// object's last commit and has the definition in spec.
func (l *Lease) Sealed(ctx context.Context, spec DraftSpec) (*Draft, []byte, error) {
	object := objectKey(spec.Object)
	earlier, err := l.leftovers(ctx, object)
	if err != nil {
		return nil, nil, err
	}
	current, err := revision(ctx, l.lake.catalog.statements, object)
	if err != nil {
		return nil, nil, err
	}
	none := fmt.Errorf("an uncommitted extraction of %s is %w", spec.Object, ErrNotFound)
	at := slices.IndexFunc(earlier, func(old leftover) bool {
		return old.seal != nil && old.Revision == current && old.Definition == spec.Definition
	})
	if at < 0 {
		return nil, nil, none
	}
	old := earlier[at]
	spec.Full, spec.Overrule = old.Full, old.seal.Overrule
	d, err := l.newDraft(ctx, spec)
	if err != nil {
		return nil, nil, err
	}
	if !d.continues(old) {
		return nil, nil, none
	}
	old.seal.used = true
	maps.Copy(d.state, old.seal.State)
	return d, old.seal.Note, d.become(ctx, old)
}
