package storage

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lakelift/lakelift/internal/delta"
	"github.com/lakelift/lakelift/internal/parquetio"
)

// A file is rewritten once more than one of so many rows is dead.
const deadShare = 4

// Vector is a deletion vector: it marks the dead rows of a [File].
type Vector struct {
	delta.Vector

	// Nulls holds the Parquet file's own counts, of the columns that have any.
	Nulls map[string]int64 `json:"nulls,omitempty"`

	// dead is set in the draft that made the vector, whose file may not exist yet.
	dead *roaring.Bitmap
}

// SetDeletionVectors says whether rows that leave a file are marked in a vector.
// Otherwise the file is rewritten.
func (s *Shape) SetDeletionVectors(on bool) {
	properties := map[string]string{}
	maps.Copy(properties, s.Properties)
	if delete(properties, delta.VectorsProperty); on {
		properties[delta.VectorsProperty] = "true"
	}
	s.Properties = properties
}

// DeletionVectors reports whether the version's files may have vectors.
func (s Shape) DeletionVectors() bool { return s.Properties[delta.VectorsProperty] == "true" }

// DeadRows returns how many rows the Parquet file has beyond f.Rows.
func (f File) DeadRows() int64 {
	if f.Vector == nil {
		return 0
	}
	return f.Vector.Cardinality
}

func hasVector(f File) bool { return f.Vector != nil }

func (f File) deltaVector() *delta.Vector {
	if f.Vector == nil {
		return nil
	}
	return &f.Vector.Vector
}

// physical describes the Parquet file, dead rows and all.
func (f File) physical() File {
	if f.Vector == nil {
		return f
	}
	f.Rows, f.Stats = f.Rows+f.DeadRows(), maps.Clone(f.Stats)
	for name, bounds := range f.Stats {
		bounds.Nulls = f.Vector.Nulls[name]
		f.Stats[name] = bounds
	}
	f.Vector = nil
	return f
}

// under returns what a vector, which may be nil, leaves of a physical file.
func (f File) under(v *delta.Vector) File {
	if v == nil {
		return f
	}
	f.Vector = &Vector{Vector: *v, Nulls: map[string]int64{}}
	for name, bounds := range f.Stats {
		if bounds.Nulls != 0 {
			f.Vector.Nulls[name] = bounds.Nulls
		}
	}
	f.Rows, f.Stats = f.Rows-v.Cardinality, thin(f.Stats, f.Rows, v.Cardinality)
	return f
}

// thin returns what the statistics of some rows still say once some of those are dead.
func thin(stats parquetio.Stats, rows, dead int64) parquetio.Stats {
	stats = maps.Clone(stats)
	for name, bounds := range stats {
		switch {
		case bounds.Nulls == rows:
			bounds.Nulls -= dead
		case bounds.Nulls != 0 && dead > 0:
			bounds.Nulls = parquetio.UnknownNulls
		}
		stats[name] = bounds
	}
	return stats
}

// dead returns the places of a file's dead rows in its Parquet file. They must
// not be changed.
func (l *Lake) dead(ctx context.Context, root string, file File) (*roaring.Bitmap, error) {
	v := file.Vector
	switch {
	case v == nil:
		return roaring.New(), nil
	case v.dead != nil:
		return v.dead, nil
	}
	name, content := path.Join(root, file.Path), (*io.SectionReader)(nil)
	if v.Path() != "" {
		name = path.Join(root, v.Path())
		r, err := l.store.Open(ctx, name)
		if err != nil {
			return nil, err
		}
		defer r.Close()
		content = io.NewSectionReader(r, 0, r.Size())
	}
	dead, err := v.Read(content, file.Rows+file.DeadRows())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.store.Location(name), err)
	}
	return dead, nil
}

// alsoDead returns the places of the dead rows, and of the live ones at some
// positions, which may be nil.
func alsoDead(dead, positions *roaring.Bitmap) *roaring.Bitmap {
	if positions == nil {
		return dead.Clone()
	}
	if dead.IsEmpty() {
		return positions.Clone()
	}
	places, before, passed := roaring.New(), dead.Iterator(), uint32(0)
	for position := range roaring.Values(positions) {
		for ; before.HasNext() && before.PeekNext() <= position+passed; passed++ {
			before.Next()
		}
		places.Add(position + passed)
	}
	places.Or(dead)
	return places
}

// Physical returns the same rows as whoever reads the Parquet file itself must
// see them: the file has its dead rows too, and they are omitted.
func (s *Snapshot) Physical(ctx context.Context, rows FileRows) (FileRows, error) {
	if rows.File.Vector == nil {
		return rows, nil
	}
	dead, err := s.lake.dead(ctx, s.root, rows.File)
	if err != nil {
		return FileRows{}, err
	}
	return FileRows{File: rows.File.physical(), Omitted: alsoDead(dead, rows.Omitted)}, nil
}

// Positions returns those of the live rows that such a reader found at some
// places in the Parquet file.
func (s *Snapshot) Positions(ctx context.Context, file File, places *roaring.Bitmap) (*roaring.Bitmap, error) {
	if file.Vector == nil {
		return places, nil
	}
	dead, err := s.lake.dead(ctx, s.root, file)
	if err != nil {
		return nil, err
	}
	positions, before, passed := roaring.New(), dead.Iterator(), uint32(0)
	for place := range roaring.Values(places) {
		for ; before.HasNext() && before.PeekNext() < place; passed++ {
			before.Next()
		}
		positions.Add(place - passed)
	}
	return positions, nil
}

// Rewrites reports whether [Draft.Remove] writes a file again when it loses so many rows.
func (d *Draft) Rewrites(file File, lost int64) bool {
	dead := file.DeadRows() + lost
	if dead == 0 || lost == file.Rows {
		return false
	}
	return !d.Shape().DeletionVectors() || dead*deadShare > file.Rows+file.DeadRows()
}

// mark returns file under a vector that has the rows at some positions too.
func (d *Draft) mark(ctx context.Context, file File, positions *roaring.Bitmap) (File, error) {
	switch int64(positions.GetCardinality()) {
	case 0:
		return file, nil
	case file.Rows:
		return File{}, nil
	}
	dead, err := d.lease.lake.dead(ctx, d.record.Root, file)
	if err != nil {
		return File{}, err
	}
	dead = alsoDead(dead, positions)
	dead.RunOptimize()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.vectors == nil {
		d.vectors = delta.NewVectorFile(d.record.vectorDir())
	}
	v, err := d.vectors.Add(dead)
	if err != nil {
		return File{}, err
	}
	file = file.physical().under(&v)
	file.Vector.dead = dead
	return file, nil
}

// Purge writes each stored file that has dead rows again without them, so that
// nothing of those is left in the version's files. No live row changes.
func (d *Draft) Purge(ctx context.Context) error {
	for _, file := range d.Stored() {
		if file.Vector == nil {
			continue
		}
		purged, err := d.without(ctx, file, roaring.New())
		if err != nil {
			return err
		}
		d.moveInto(purged, file)
	}
	return nil
}

// settleVectors makes the draft's vectors durable, all in one file. A version
// that does not declare vectors is left none, since readers would ignore them.
func (d *Draft) settleVectors(ctx context.Context) error {
	if !d.shape.DeletionVectors() {
		return d.Purge(ctx)
	}
	if d.vectors == nil || !slices.ContainsFunc(d.stored.all(), func(f File) bool { return hasVector(f) && f.Vector.Path() == d.vectors.Path() }) {
		return nil
	}
	w, err := d.lease.lake.store.Create(ctx, d.record.Root+"/"+d.vectors.Path())
	if err != nil {
		return err
	}
	if _, err := w.Write(d.vectors.Bytes()); err != nil {
		w.Abort()
		return err
	}
	d.vectors = nil
	return w.Close()
}
