package ddm

import (
	"context"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/ddm/mapping"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/storage"
)

// tableVersion is a table as a set has it. Its rows are numbered through its files.
type tableVersion struct {
	mapping.Extended
	entry   *mapping.Entry
	columns *arrow.Schema

	// unloaded holds the rows that the load filter leaves out.
	unloaded *roaring.Bitmap
}

func (g *generation) version(ctx context.Context, e *mapping.Entry) (*tableVersion, error) {
	e = g.tableOf(e)
	return g.versions.get(ctx, e.Name, func() (*tableVersion, error) {
		table, err := g.open(ctx, e)
		if err != nil {
			return nil, err
		}
		v := &tableVersion{entry: e, unloaded: roaring.New()}
		if v.Extended, err = e.Extend(g.set, table); err != nil {
			return nil, fmt.Errorf("%s: %w", e.Name, err)
		}
		v.columns = v.Schema()
		if e.Filter != nil {
			if err := v.readLoadFilter(ctx, g.set); err != nil {
				return nil, fmt.Errorf("%s: load filter: %w", e.Name, err)
			}
		}
		return v, nil
	})
}

func (v *tableVersion) readLoadFilter(ctx context.Context, set *storage.DDMSet) error {
	filter, err := v.entry.Filter.Extend(set, v.Snapshot)
	if err != nil {
		return err
	}
	want, err := laketype.Pick(filter.Formulas, []string{mapping.FilterColumn})
	if err != nil {
		return err
	}
	var next uint32
	for rec, err := range filter.Read(ctx, want, v.Snapshot.All()...) {
		if err != nil {
			return err
		}
		kept, ok := rec.Column(0).(interface{ Value(int) bool })
		if !ok {
			return errors.New("its values are not booleans")
		}
		for i := range int(rec.NumRows()) {
			if !kept.Value(i) {
				v.unloaded.Add(next)
			}
			next++
		}
	}
	v.unloaded.RunOptimize()
	return nil
}

// total is the number of rows, those that the load filter leaves out included.
func (v *tableVersion) total() (rows int) {
	for _, file := range v.Snapshot.Files {
		rows += int(file.Rows)
	}
	return rows
}

// every returns the numbers of all the rows.
func (v *tableVersion) every() *roaring.Bitmap {
	return roaring.FlipInt(roaring.New(), 0, v.total())
}

// without returns the files, less some rows.
func (v *tableVersion) without(rows *roaring.Bitmap) []storage.FileRows {
	files := v.Snapshot.All()
	var first int64
	for i := range files {
		within := roaring.New()
		within.AddRange(uint64(first), uint64(first+files[i].File.Rows))
		if within.And(rows); !within.IsEmpty() {
			files[i].Omitted = roaring.AddOffset64(within, -first)
		}
		first += files[i].File.Rows
	}
	return files
}
