package proof

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/storage"
)

// row holds a row's values as text, by column. A NULL is left out.
type row map[string]string

func (r row) String() string {
	var values []string
	for _, name := range slices.Sorted(maps.Keys(r)) {
		values = append(values, name+"="+r[name])
	}
	return strings.Join(values, " ")
}

// only returns the row's values in some columns.
func (r row) only(columns []string) row {
	some := maps.Clone(r)
	maps.DeleteFunc(some, func(name, _ string) bool { return !slices.Contains(columns, name) })
	return some
}

// content is a version of a table, in a form that can be compared: its columns and
// then its rows, each sorted. It is nil for no table.
type content []string

// contentOf leaves out the times of a history, which only says what is closed, and
// the buckets of a partitioning.
func contentOf(columns []string, rows []row) content {
	columns = slices.DeleteFunc(slices.Sorted(slices.Values(columns)), func(name string) bool {
		return name == "valid_from" || name == "id_bucket"
	})
	c := content{strings.Join(columns, " ")}
	for _, r := range rows {
		if r = r.only(columns); r["valid_to"] != "" {
			r["valid_to"] = "past"
		}
		c = append(c, r.String())
	}
	slices.Sort(c[1:])
	return c
}

// differs describes how c differs from what is wanted, or returns nil.
func (c content) differs(want content) error {
	if slices.Equal(c, want) {
		return nil
	}
	return fmt.Errorf("it has the extra lines %q and lacks %q", c.without(want), want.without(c))
}

func (c content) without(other content) content {
	c = slices.Clone(c)
	for _, line := range other {
		if at := slices.Index(c, line); at >= 0 {
			c = slices.Delete(c, at, at+1)
		}
	}
	return c
}

// readLatest reads an object with Lakelift's reader. One that the lake lacks has version -1.
func readLatest(ctx context.Context, lake *storage.Lake, object string) (int64, content, error) {
	snapshot, err := lake.Snapshot(ctx, object)
	if errors.Is(err, storage.ErrNotFound) {
		return -1, nil, nil
	}
	if err != nil {
		return 0, nil, err
	}
	c, err := readSnapshot(ctx, snapshot)
	return snapshot.Version.Number, c, errors.Join(err, snapshot.Close())
}

func readSnapshot(ctx context.Context, snapshot *storage.Snapshot) (content, error) {
	var columns []string
	for _, field := range snapshot.Schema().Fields() {
		columns = append(columns, field.Name)
	}
	var rows []row
	for rec, err := range snapshot.Batches(ctx) {
		if err != nil {
			return nil, err
		}
		for i := range int(rec.NumRows()) {
			r := row{}
			for j, column := range rec.Columns() {
				if column.IsValid(i) {
					r[columns[j]] = literal.Format(column, i)
				}
			}
			rows = append(rows, r)
		}
	}
	if int64(len(rows)) != snapshot.Version.Rows {
		return nil, fmt.Errorf("%w: %d were read, and %d are on record", errMiscounted, len(rows), snapshot.Version.Rows)
	}
	return contentOf(columns, rows), nil
}

var errMiscounted = errors.New("the rows are miscounted")

func tableFolder(lake, object string) string {
	return filepath.Join(lake, "source", strings.Replace(object, ".", "/", 1))
}

// readDelta reads a table from its Delta log, with deltalake.
func readDelta(reader *testenv.DeltaReader, folder string) (int64, content, error) {
	version, lines, err := reader.Read(folder)
	if err != nil || version < 0 {
		return version, nil, err
	}
	var rows []row
	for _, values := range lines[1:] {
		r := row{}
		for i, value := range values {
			if value != "NULL" {
				r[lines[0][i]] = value
			}
		}
		rows = append(rows, r)
	}
	return version, contentOf(lines[0], rows), nil
}
