package connectortest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/literal"
)

// numbered returns the rows with the ids from first to last.
func numbered(first, last int64) []Row {
	var rows []Row
	for id := first; id <= last; id++ {
		row := Row{ID: id, Name: new(fmt.Sprintf("row %d", id))}
		if id%7 == 0 {
			row.Name = nil
		}
		rows = append(rows, row)
	}
	return rows
}

// awkward returns a NULL, and text that is easily mangled or mistaken for one.
func awkward(withEmpty bool) []Row {
	names := []string{
		"NULL", "null", `\N`, " ", "  padded  ", "007", "1e3", "true", "2024-05-17",
		"a,b;c|d", "tab\there", "line\nfeed", "carriage\r\nreturn", `"quoted"`, `it's`, `back\slash\`,
		"100% _ ? :id $1 ${HOME}", "-- # /* */", `{"a":[1]}`, "<&>",
		"Zoë, 東京, مرحبا, 🦆", "e\u0301 \u00a0\u2028\ufeff", strings.Repeat("long", 250),
	}
	if withEmpty {
		names = append(names, "")
	}
	rows := []Row{{ID: 1}}
	for i, name := range names {
		rows = append(rows, Row{ID: int64(i + 2), Name: &name})
	}
	const pastDouble = 1<<53 + 1
	return append(rows, Row{ID: pastDouble, Name: new("an id that no double holds")})
}

// quoted spells a value so that NULL differs from any text.
func quoted(a arrow.Array, row int) string {
	if a.IsNull(row) {
		return "NULL"
	}
	return strconv.Quote(literal.Format(a, row))
}

// spelt returns rows as [quoted] and [sortedLines] give them.
func spelt(rows []Row) []string {
	values := make([][]string, len(rows))
	for i, row := range rows {
		values[i] = []string{strconv.Quote(strconv.FormatInt(row.ID, 10)), "NULL"}
		if row.Name != nil {
			values[i][1] = strconv.Quote(*row.Name)
		}
	}
	return sortedLines(values)
}

func sortedLines(rows [][]string) []string {
	lines := Result{Rows: rows}.Lines()
	slices.Sort(lines)
	return lines
}

// difference says how two sorted lists of lines differ, or returns "".
func difference(got, want []string) string {
	var missing, extra []string
	for len(got) > 0 || len(want) > 0 {
		switch {
		case len(got) == 0, len(want) > 0 && want[0] < got[0]:
			missing, want = append(missing, want[0]), want[1:]
		case len(want) == 0, got[0] < want[0]:
			extra, got = append(extra, got[0]), got[1:]
		default:
			got, want = got[1:], want[1:]
		}
	}
	var parts []string
	if len(missing) > 0 {
		parts = append(parts, fmt.Sprintf("%d rows are missing, such as (%s)", len(missing), missing[0]))
	}
	if len(extra) > 0 {
		parts = append(parts, fmt.Sprintf("%d rows are wrong or repeated, such as (%s)", len(extra), extra[0]))
	}
	return strings.Join(parts, "; ")
}
