package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/lakelift/lakelift/internal/testenv"
)

// page is a Markdown file of the manual.
type page struct{ path, text string }

func manual(t *testing.T) (pages []page) {
	t.Helper()
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		paths, err := filepath.Glob(filepath.Join(testenv.Root(t), pattern))
		check(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			check(t, err)
			pages = append(pages, page{path, string(text)})
		}
	}
	return pages
}

// samples returns the manual's code blocks in a language, by file and line.
func samples(t *testing.T, language string) map[string]string {
	t.Helper()
	found, block := map[string]string{}, regexp.MustCompile("(?ms)^ *```"+language+"\n(.*?)^ *```")
	for _, p := range manual(t) {
		for _, m := range block.FindAllStringSubmatchIndex(p.text, -1) {
			found[fmt.Sprintf("%s:%d", p.path, 1+strings.Count(p.text[:m[2]], "\n"))] = p.text[m[2]:m[3]]
		}
	}
	if len(found) == 0 {
		t.Fatalf("the manual has no %s", language)
	}
	return found
}

func TestGoSamplesCompile(t *testing.T) {
	t.Parallel()
	prelude, err := os.ReadFile("testdata/samples/prelude.go")
	check(t, err)
	program, declarations := string(prelude), regexp.MustCompile(`^(?:(?:type|func) .*(?:}|{(?s:.*?)\n})\n+)*`)
	for place, code := range samples(t, "go") {
		declared := declarations.FindString(code)
		program += fmt.Sprintf("\n//line %s\n%sfunc _() error {%sreturn nil\n}\n", place, declared, code[len(declared):])
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "prelude.go", program, 0)
	check(t, err)

	list := []string{"list", "-export", "-f", "{{.ImportPath}}={{.Export}}"}
	for _, spec := range file.Imports {
		list = append(list, strings.Trim(spec.Path.Value, `"`))
	}
	exports := map[string]string{}
	for line := range strings.Lines(tool(t, ".", nil, "go", list...)) {
		path, export, _ := strings.Cut(strings.TrimSpace(line), "=")
		exports[path] = export
	}
	config := types.Config{
		Importer: importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) }),
		Error: func(err error) {
			if !strings.Contains(err.Error(), "and not used") { // a sample leaves that to its reader
				t.Error(err)
			}
		},
	}
	_, _ = config.Check("samples", files, []*ast.File{file}, nil) // Error has had each fault
}

// tree is a YAML mapping.
type tree = map[string]any

// over returns base with a tree laid over what lies at a path.
func over(base tree, path []string, top tree) tree {
	if len(path) > 0 {
		return over(base, nil, tree{path[0]: over(nil, path[1:], top)})
	}
	merged := tree{}
	maps.Copy(merged, base)
	for key, value := range top {
		below, both := merged[key].(tree)
		if above, ok := value.(tree); ok && both {
			value = over(below, nil, above)
		}
		merged[key] = value
	}
	return merged
}

func planSchema(t *testing.T) *jsonschema.Resolved {
	t.Helper()
	text, err := newReader().JSONSchema()
	check(t, err)
	var described jsonschema.Schema
	check(t, json.Unmarshal(text, &described))
	resolved, err := described.Resolve(nil)
	check(t, err)
	return resolved
}

// asJSON returns YAML as an editor hands it to a JSON Schema.
func asJSON(t *testing.T, text string) (plan tree) {
	t.Helper()
	var decoded tree
	check(t, yaml.Unmarshal([]byte(text), &decoded))
	encoded, err := json.Marshal(decoded)
	check(t, err)
	check(t, json.Unmarshal(encoded, &plan))
	return plan
}

// A sample is a plan, or a part that makes one at some place of testdata/samples/plan.yaml.
func TestYAMLSamplesArePlans(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/samples/plan.yaml")
	check(t, err)
	around, described, reader := asJSON(t, string(text)), planSchema(t), newReader()
	reader.LookupEnv = func(string) (string, bool) { return "http://127.0.0.1/dummy", true }
	places := []string{"", "schemas sales", "schemas more tables", "schemas sales tables", "schemas sales mvs", "schemas sales tables orders", "schemas sales tables drops"}
	for where, sample := range samples(t, "yaml") {
		var faults []string
		for _, place := range places {
			base := around
			if part := asJSON(t, sample); part["schemas"] != nil {
				base = over(around, nil, tree{"schemas": nil})
			}
			plan := over(base, strings.Fields(place), asJSON(t, sample))
			text, err := yaml.Marshal(plan)
			check(t, err)
			if _, err = reader.Parse("sample", text); err != nil {
				faults = append(faults, fmt.Sprintf("under %q: %v", place, err))
				continue
			}
			if err := described.Validate(plan); err != nil {
				t.Errorf("%s: the JSON Schema refuses it: %v", where, err)
			}
			break
		}
		if len(faults) == len(places) {
			t.Errorf("%s fits nowhere:\n%s", where, strings.Join(faults, "\n"))
		}
	}
}

func TestJSONSchemaRefusesWrongKeysAndForms(t *testing.T) {
	t.Parallel()
	described := planSchema(t)
	for _, plan := range []string{
		"{sources: {}}",
		"{lake: lake, shemas: {}}",
		"{lake: lake, schemas: {s: {tables: {t: {cursr: at}}}}}",
		"{lake: lake, schemas: {s: {tables: [t]}}}",
		"{lake: lake, sources: {s: {max_connections: 4}}}",
		"{lake: lake, schedules: {often: {every: 15}}}",
	} {
		if described.Validate(asJSON(t, plan)) == nil {
			t.Errorf("it accepts %s", plan)
		}
	}
}

func TestJSONSchemaInTheManualIsCurrent(t *testing.T) {
	t.Parallel()
	stored, err := os.ReadFile("../../docs/plan.schema.json")
	check(t, err)
	if printed, _ := newProject(t, "").expect(0, "schema"); printed != string(stored) {
		t.Error("the keys have changed; run: go run ./cmd/lakelift schema > docs/plan.schema.json")
	}
}

func TestGettingStarted(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../docs/getting-started.md")
	check(t, err)
	blocks := regexp.MustCompile("(?ms)^```(?:csv|yaml)\n(.*?)^```").FindAllStringSubmatch(string(text), -1)
	monday, plan, tuesday, want := blocks[0][1], blocks[1][1], blocks[2][1], blocks[3][1]
	p := newProject(t, plan)
	p.write("inbox/monday.csv", monday)
	p.run()
	p.write("inbox/tuesday.csv", tuesday)
	p.run()
	query := regexp.MustCompile(`'(SELECT .*)'`).FindStringSubmatch(string(text))[1]
	if got, _ := p.expect(0, "query", "plan.yaml", "--format", "csv", query); got != want {
		t.Errorf("the query prints\n%s\nand the page says\n%s", got, want)
	}
}

func TestLinksOfTheManualLeadSomewhere(t *testing.T) {
	t.Parallel()
	link, heading, punctuation := regexp.MustCompile(`\]\(([\w./-]*)(#[\w-]+)?\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	pages, anchors := manual(t), map[string]bool{}
	for _, p := range pages {
		for _, m := range heading.FindAllStringSubmatch(p.text, -1) {
			anchors[p.path+"#"+strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-")] = true
		}
	}
	for _, p := range pages {
		for _, m := range link.FindAllStringSubmatch(p.text, -1) {
			target := p.path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(p.path), m[1])
			}
			if _, err := os.Stat(target); err != nil || m[2] != "" && !anchors[target+m[2]] {
				t.Errorf("%s links to %s%s, which does not exist", p.path, m[1], m[2])
			}
		}
	}
}
