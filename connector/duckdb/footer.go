//go:build cgo

package duckdb

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/fold"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/parquetio"
	"github.com/lakelift/lakelift/internal/sqltoken"
	"github.com/lakelift/lakelift/schema"
)

// storedColumn says how to read an input's column from one file.
type storedColumn struct {
	name     string // under which DuckDB finds it
	sqlType  string // as which it can be read with no loss
	constant bool   // it is in the file's Values
}

// cast converts a stored value to its column's type. A value is exact if it
// survives the way back.
func (s storedColumn) cast(value string, c inputColumn) string {
	if s.sqlType == c.sqlType {
		return value
	}
	cast := "CAST(" + value + " AS " + c.sqlType + ")"
	message := fmt.Sprintf("column %q is of type %s, which cannot hold a file's value: ", c.name, laketype.Name(c.dt))
	return fmt.Sprintf("CASE WHEN CAST(%s AS %s) IS DISTINCT FROM %s THEN error(%s || %[3]s::VARCHAR) ELSE %[1]s END",
		cast, s.sqlType, value, sqltoken.QuoteText(message))
}

// inspectFile checks that f is what it is said to be, makes its paths absolute,
// and says how to read each column from it.
func inspectFile(f *connector.InputFile, columns []inputColumn) ([]storedColumn, error) {
	if maskBits(*f) > 0 && int64(f.Deleted.Maximum()) >= f.Rows {
		return nil, fmt.Errorf("%s has %d rows, so row %d cannot be deleted", f.Location, f.Rows, f.Deleted.Maximum())
	}
	var (
		schemas = make(map[origin]*arrow.Schema)
		err     error
	)
	if f.Location, schemas[dataFile], err = readFooter(f.Location, f.Rows); err != nil {
		return nil, err
	}
	if f.FormulaFile != "" {
		if f.FormulaFile, schemas[formulaFile], err = readFooter(f.FormulaFile, f.Rows); err != nil {
			return nil, err
		}
	}
	layout := make([]storedColumn, len(columns))
	for i, c := range columns {
		_, given := fold.Lookup(f.Values, c.name)
		layout[i] = storedColumn{name: lowerASCII(c.name), sqlType: c.sqlType, constant: given && c.origin == dataFile}
		s := schemas[c.origin]
		if s == nil || layout[i].constant {
			continue
		}
		if at := laketype.Index(s, c.name); at >= 0 {
			layout[i].name = lowerASCII(s.Field(at).Name)
			if layout[i].sqlType, err = losslessType(s.Field(at).Type, c.dt); err != nil {
				return nil, fmt.Errorf("%s: column %q: %w", f.Location, c.name, err)
			}
		}
	}
	return layout, nil
}

// losslessType spells want for DuckDB, but with the stored type wherever want
// does not hold all its values. DuckDB's reader would round those in silence.
func losslessType(stored, want arrow.DataType) (string, error) {
	if arrow.TypeEqual(stored, want) || stored.ID() == arrow.NULL {
		return sqlType(want)
	}
	switch s := stored.(type) {
	case *arrow.StructType:
		if w, ok := want.(*arrow.StructType); ok {
			return losslessStruct(s, w)
		}
	case *arrow.MapType:
		if w, ok := want.(*arrow.MapType); ok {
			key, keyErr := losslessType(s.KeyType(), w.KeyType())
			item, itemErr := losslessType(s.ItemType(), w.ItemType())
			return "MAP(" + key + ", " + item + ")", errors.Join(keyErr, itemErr)
		}
	case arrow.ListLikeType:
		if w, ok := want.(*arrow.ListType); ok {
			element, err := losslessType(s.Elem(), w.Elem())
			return element + "[]", err
		}
	}
	return losslessScalar(stored, want)
}

func losslessStruct(stored, want *arrow.StructType) (string, error) {
	fields := make([]string, want.NumFields())
	for i, f := range want.Fields() {
		field := f
		if at := laketype.FieldIndex(stored, f.Name); at >= 0 {
			field = stored.Field(at)
		}
		name, err := losslessType(field.Type, f.Type)
		if err != nil {
			return "", err
		}
		fields[i] = sqltoken.QuoteName(f.Name) + " " + name
	}
	return "STRUCT(" + strings.Join(fields, ", ") + ")", nil
}

func losslessScalar(stored, want arrow.DataType) (string, error) {
	if t, ok := stored.(*arrow.TimestampType); ok && t.Unit == arrow.Nanosecond {
		if t.TimeZone == "" {
			return "TIMESTAMP_NS", nil
		}
		return "TIMESTAMPTZ_NS", nil
	}
	if t, ok := stored.(arrow.DecimalType); ok && t.GetPrecision() > schema.MaxPrecision {
		return "", fmt.Errorf("DuckDB cannot read decimals of more than %d digits exactly", schema.MaxPrecision)
	}
	holder, err := laketype.Canonical(stored)
	if err != nil {
		return "", err
	}
	if wide, ok := laketype.Widen(holder, want); ok && arrow.TypeEqual(wide, want) {
		return sqlType(want)
	}
	return sqlType(holder)
}

func readFooter(location string, rows int64) (path string, _ *arrow.Schema, err error) {
	if strings.Contains(location, "://") {
		return "", nil, errors.New("the embedded engine reads local files only, and was given a URL")
	}
	if path, err = filepath.Abs(location); err != nil {
		return "", nil, err
	}
	var columns *arrow.Schema
	err = withParquet(path, func(f *parquetio.File, _ int64) error {
		if columns = f.Schema(); f.Rows() != rows {
			return fmt.Errorf("%s has %d rows, not %d", path, f.Rows(), rows)
		}
		return nil
	})
	return path, columns, err
}

// withParquet calls use with an open Parquet file and its size.
func withParquet(path string, use func(f *parquetio.File, size int64) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	f, err := parquetio.Open(file, info.Size())
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return use(f, info.Size())
}
