package sqldb

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/schema"
)

// Discover lists the tables and views that the account may read. One that the
// server cannot describe, such as a broken view, is listed without columns.
func (s *Source) Discover(ctx context.Context) (connector.Discovery, error) {
	lister, ok := s.dialect.(Lister)
	if !ok {
		return connector.Discovery{}, fmt.Errorf("the dialect %T cannot list tables", s.dialect)
	}
	c, err := s.connectPlain(ctx, nil)
	if err != nil {
		return connector.Discovery{}, err
	}
	defer c.close()
	database, listed, err := lister.List(ctx, c.Conn)
	if err != nil {
		return connector.Discovery{}, c.check(ctx, fmt.Errorf("list the tables: %w", err))
	}
	names := objectNames(listed)
	discovery := connector.Discovery{Name: objectName(database)}
	for _, table := range listed {
		r := &relation{dialect: s.dialect, name: table.Name}
		if err := c.check(ctx, r.describe(ctx, c)); c.closed {
			return connector.Discovery{}, fmt.Errorf("table %s: %w", table.Name, err)
		}
		discovery.Tables = append(discovery.Tables, s.discovered(table, r, names))
	}
	return discovery, nil
}

func (s *Source) discovered(table ListedTable, r *relation, names map[TableName]string) connector.DiscoveredTable {
	found := connector.DiscoveredTable{
		Table:   schema.Table{Name: names[table.Name], Key: r.table.Key, Datasets: []schema.Dataset{{Table: table.Name.String()}}},
		View:    table.View,
		Cursors: likelyCursors(r),
	}
	for _, c := range r.columns {
		column := schema.Column{Name: c.Name}
		if c.Element == "" || slices.Contains(r.table.Key, c.Name) {
			column.Type = s.types.apply(c.Type)
		}
		found.Columns = append(found.Columns, column)
	}
	for _, fk := range table.ForeignKeys {
		if parent, ok := names[fk.Parent]; ok {
			found.ForeignKeys = append(found.ForeignKeys, connector.ForeignKey{Columns: fk.Columns, Parent: parent, ParentColumns: fk.ParentColumns})
		}
	}
	return found
}

var (
	updateName   = regexp.MustCompile(`(?i)updat|modif|chang|edited|mtime`)
	creationName = regexp.MustCompile(`(?i)creat|insert|added|ctime`)
	notInName    = regexp.MustCompile(`[^A-Za-z0-9_$]+`)
)

// likelyCursors ranks times of change, then times of creation, then an integer key.
func likelyCursors(r *relation) []string {
	var updates, creations, ids []string
	for _, c := range r.columns {
		switch {
		case isTemporal(c.Type) && updateName.MatchString(c.Name):
			updates = append(updates, c.Name)
		case isTemporal(c.Type) && creationName.MatchString(c.Name):
			creations = append(creations, c.Name)
		case isNumber(c.Type) && slices.Equal(r.table.Key, []string{c.Name}):
			ids = append(ids, c.Name)
		}
	}
	return slices.Concat(updates, creations, ids)
}

// objectNames gives each table a name that is valid and unique in a schema.
func objectNames(tables []ListedTable) map[TableName]string {
	names, taken := map[TableName]string{}, map[string]bool{}
	for _, table := range tables {
		stem := objectName(table.Name.Schema + "_" + table.Name.Name)
		name := stem
		for n := 2; taken[strings.ToLower(name)]; n++ {
			name = stem + "_" + strconv.Itoa(n)
		}
		names[table.Name], taken[strings.ToLower(name)] = name, true
	}
	return names
}

func objectName(text string) string {
	const longest = 120 // leaves room for a number
	name := strings.Trim(notInName.ReplaceAllString(text, "_"), "_")
	if name == "" || name[0] < 'A' { // a digit or $
		name = strings.TrimSuffix("t_"+name, "_")
	}
	return name[:min(len(name), longest)]
}
