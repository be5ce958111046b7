package sqldb

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
)

const (
	// minChunkRows is the fewest rows that are worth a connection of their own.
	minChunkRows = 100_000
	// maxChunkRows bounds what a lost connection or a killed load costs.
	maxChunkRows = 2_000_000
	maxChunks    = 4096
)

// ranges divides rows at ascending bounds. Whatever the bounds are, each row is
// in exactly one range, so they may come from estimates or an older snapshot.
// Only the server compares them.
type ranges struct {
	columns []Column
	bounds  [][]value
}

// parts returns a copy of like for each range of the rows that meet filter.
func (r ranges) parts(from *relation, filter condition, like part) []part {
	parts := make([]part, len(r.bounds)+1)
	for i := range parts {
		parts[i] = like
		parts[i].from, parts[i].filter = from, allOf(filter, r.condition(i))
		parts[i].query = from.selectColumns(like.layout.columns, parts[i].filter)
	}
	return parts
}

// condition selects the ith range. The first also has the rows with a NULL.
func (r ranges) condition(i int) condition {
	var within []condition
	if i < len(r.bounds) {
		within = append(within, beyond(r.columns, r.bounds[i], "<", "<"))
	}
	if i > 0 {
		return allOf(append(within, beyond(r.columns, r.bounds[i-1], ">", ">="), r.complete())...)
	}
	alternatives := []condition{allOf(within...)}
	for _, c := range r.columns {
		if !c.NotNull {
			alternatives = append(alternatives, isNull(c))
		}
	}
	return anyOf(alternatives...)
}

// complete selects the rows with no NULL in the columns.
func (r ranges) complete() condition {
	var conditions []condition
	for _, c := range r.columns {
		if !c.NotNull {
			conditions = append(conditions, notNull(c))
		}
	}
	return allOf(conditions...)
}

// beyond compares columns with a bound as one tuple, in a form that every
// server can answer from an index. last is the operator for the last column.
func beyond(columns []Column, bound []value, strict, last string) condition {
	if len(columns) == 1 {
		return compare(columns[0], last, bound[0])
	}
	return allOf(compare(columns[0], strict+"=", bound[0]),
		anyOf(compare(columns[0], strict, bound[0]), beyond(columns[1:], bound[1:], strict, last)))
}

// chunkColumns returns the columns whose ranges can divide r.
func (p *plan) chunkColumns(r *relation) []Column {
	if _, ok := p.source.dialect.(Snapshotter); !ok || r.table.Unversioned || p.inOnePiece() {
		return nil
	}
	names := p.req.Dataset.ChunkBy
	if len(names) == 0 {
		names = p.base.table.Key
	}
	if len(names) == 0 && p.req.Dataset.Chunks > 1 {
		names = p.key // which may have no index, so only on request
	}
	columns, _ := findColumns(r.columns, names, "") // an update query need not have them
	if i := slices.IndexFunc(columns, func(c Column) bool { return c.Unordered }); i >= 0 {
		return columns[:i]
	}
	return columns
}

// split divides the rows of from that meet filter into ranges of about one size.
func (p *plan) split(ctx context.Context, c *conn, from *relation, filter condition, connections int) (_ ranges, err error) {
	r := ranges{columns: p.chunkColumns(from)}
	rows, asked := from.table.Rows, p.req.Dataset.Chunks
	if len(r.columns) == 0 || p.chunkCount(rows, connections) == 1 && asked <= 1 {
		return r, nil
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("divide into chunks: %w", err)
		}
	}()
	estimated := filter == nil && !from.isFiltered() && rows >= minChunkRows
	if !estimated {
		if rows, err = from.count(ctx, c, filter); err != nil {
			return r, err
		}
	}
	n := p.chunkCount(rows, connections)
	if n == 1 {
		return r, nil
	}
	if r.bounds, err = r.evenBounds(ctx, c, from, filter, rows, n); err != nil || r.bounds != nil {
		return r, err
	}
	if estimated && asked > 1 {
		if rows, err = from.count(ctx, c, filter); err != nil {
			return r, err
		}
	}
	r.bounds, err = r.walkBounds(ctx, c, from, filter, rows, n)
	return r, err
}

// chunkCount is a multiple of the connections, so that they finish together.
func (p *plan) chunkCount(rows int64, connections int) int64 {
	round := int64(max(p.req.Dataset.Chunks, connections, 1))
	if p.req.Dataset.Chunks == 0 || p.req.Incremental {
		round = max(1, min(round, rows/minChunkRows))
	}
	rounds := (rows + round*maxChunkRows - 1) / (round * maxChunkRows)
	return max(1, min(round*rounds, rows, maxChunks))
}

// evenBounds cuts a dense integer key into equal steps, for the price of two
// index look-ups. For any other key it returns nil.
func (r ranges) evenBounds(ctx context.Context, c *conn, from *relation, filter condition, rows, n int64) ([][]value, error) {
	column := r.columns[0]
	if _, scale, decimal := column.Type.Digits(); !slices.Equal(from.table.Key, columnNames(r.columns)) || len(r.columns) > 1 ||
		!isInteger(column.Type) && (!decimal || scale > 0) {
		return nil, nil
	}
	var ends [2]big.Int
	for i, direction := range []string{"ASC", "DESC"} {
		row, err := from.nth(ctx, c, r.columns, filter, direction, 0)
		if errors.Is(err, errOddValue) {
			return nil, nil
		} else if err != nil || row == nil {
			return nil, err
		}
		ends[i].SetString(row[0].Text, 10)
	}
	span := new(big.Int).Sub(&ends[1], &ends[0])
	if !span.IsInt64() || span.Int64() > rows+rows/4 || span.Int64() < n-1 {
		return nil, nil
	}
	bounds := make([][]value, n-1)
	for i := range bounds {
		step := big.NewInt((span.Int64() + 1) * int64(i+1) / n)
		bounds[i] = []value{{Type: column.Type, Text: step.Add(step, &ends[0]).String()}}
	}
	return bounds, nil
}

// walkBounds has the server count its way along the key, once. Each bound is
// asked for as greater than the last, so they ascend in the server's order.
func (r ranges) walkBounds(ctx context.Context, c *conn, from *relation, filter condition, rows, n int64) ([][]value, error) {
	var bounds [][]value
	var after condition
	var passed int64 // the rows up to the last bound
	for i := int64(1); i < n; i++ {
		position := rows * i / n
		bound, err := from.nth(ctx, c, r.columns, allOf(filter, r.complete(), after), "ASC", max(position-passed, 0))
		if errors.Is(err, errOddValue) {
			continue
		} else if err != nil || bound == nil {
			return bounds, err
		}
		bounds, after, passed = append(bounds, bound), beyond(r.columns, bound, ">", ">"), position+1
	}
	return bounds, nil
}
