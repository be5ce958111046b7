package mapping

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/delta"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/storage"
)

// Extended is a version of a table together with its formula columns. With only
// a Snapshot, it is a table that has none.
type Extended struct {
	Snapshot *storage.Snapshot

	// Formulas is nil if there are none.
	Formulas *arrow.Schema

	set   *storage.DDMSet
	files map[string]string // of the formulas, as in a Layer
}

// Extend adds the entry's formulas to a snapshot of its version. The entry is
// one of the set's, and no alias.
func (e *Entry) Extend(set *storage.DDMSet, s *storage.Snapshot) (Extended, error) {
	if len(e.Formulas) == 0 {
		return Extended{Snapshot: s}, nil
	}
	x, err := e.Layers[len(e.Layers)-1].Extend(set, s)
	if err != nil {
		return x, err
	}
	names := make([]string, len(e.Formulas))
	for i, f := range e.Formulas {
		names[i] = f.Name
	}
	x.Formulas, err = laketype.Pick(x.Formulas, names)
	return x, err
}

// Extend adds all of the layer's columns to a snapshot of the version that it
// was computed for.
func (l *Layer) Extend(set *storage.DDMSet, s *storage.Snapshot) (Extended, error) {
	columns, err := delta.UnmarshalSchema(l.Columns)
	return Extended{Snapshot: s, Formulas: columns, set: set, files: l.Files}, err
}

// Schema returns the table's own columns, and then the formulas.
func (x Extended) Schema() *arrow.Schema {
	if x.Formulas == nil {
		return x.Snapshot.Schema()
	}
	return arrow.NewSchema(slices.Concat(x.Snapshot.Schema().Fields(), x.Formulas.Fields()), nil)
}

// Read yields rows with the columns of want, which may be formulas. A batch is
// valid until the next one.
func (x Extended) Read(ctx context.Context, want *arrow.Schema, rows ...storage.FileRows) iter.Seq2[arrow.Record, error] {
	var own, computed []arrow.Field
	for _, field := range want.Fields() {
		if x.Formulas != nil && laketype.Index(x.Formulas, field.Name) >= 0 {
			computed = append(computed, field)
		} else {
			own = append(own, field)
		}
	}
	if len(computed) == 0 {
		return x.Snapshot.Read(ctx, want, rows...)
	}
	formulas := func(yield func(arrow.Record, error) bool) {
		for _, some := range rows {
			physical, err := x.Snapshot.Physical(ctx, some)
			if err != nil {
				yield(nil, err)
				return
			}
			for rec, err := range x.set.Read(ctx, x.files[formulaKey(x.files, some.File)], arrow.NewSchema(computed, nil), physical) {
				if !yield(rec, err) || err != nil {
					return
				}
			}
		}
	}
	if len(own) == 0 {
		return formulas
	}
	return zipBatches(want, x.Snapshot.Read(ctx, arrow.NewSchema(own, nil), rows...), formulas)
}

// formulaKey returns where among a layer's files those of a table's file are.
// What was computed before any row was dead holds under every vector.
func formulaKey(files map[string]string, of storage.File) string {
	if _, whole := files[of.Path]; whole {
		return of.Path
	}
	return of.ID()
}
