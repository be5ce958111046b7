package planfile

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/sqltoken"
	"github.com/lakelift/lakelift/schema"
)

// WriteDiscovery writes a plan that loads all that was found at a URL or path
// into ./lake. Foreign keys become joins, and likely cursors are offered as comments.
//
// The plan holds no secret: each one in the URL becomes a reference. It returns
// the names of the environment variables that the plan needs.
func WriteDiscovery(w io.Writer, address string, found connector.Discovery) (variables []string, err error) {
	name := plainName(found.Name)
	if address, err = publicAddress(address, strings.ToUpper(name)); err != nil {
		return nil, err
	}
	for _, m := range reference.FindAllStringSubmatch(address, -1) {
		if m[0][1] != '$' && !slices.Contains(variables, m[1]) {
			variables = append(variables, m[1])
		}
	}

	var plan strings.Builder
	if len(variables) > 0 {
		fmt.Fprintf(&plan, "# Set %s in the environment.\n", strings.Join(variables, " and "))
	}
	if slices.ContainsFunc(found.Tables, func(t connector.DiscoveredTable) bool { return len(t.Cursors) > 0 }) {
		plan.WriteString("# A table with a cursor loads only its new and changed rows, but does not see deleted ones.\n")
	}
	fmt.Fprintf(&plan, "lake: ./lake\nsources:\n  %s: %s\nschemas:\n  %[1]s:\n    tables:\n", quote(name), quoteInBlock(address))
	for _, table := range found.Tables {
		writeTable(&plan, name, table)
		writeJoins(&plan, table, found.Tables)
	}
	_, err = io.WriteString(w, plan.String())
	return variables, err
}

func writeTable(plan *strings.Builder, source string, found connector.DiscoveredTable) {
	line := func(format string, args ...any) { fmt.Fprintf(plan, "        "+format+"\n", args...) }
	table := found.Table
	var dataset schema.Dataset
	if len(table.Datasets) > 0 {
		dataset = table.Datasets[0]
	}
	dataset.Source, table.Datasets = source, nil

	fmt.Fprintf(plan, "      %s:\n", quote(table.Name))
	if found.View {
		line("# a view")
	}
	for _, columns := range describeColumns(found.Columns) {
		line("# %s", columns)
	}
	for _, pair := range slices.Concat(pairs(reflect.ValueOf(dataset)), pairs(reflect.ValueOf(table))) {
		line("%s", pair)
	}
	for _, cursor := range found.Cursors {
		line("# cursor: %s", flow(reflect.ValueOf(cursor)))
	}
	if len(found.Cursors) > 0 && len(table.Key) == 0 && !table.Append {
		line("# append: true")
	}
}

// writeJoins proposes a join for each foreign key. One that would not work as it
// stands is a comment.
func writeJoins(plan *strings.Builder, child connector.DiscoveredTable, all []connector.DiscoveredTable) {
	var lines []string
	taken := map[string]bool{}
	for _, key := range child.ForeignKeys {
		parent := slices.IndexFunc(all, func(t connector.DiscoveredTable) bool { return t.Table.Name == key.Parent })
		if parent < 0 || !joinable(child, all[parent], key) {
			fmt.Fprintf(plan, "        # %s refers to %s %s\n", flow(reflect.ValueOf(key.Columns)), quote(key.Parent), flow(reflect.ValueOf(key.ParentColumns)))
			continue
		}
		var comparisons []string
		for i, column := range key.Columns {
			comparisons = append(comparisons, joinColumn(column)+" = "+joinColumn(key.ParentColumns[i]))
		}
		join := schema.Join{Parent: key.Parent, On: strings.Join(comparisons, " AND ")}
		name := joinName(child, key)
		for n := 2; taken[strings.ToLower(name)]; n++ {
			name = fmt.Sprintf("%.120s_%d", joinName(child, key), n)
		}
		taken[strings.ToLower(name)] = true
		lines = append(lines, fmt.Sprintf("          %s: %s\n", quote(name), flow(reflect.ValueOf(join))))
	}
	if len(lines) > 0 {
		plan.WriteString("        joins:\n" + strings.Join(lines, ""))
	}
}

// joinable reports whether each pair of a key's columns has a type in common.
func joinable(child, parent connector.DiscoveredTable, key connector.ForeignKey) bool {
	typeOf := func(table connector.DiscoveredTable, name string) (arrow.DataType, error) {
		if at := slices.IndexFunc(table.Columns, func(c schema.Column) bool { return c.Name == name }); at >= 0 {
			return laketype.Of(table.Columns[at].Type)
		}
		return arrow.Null, nil
	}
	for i, column := range key.Columns {
		ours, err := typeOf(child, column)
		theirs, parentErr := typeOf(parent, key.ParentColumns[i])
		if err != nil || parentErr != nil {
			return false
		}
		if _, ok := laketype.Widen(ours, theirs); !ok {
			return false
		}
	}
	return true
}

var (
	idSuffix   = regexp.MustCompile(`(?i:[_ ]id)$|I[Dd]$`)
	bareColumn = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	joinWord   = regexp.MustCompile(`^(?i:true|false|null|and|between|in|is|not)$`)
)

// joinName is the parent's name, or the column's where that would not tell the
// parent from the child or from another parent.
func joinName(child connector.DiscoveredTable, key connector.ForeignKey) string {
	rivalled := slices.ContainsFunc(child.ForeignKeys, func(other connector.ForeignKey) bool {
		return other.Parent == key.Parent && !slices.Equal(other.Columns, key.Columns)
	})
	if name := idSuffix.ReplaceAllString(key.Columns[0], ""); (rivalled || key.Parent == child.Table.Name) && schema.ValidName(name) {
		return name
	}
	return key.Parent
}

func joinColumn(name string) string {
	if bareColumn.MatchString(name) && !joinWord.MatchString(name) {
		return name
	}
	return sqltoken.QuoteName(name)
}

// describeColumns returns the names and types, as lines of a readable length.
func describeColumns(columns []schema.Column) (lines []string) {
	const width = 100
	for _, c := range columns {
		text := fmt.Sprintf("%s %s", quote(c.Name), cmp.Or(printable(string(c.Type)), "nested"))
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(text) < width {
			lines[last] += ", " + text
		} else {
			lines = append(lines, text)
		}
	}
	return lines
}

var notInName = regexp.MustCompile(`^[^A-Za-z]+|[^A-Za-z0-9_]+`)

// plainName makes a name that suits a source, a schema and a variable.
func plainName(name string) string {
	name = strings.Trim(notInName.ReplaceAllString(name, "_"), "_")
	return cmp.Or(fmt.Sprintf("%.128s", name), "data")
}

var (
	// urlPassword reaches to the last @, since a password may be unescaped.
	urlPassword = regexp.MustCompile(`(?s)^(` + schemePattern + `://[^:/]*:)(.+)@`)
	secretName  = regexp.MustCompile(`(?i)password|passwd|pwd|^os.{0,3}(pass|hash)|secret|token|^sig(nature)?$|(api|account|access)[_-]?key`)
	onlyName    = regexp.MustCompile(`^\$\{` + namePattern + `\}$`)
)

// publicAddress returns a path as absolute, since the plan may be saved anywhere,
// and a URL with references in place of its secrets.
func publicAddress(address, prefix string) (string, error) {
	if schemeOf(address) == "" {
		if strings.HasPrefix(address, "${") { // It may stand for a URL.
			return address, nil
		}
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		if _, address, err = parseAddress(address, dir); err != nil {
			return "", fmt.Errorf("the source %w", err)
		}
		return address, nil
	}
	hide := func(secret, name string) string {
		if onlyName.MatchString(secret) {
			return secret
		}
		return "${" + prefix + "_" + strings.ToUpper(plainName(name)) + "}"
	}
	if m := urlPassword.FindStringSubmatch(address); m != nil {
		address = m[1] + hide(m[2], "password") + "@" + address[len(m[0]):]
	}
	return parameter.ReplaceAllStringFunc(address, func(text string) string {
		if m := parameter.FindStringSubmatch(text); secretName.MatchString(m[2]) {
			return m[1] + m[2] + "=" + hide(m[3], m[2])
		}
		return text
	}), nil
}
