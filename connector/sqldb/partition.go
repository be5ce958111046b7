package sqldb

import (
	"context"
	"fmt"
	"time"

	"github.com/lakelift/lakelift/schema"
)

// maxPartitionArguments keeps a statement within every server's limit.
const maxPartitionArguments = 20_000

// changedPartitions selects every row of each partition that has a row among
// the changes that meet filter.
func (p *plan) changedPartitions(ctx context.Context, c *conn, filter condition) (condition, error) {
	levels, err := p.partitionLevels()
	if err != nil {
		return nil, err
	}
	changing := make([]Column, len(levels))
	for i, l := range levels {
		changing[i] = l.changing
	}
	var partitions []condition
	seen := map[string]bool{}
	err = c.values(ctx, p.changes.selectColumns(changing, filter), changing, func(row []value) {
		for i, l := range levels {
			row[i] = l.start(row[i])
		}
		if id := encode(row); !seen[id] && len(partitions)*2*len(levels) <= maxPartitionArguments {
			seen[id] = true
			conditions := make([]condition, len(levels))
			for i, l := range levels {
				conditions[i] = l.holding(row[i])
			}
			partitions = append(partitions, allOf(conditions...))
		}
	})
	if err != nil {
		return nil, fmt.Errorf("find the changed partitions: %w", err)
	}
	if len(partitions)*2*len(levels) > maxPartitionArguments {
		p.req.Note("so many partitions have changed that all were read again")
		return nil, nil
	}
	return anyOf(partitions...), nil
}

// level is one level of a table's partitions, as the server can select it.
type level struct {
	// The column in the dataset, and in its changes.
	column, changing Column
	by               schema.Transform
}

func (p *plan) partitionLevels() ([]level, error) {
	levels := make([]level, len(p.req.Table.PartitionBy))
	for i, partition := range p.req.Table.PartitionBy {
		column, inBase := findColumn(p.base.columns, partition.Column)
		changing, inChanges := findColumn(p.changes.columns, partition.Column)
		by := partition.By
		if want, _ := p.typing().want(column); by == "" && want == schema.Date && column.Type != want {
			by = schema.Day
		}
		if !inBase || !inChanges || column.Unordered || by != "" && (!isTemporal(column.Type) || !isTemporal(changing.Type)) {
			return nil, fmt.Errorf("overwrite_partitions cannot ask the database for a whole partition of %s; partition by a column of the dataset, and by year, month or day only if it holds dates", partition)
		}
		levels[i] = level{column: column, changing: changing, by: by}
	}
	return levels, nil
}

// start returns the least value of v's partition.
func (l level) start(v value) value {
	if v.Null || l.by == "" {
		return v
	}
	year, month, day := v.time().Date()
	if l.by != schema.Day {
		day = 1
	}
	if l.by == schema.Year {
		month = time.January
	}
	start, _ := timeValue(l.column.Type, time.Date(year, month, day, 0, 0, 0, 0, time.UTC))
	return start
}

// holding selects the partition that begins at start.
func (l level) holding(start value) condition {
	if start.Null {
		return isNull(l.column)
	}
	next := start.time()
	switch l.by {
	case schema.Year:
		next = next.AddDate(1, 0, 0)
	case schema.Month:
		next = next.AddDate(0, 1, 0)
	case schema.Day:
		next = next.AddDate(0, 0, 1)
	default:
		return compare(l.column, "=", start)
	}
	from := compare(l.column, ">=", start)
	if end, ok := timeValue(start.Type, next); ok {
		return allOf(from, compare(l.column, "<", end))
	}
	return from
}
