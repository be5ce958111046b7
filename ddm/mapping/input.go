package mapping

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/ddm/internal/tempfile"
	"github.com/lakelift/lakelift/storage"
)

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
			if file.Location, err = tempfile.Write(dir, func(w io.Writer) error { return x.Snapshot.Copy(ctx, w, some.File) }); err != nil {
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
	return tempfile.Write(dir, func(w io.Writer) error { return x.set.Copy(ctx, w, name) })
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
