package metastore

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/sparksql"
	"github.com/lakelift/lakelift/storage"
)

// createView names a version's files one by one. Spark passes over those that are
// gone, so each query first looks in the Delta log: while the version is the last
// there, all of its files are live.
func createView(ctx context.Context, name, location string, s *storage.Snapshot) (string, error) {
	root := sparksql.Path(location)
	queries, err := selectFiles(ctx, root, s)
	if err != nil {
		return "", err
	}
	entry := func(version int64) string { return fmt.Sprintf("%020d.json", version) }
	current := fmt.Sprintf("(SELECT if(endswith(max(path), '%s'), true, raise_error(%s)) FROM binaryFile.%s)",
		entry(s.Version.Number),
		sparksql.String(s.Version.Object+" has changed since it was registered; register it again"),
		sparksql.Name(fmt.Sprintf("%s/_delta_log/{%s,%s}", root, entry(s.Version.Number), entry(s.Version.Number+1))))
	if len(queries) == 0 {
		queries, current = []string{selectColumns(s.Schema(), arrow.NewSchema(nil, nil))}, "NOT "+current
	}
	return fmt.Sprintf("CREATE OR REPLACE VIEW %s AS SELECT * FROM (\n%s)\nWHERE %s", name, strings.Join(queries, "\nUNION ALL "), current), nil
}

// selectFiles returns a query for each set of files that have the same columns.
func selectFiles(ctx context.Context, root string, s *storage.Snapshot) ([]string, error) {
	var selects []string
	var paths [][]string
	index := map[string]int{}
	for _, file := range s.Files {
		if file.DeadRows() > 0 {
			return nil, errors.New("it has deletion vectors, which only a Delta reader applies; use another dialect, or compact it")
		}
		r, err := s.Open(ctx, file)
		if err != nil {
			return nil, err
		}
		stored := r.Schema()
		r.Close()
		key := sparksql.Columns(stored.Fields())
		if _, ok := index[key]; !ok {
			index[key], selects, paths = len(selects), append(selects, selectColumns(s.Schema(), stored)), append(paths, nil)
		}
		paths[index[key]] = append(paths[index[key]], strings.ReplaceAll(sparksql.Path(file.Path), ",", `\,`))
	}
	for i := range selects {
		selects[i] += " FROM parquet." + sparksql.Name(root+"/{"+strings.Join(paths[i], ",")+"}")
	}
	return selects, nil
}

func selectColumns(wanted, stored *arrow.Schema) string {
	values := make([]string, wanted.NumFields())
	for i, f := range wanted.Fields() {
		value := "NULL"
		if at := laketype.Index(stored, f.Name); at >= 0 {
			value = sparksql.Name(stored.Field(at).Name)
		}
		values[i] = fmt.Sprintf("CAST(%s AS %s) AS %s", value, sparksql.Type(f.Type), sparksql.Name(f.Name))
	}
	return "SELECT " + strings.Join(values, ", ")
}
