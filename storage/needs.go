package storage

import (
	"context"
	"encoding/json"
	"time"
)

// Needs are saved as an entry of state, and so are versioned, restored and
// rebuilt with the rest.
const (
	needsScope = "lake"
	needsEntry = "needs"
)

// Needs is what an object's next load reads beside its rows. Cleanup keeps it,
// whatever the retention.
type Needs struct {
	// Files are paths in the object's own folder.
	Files []string `json:"files,omitempty"`

	// Versions are those of other objects, by name, that it counts changes from.
	Versions map[string]int64 `json:"versions,omitempty"`

	// Retention is that of the plan which loaded it, if that has one.
	Retention time.Duration `json:"retention,omitempty"`
}

// Needs returns those of an object's last commit.
func (l *Lake) Needs(ctx context.Context, object string) (needs Needs, err error) {
	entries, err := l.State(ctx, object, needsScope)
	if err != nil || entries[needsEntry] == "" {
		return needs, err
	}
	err = json.Unmarshal([]byte(entries[needsEntry]), &needs)
	return needs, err
}

// SetNeeds replaces the object's needs as of the commit.
func (d *Draft) SetNeeds(needs Needs) {
	var data []byte
	if len(needs.Files)+len(needs.Versions) > 0 || needs.Retention > 0 {
		data, _ = json.Marshal(needs) // text and numbers always marshal
	}
	d.SetState(needsScope, map[string]string{needsEntry: string(data)})
}

// neededVersions returns the versions that other objects need, by object.
func neededVersions(ctx context.Context, s statements) (map[string][]int64, error) {
	all, err := scalars[string](ctx, s, `SELECT value FROM lakelift_state
		WHERE object IN (SELECT object FROM lakelift_objects) AND removed = ? AND scope = ?`, never, needsScope)
	needed := map[string][]int64{}
	for _, text := range all {
		var needs Needs
		if err := json.Unmarshal([]byte(text), &needs); err != nil {
			return nil, damagedCatalog("%v", err)
		}
		for object, number := range needs.Versions {
			needed[objectKey(object)] = append(needed[objectKey(object)], number)
		}
	}
	return needed, err
}
