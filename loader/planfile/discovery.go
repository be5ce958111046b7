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

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/schema"
)

// WriteDiscovery writes a plan that loads all that was found at a URL or path
// into ./lake. Likely cursors are offered as comments.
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
	for _, key := range found.ForeignKeys {
		line("# %s refers to %s %s", flow(reflect.ValueOf(key.Columns)), quote(key.Parent), flow(reflect.ValueOf(key.ParentColumns)))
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
