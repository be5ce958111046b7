package proof

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/lakelift/lakelift/schema"
)

// The model says what docs/guarantees.md does, for rows in memory. Its values
// never change, so old versions can be kept.

// table is the model of a table's version.
type table struct {
	columns []string
	rows    []storedRow

	// positions are how far each dataset's log was read.
	positions map[string]int
}

type storedRow struct {
	row
	dataset string
}

// load returns the table after an incremental load. A full load is one into the zero table.
func (t table) load(spec schema.Table, source feed, erased map[string]bool) table {
	var columns []string
	for _, field := range source.columns {
		columns = append(columns, field.Name)
	}
	next := table{columns: union(t.columns, columns), rows: slices.Clone(t.rows), positions: map[string]int{}}
	winners, deleted := map[string]storedRow{}, map[string]bool{}
	for _, dataset := range spec.Datasets {
		log := source.logs[dataset.Table]
		next.positions[dataset.Table] = len(log)
		for _, e := range log[min(t.positions[dataset.Table], len(log)):] {
			fresh, id := storedRow{e.row.only(columns), dataset.Table}, e.row["id"]
			rival, contested := winners[id]
			switch {
			case erased[id]:
			case spec.Append:
				next.rows = append(next.rows, fresh)
			case e.deleted:
				deleted[id] = true
				delete(winners, id)
			case !contested || cmp.Or(compareBy(spec.LatestBy, fresh, rival), compareBy(dataset.Cursor, fresh, rival)) >= 0:
				winners[id] = fresh
			}
		}
	}
	next.rows = slices.DeleteFunc(next.rows, func(old storedRow) bool {
		id := old.row["id"]
		fresh, contested := winners[id]
		unchanged := fresh.dataset == old.dataset && maps.Equal(fresh.row, old.only(columns))
		if contested && (unchanged || !deleted[id] && compareBy(spec.LatestBy, old, fresh) > 0) {
			delete(winners, id)
			return false
		}
		return contested || deleted[id]
	})
	for _, fresh := range winners {
		if fresh.row[spec.SoftDelete] != "true" {
			next.rows = append(next.rows, fresh)
		}
	}
	return next
}

// compareBy orders rows by a column of numbers from 1 up, or by none. NULL is the least.
func compareBy(column string, a, b storedRow) int {
	return cmp.Compare(number(a.row[column]), number(b.row[column]))
}

func number(text string) int {
	n, _ := strconv.Atoi(text) // zero for NULL
	return n
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// follow returns a history after it has followed its table.
func (t table) follow(of table) table {
	next := table{columns: union(union(t.columns, of.columns), []string{"valid_to"})}
	current := map[string]row{}
	for _, r := range of.rows {
		current[r.row["id"]] = r.row
	}
	for _, r := range t.rows {
		switch id := r.row["id"]; {
		case r.row["valid_to"] != "":
		case maps.Equal(r.only(of.columns), current[id]):
			delete(current, id)
		default:
			r.row = maps.Clone(r.row)
			r.row["valid_to"] = "past"
		}
		next.rows = append(next.rows, r)
	}
	for _, r := range current {
		next.rows = append(next.rows, storedRow{row: r})
	}
	return next
}

// totalsMV keeps the count and the sum of each shelf up to date from the changes alone,
// so that a change which is missed or repeated stays wrong.
var totalsMV = schema.MV{
	Name: "totals", Key: []string{"shelf"}, SoftDelete: "gone",
	SQL: `SELECT shelf, count(*) AS n, coalesce(sum(amount), 0) AS total, false AS gone FROM items GROUP BY 1`,
	IncrementalSQL: `SELECT shelf, sum(n)::BIGINT AS n, coalesce(sum(total), 0) AS total, sum(n) = 0 AS gone FROM (
		SELECT shelf, n, total FROM totals
		UNION ALL SELECT shelf, 1, amount FROM items$changed
		UNION ALL SELECT shelf, -1, -amount FROM items$removed) GROUP BY 1`,
}

// totals returns the rows of totalsMV.
func (t table) totals() table {
	counts, sums := map[string]int{}, map[string]int{}
	for _, r := range t.rows {
		counts[r.row["shelf"]]++
		sums[r.row["shelf"]] += number(r.row["amount"])
	}
	next := table{columns: []string{"shelf", "n", "total", "gone"}}
	for shelf, n := range counts {
		r := row{"n": strconv.Itoa(n), "total": strconv.Itoa(sums[shelf]), "gone": "false"}
		if shelf != "" {
			r["shelf"] = shelf
		}
		next.rows = append(next.rows, storedRow{row: r})
	}
	return next
}

// without returns the table without the rows of some keys.
func (t table) without(ids map[string]bool) table {
	t.rows = slices.DeleteFunc(slices.Clone(t.rows), func(r storedRow) bool { return ids[r.row["id"]] })
	return t
}

func (t table) content() content {
	if t.columns == nil {
		return nil
	}
	var rows []row
	for _, r := range t.rows {
		rows = append(rows, r.row)
	}
	return contentOf(t.columns, rows)
}
