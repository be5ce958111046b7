package spark

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector/spark/internal/connect"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/parquetio"
)

// footer is what a Parquet file says about itself.
type footer struct {
	rows, bytes int64

	// columns are in lake types, and hollow names those that are known to be all NULL.
	columns *arrow.Schema
	hollow  []string
}

// readFooters reads those of paths here, and has Spark read those in a store.
func readFooters(ctx context.Context, session *connect.Session, locations []string) ([]footer, error) {
	if slices.ContainsFunc(locations, isURL) {
		return remoteFooters(ctx, session, locations)
	}
	footers := make([]footer, len(locations))
	for i, path := range locations {
		if passedOver(path) {
			return nil, fmt.Errorf("%s has a name that Spark passes over; rename it", path)
		}
		var err error
		if footers[i], err = localFooter(path); err != nil || ctx.Err() != nil {
			return nil, errors.Join(err, ctx.Err())
		}
		if i > 0 && footers[i].columns.Equal(footers[i-1].columns) {
			footers[i].columns = footers[i-1].columns
		}
	}
	return footers, nil
}

func localFooter(path string) (footer, error) {
	file, err := os.Open(path)
	if err != nil {
		return footer{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return footer{}, err
	}
	parquet, err := parquetio.Open(file, info.Size())
	if err != nil {
		return footer{}, fmt.Errorf("%s: %w", path, err)
	}
	f := footer{rows: parquet.Rows(), bytes: info.Size()}
	fields, stats := parquet.Schema().Fields(), parquet.Summary().Stats
	for i, field := range fields {
		if dt, err := laketype.Canonical(field.Type); err == nil {
			fields[i].Type = dt
		}
		if stats[field.Name].Nulls == f.rows {
			f.hollow = append(f.hollow, field.Name)
		}
	}
	f.columns = arrow.NewSchema(fields, nil)
	return f, nil
}

func remoteFooters(ctx context.Context, session *connect.Session, locations []string) ([]footer, error) {
	counted, err := countRows(ctx, session, locations...)
	if err != nil {
		return nil, err
	}
	footers := make([]footer, len(locations))
	for i, location := range locations {
		footers[i] = counted[reportedPath(location)]
	}
	return footers, inferColumns(ctx, session, locations, footers)
}

// countRows returns the rows and bytes of the files that have any, by [reportedPath].
// Spark reads only their footers, as it is asked for no column that they have.
func countRows(ctx context.Context, session *connect.Session, locations ...string) (map[string]footer, error) {
	view, err := newView(ctx, session, readParquet("lakelift_none int", locations...).Select("_metadata.file_path", "_metadata.file_size"))
	if err != nil {
		return nil, err
	}
	rows, err := session.Texts(ctx, connect.SQL("SELECT file_path, file_size, count(*) FROM "+view+" GROUP BY 1, 2", nil))
	counted := map[string]footer{}
	for _, row := range rows {
		var f footer
		f.bytes, _ = strconv.ParseInt(row[1], 10, 64)
		f.rows, _ = strconv.ParseInt(row[2], 10, 64)
		counted[row[0]] = f
	}
	return counted, err
}

// inferColumns asks about all files at once, and about fewer only where their types differ.
func inferColumns(ctx context.Context, session *connect.Session, locations []string, footers []footer) error {
	columns, err := session.Columns(ctx, readParquet("", locations...))
	if e, ok := errors.AsType[*connect.Error](err); ok && len(locations) > 1 && strings.Contains(e.Class+e.Message, "CANNOT_MERGE") {
		half := len(locations) / 2
		if err := inferColumns(ctx, session, locations[:half], footers[:half]); err != nil {
			return err
		}
		return inferColumns(ctx, session, locations[half:], footers[half:])
	}
	if err != nil {
		return err
	}
	fields, err := lakeFields(columns)
	merged := arrow.NewSchema(fields, nil)
	for i := range footers {
		footers[i].columns = merged
	}
	return err
}
