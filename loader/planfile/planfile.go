// Package planfile reads a plan from YAML, and writes one for what a source
// holds.
//
// A [Reader] is handed an [Opener] for each URL scheme that its plans may use,
// so a program links only the drivers that it names. Reading checks the whole
// file and opens nothing:
//
//	plan, err := reader.Read("plan.yaml")
//	err = plan.Open(ctx)
//	defer plan.Close()
//	report, err := loader.Run(ctx, plan.LoadPlan)
//
// The keys under schemas are the yaml tags of package schema.
package planfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// Reader reads plan files. Its maps hold openers by URL scheme, in lower case.
type Reader struct {
	// Sources open the values under sources. [PathScheme] is for folders.
	Sources map[string]Opener[connector.Source]

	// Stores open a lake that is a URL. A lake in a folder needs none.
	Stores map[string]Opener[storage.Store]

	// Catalogs open the value of catalog.
	Catalogs map[string]Opener[*storage.Catalog]

	// Engines open the value of engine.
	Engines map[string]Opener[connector.Engine]

	// LookupEnv gives the value of ${NAME}. The default is [os.LookupEnv].
	LookupEnv func(name string) (value string, ok bool)
}

// document holds the top-level keys.
type document struct {
	Lake           entry             `yaml:"lake"`
	Catalog        entry             `yaml:"catalog"`
	Engine         entry             `yaml:"engine"`
	Sources        entry             `yaml:"sources"`
	Schemas        []schema.Schema   `yaml:"schemas"`
	Variables      map[string]string `yaml:"variables"`
	Memory         size              `yaml:"memory"`
	Workers        uint16            `yaml:"workers"`
	ParallelTables uint16            `yaml:"parallel_tables"`
	FileSize       size              `yaml:"file_size"`
	TempDir        string            `yaml:"temp_dir"`
}

// Read reads the plan file at path. If anything is wrong with it, the error is
// an [*Error] that lists everything.
func (r Reader) Read(path string) (*Plan, error) {
	text, err := readFile(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fileError(path, pathErr.Err)
	}
	return r.Parse(path, text)
}

// readFile stops just past the limit.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxBytes+1))
}

// Parse is [Reader.Read] for text in memory. The path names it in messages,
// and its folder is where relative paths start.
func (r Reader) Parse(path string, text []byte) (*Plan, error) {
	root, err := parseDocument(text)
	if err != nil {
		return nil, fileError(path, err)
	}
	d, err := r.newDecoder(filepath.Dir(path))
	if err != nil {
		return nil, fileError(path, err)
	}
	var doc document
	d.decode(entry{"the plan", root.Line, root}, reflect.ValueOf(&doc).Elem())

	plan := &Plan{file: path, LoadPlan: loader.LoadPlan{
		Schemas:   doc.Schemas,
		Variables: doc.Variables,
		Memory:    loader.NewBudget(int64(doc.Memory)),
		FileSize:  int64(doc.FileSize),
		Workers:   int(doc.Workers),
		Parallel:  int(doc.ParallelTables),
	}}
	if doc.TempDir != "" {
		plan.TempDir = absolute(doc.TempDir, d.dir)
	}
	r.locateLake(d, doc, plan)
	if doc.Engine.value != nil {
		plan.engine = locate(d, doc.Engine, r.Engines)
	}
	plan.sources = r.locateSources(d, doc.Sources)
	d.validate(plan)
	if err := d.err(path); err != nil {
		return nil, err
	}
	return plan, nil
}

func (r Reader) newDecoder(dir string) (*decoder, error) {
	env := &environment{lookup: r.LookupEnv, used: map[string]string{}}
	if env.lookup == nil {
		env.lookup = os.LookupEnv
	}
	dir, err := filepath.Abs(dir)
	return &decoder{problems: problems{}, environment: env, dir: dir, lines: map[string]int{}}, err
}

func (r Reader) locateLake(d *decoder, doc document, plan *Plan) {
	if doc.Catalog.value != nil {
		plan.catalog = locate(d, doc.Catalog, r.Catalogs)
	}
	if doc.Lake.value == nil {
		d.addf(0, "the key lake is missing; write for example lake: ./lake")
		return
	}
	stores := map[string]Opener[storage.Store]{PathScheme: NewOpener[storage.Store, struct{}](nil)} // left to storage.Open
	maps.Copy(stores, r.Stores)
	plan.store = locate(d, doc.Lake, stores)
	if plan.store != nil && !plan.store.isPath() && doc.Catalog.value == nil {
		d.addf(doc.Lake.line, "a lake in an object store needs a catalog in a database server; write catalog: and its URL")
	}
}

// locateSources returns the sources by name. One with a problem is nil.
func (r Reader) locateSources(d *decoder, sources entry) map[string]*location[connector.Source] {
	located := map[string]*location[connector.Source]{}
	if sources.value != nil {
		for _, e := range d.mapping(sources) {
			located[e.key] = locate(d, e, r.Sources)
		}
	}
	return located
}

// validate adds the problems of what was decoded, each at its object's line.
func (d *decoder) validate(plan *Plan) {
	add := func(object, text string) { d.addf(d.lines[object], "%s: %s", object, d.environment.conceal(text)) }
	invalid, _ := errors.AsType[schema.Problems](schema.Validate(plan.Schemas...))
	for _, problem := range invalid {
		add(problem.Where, problem.What)
	}
	names := slices.Collect(maps.Keys(plan.sources))
	for _, s := range plan.Schemas {
		for _, table := range s.Tables {
			for _, dataset := range table.Datasets {
				if _, ok := plan.sources[dataset.Source]; ok || dataset.Source == "" || d.full() {
					continue
				}
				advice := "add it under sources"
				if len(names) > 0 {
					advice = fmt.Sprintf("the nearest is %q", nearest(dataset.Source, names))
				}
				add(s.Name+"."+table.Name, fmt.Sprintf("no source is named %q; %s", dataset.Source, advice))
			}
		}
	}
}

// OpenSource opens a URL or a path as if a plan in the working folder named it,
// with its references expanded. The caller closes the source if it is an
// [io.Closer].
func (r Reader) OpenSource(ctx context.Context, address string) (connector.Source, error) {
	d, err := r.newDecoder(".")
	if err != nil {
		return nil, err
	}
	source := locate(d, entry{key: "the source", value: &yaml.Node{Kind: yaml.ScalarNode, Value: address}}, r.Sources)
	for problem := range d.problems {
		err = errors.Join(err, errors.New(problem.Text))
	}
	if err != nil {
		return nil, err
	}
	return source.open(ctx, source.url)
}
