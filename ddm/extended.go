package ddm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/connector"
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
	x.Formulas, err = pickColumns(x.Formulas, names)
	return x, err
}

// Extend adds all of the layer's columns to a snapshot of the version that it
// was computed for.
func (l *Layer) Extend(set *storage.DDMSet, s *storage.Snapshot) (Extended, error) {
	columns, err := delta.UnmarshalSchema(l.Columns)
	return Extended{Snapshot: s, Formulas: columns, set: set, files: l.Files}, err
}

func pickColumns(from *arrow.Schema, names []string) (*arrow.Schema, error) {
	fields := make([]arrow.Field, len(names))
	for i, name := range names {
		at := laketype.Index(from, name)
		if at < 0 {
			return nil, fmt.Errorf("there is no column %q", name)
		}
		fields[i] = from.Field(at)
	}
	return arrow.NewSchema(fields, nil), nil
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

// zipBatches yields the columns of want from two readings of the same rows.
func zipBatches(want *arrow.Schema, left, right iter.Seq2[arrow.Record, error]) iter.Seq2[arrow.Record, error] {
	return func(yield func(arrow.Record, error) bool) {
		others := pullRows(right)
		defer others.stop()
		for rec, err := range left {
			if err != nil {
				yield(nil, err)
				return
			}
			for done := int64(0); done < rec.NumRows(); {
				other, err := others.upTo(rec.NumRows() - done)
				if err != nil {
					yield(nil, err)
					return
				}
				done += other.NumRows()
				if !yield(sideBySide(want, rec.NewSlice(done-other.NumRows(), done), other), nil) {
					return
				}
			}
		}
	}
}

func sideBySide(want *arrow.Schema, left, right arrow.Record) arrow.Record {
	columns := make([]arrow.Array, want.NumFields())
	for i, field := range want.Fields() {
		if at := left.Schema().FieldIndices(field.Name); len(at) > 0 {
			columns[i] = left.Column(at[0])
		} else {
			columns[i] = right.Column(right.Schema().FieldIndices(field.Name)[0])
		}
	}
	return array.NewRecord(want, columns, left.NumRows())
}

// rowPuller hands out the rows of batches in other portions.
type rowPuller struct {
	next  func() (arrow.Record, error, bool)
	stop  func()
	batch arrow.Record
	taken int64
}

func pullRows(batches iter.Seq2[arrow.Record, error]) *rowPuller {
	p := &rowPuller{}
	p.next, p.stop = iter.Pull2(batches)
	return p
}

// upTo returns at least one row and at most n. They are valid until the next call.
func (p *rowPuller) upTo(n int64) (arrow.Record, error) {
	for p.batch == nil || p.taken == p.batch.NumRows() {
		rec, err, more := p.next()
		if !more {
			err = errors.New("the formulas have fewer rows than the table")
		}
		if err != nil {
			return nil, err
		}
		p.batch, p.taken = rec, 0
	}
	first := p.taken
	p.taken = min(first+n, p.batch.NumRows())
	return p.batch.NewSlice(first, p.taken), nil
}

// Reaches reports whether an engine can use a file or a folder where it is.
func Reaches(engine connector.Engine, location string) bool {
	remote, ok := engine.(connector.RemoteEngine)
	return filepath.IsAbs(location) || ok && remote.Reaches(location)
}

// Input describes rows to an engine, but for their name. It copies into the
// folder dir the files that the engine cannot reach.
func (x Extended) Input(ctx context.Context, engine connector.Engine, dir string, rows ...storage.FileRows) (connector.Input, error) {
	input := connector.Input{Columns: x.Snapshot.Schema(), Formulas: x.Formulas}
	for _, some := range rows {
		physical, err := x.Snapshot.Physical(ctx, some)
		if err != nil {
			return input, err
		}
		file := connector.InputFile{Location: x.Snapshot.FileLocation(some.File), Rows: physical.File.Rows, Deleted: physical.Omitted}
		if !Reaches(engine, file.Location) {
			if file.Location, err = stageCopy(dir, func(w io.Writer) error { return x.Snapshot.Copy(ctx, w, some.File) }); err != nil {
				return input, err
			}
		}
		if x.Formulas != nil {
			if file.FormulaFile, err = x.formulaFile(ctx, engine, dir, some.File); err != nil {
				return input, err
			}
		}
		if x.Snapshot.Version.Object == "" {
			file.Values = partitionValues(some.File)
		} else if err := errors.Join(x.Snapshot.Verify(some.File, file.Location), x.Snapshot.Verify(storage.File{}, file.FormulaFile)); err != nil {
			return input, err
		}
		input.Files = append(input.Files, file)
	}
	return input, nil
}

func (x Extended) formulaFile(ctx context.Context, engine connector.Engine, dir string, of storage.File) (string, error) {
	name, known := x.files[formulaKey(x.files, of)]
	if !known {
		return "", fmt.Errorf("%s: no formulas were computed for %s", x.Snapshot.Version.Object, of.Path)
	}
	if location := x.set.Location(name); Reaches(engine, location) {
		return location, nil
	}
	r, err := x.set.Open(ctx, name)
	if err != nil {
		return "", err
	}
	defer r.Close()
	return stageCopy(dir, func(w io.Writer) error {
		// A large buffer keeps the requests to an object store few.
		_, err := io.CopyBuffer(struct{ io.Writer }{w}, io.NewSectionReader(r, 0, r.Size()), make([]byte, min(r.Size()+1, 8<<20)))
		return err
	})
}

// partitionValues returns what another writer's table keeps outside its files.
func partitionValues(file storage.File) map[string]connector.Value {
	values := map[string]connector.Value{}
	for column, text := range file.Partition {
		if values[column] = (connector.Value{Null: true}); text != nil && *text != "" {
			values[column] = connector.Value{Text: *text}
		}
	}
	return values
}

// stageCopy writes a Parquet file in dir, and returns its path.
func stageCopy(dir string, write func(io.Writer) error) (string, error) {
	local, err := os.CreateTemp(dir, "input-*.parquet")
	if err != nil {
		return "", err
	}
	return local.Name(), errors.Join(write(local), local.Close())
}
