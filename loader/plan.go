package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/ddm/mapping"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// LoadPlan says what a job loads, from where and into what. The zero value of
// every field but Lake is the right default. A job closes nothing in it.
type LoadPlan struct {
	Lake *storage.Lake

	// Sources holds the sources under the names that datasets use.
	Sources map[string]connector.Source

	// Engine runs SQL over the lake. Only a plan with such SQL needs one.
	Engine connector.Engine

	// Cluster, such as Spark, takes over the heavy work of tables, and the scripts
	// of MVs and SQL tables, which are then in its dialect. All other SQL stays
	// with Engine. Clusters holds those that objects choose by name.
	Cluster  connector.Engine
	Clusters map[string]connector.Engine

	Schemas []schema.Schema

	// Variables are bound, as values, to :name in queries, Pre-SQL and scripts.
	Variables map[string]string

	Mode Mode

	// Only limits the job to schemas ("sales") and objects ("sales.orders").
	Only []string

	// Reset names objects, as schema.object, that get a full load whatever the
	// mode, and even if they are protected from one.
	Reset []string

	// Atomic commits all of the job's objects at once, or none. Delta readers
	// outside Lakelift still see each table switch by itself.
	Atomic bool

	// DryRun changes nothing and runs no Pre-SQL. It connects, checks columns
	// and compiles every script, and reports the order and each kind of load.
	DryRun bool

	// OpenStore opens the location of a remote table that is a URL.
	OpenStore func(ctx context.Context, url string) (storage.Store, error)

	// Now is the clock for history, snapshots and :last_load. Nil means [time.Now].
	Now func() time.Time

	// Parallel is how many objects load at once. Zero means 4.
	Parallel int

	// Workers is how many cores the job keeps busy. Zero means all.
	Workers int

	// Memory is what the job's buffers and indexes may take. Jobs that run at
	// once can share one. Nil means a budget of 1 GiB for this job alone.
	Memory *Budget

	// TempDir takes what spills. Empty means the system's temporary folder.
	TempDir string

	// FileSize is the size in bytes at which a new Parquet file is started.
	// Zero means [storage.DefaultFileSize].
	FileSize int64

	// Job says how the job is queued, retried, stopped and observed.
	Job JobOptions

	// Upkeep says how the lake is kept in order.
	Upkeep Upkeep

	// Progress is told how objects get on, one event at a time. The job waits
	// for it, so it must be quick.
	Progress func(Event)

	// Logger is nil for no logging.
	Logger *slog.Logger

	// original is set where Lake only takes a copy of its tables; see [Verify].
	original *storage.Lake
}

// Mode is the kind of load that a job asks for.
type Mode string

const (
	// Incremental is the default. It loads the changes of objects that are
	// incremental and were loaded before, and any other object in full.
	Incremental Mode = "incremental"

	// Full replaces the rows of every object that is not protected from it.
	Full Mode = "full"

	// Staging contacts no source. It commits each table's latest complete
	// extraction if an earlier job left that uncommitted, repairs damaged files from
	// the extracted ones, has derived objects follow, and rebuilds the DDM files.
	Staging Mode = "staging"
)

// ErrPlan is wrapped by the error for a plan that is wrong in itself.
var ErrPlan = errors.New("the plan is wrong")

func (p LoadPlan) withDefaults() LoadPlan {
	if p.Mode == "" {
		p.Mode = Incremental
	}
	if p.Parallel == 0 {
		p.Parallel = 4
	}
	if p.Workers == 0 {
		p.Workers = runtime.GOMAXPROCS(0)
	}
	if p.Memory == nil {
		p.Memory = NewBudget(DefaultMemory)
	}
	if p.FileSize == 0 {
		p.FileSize = storage.DefaultFileSize
	}
	if p.Now == nil {
		p.Now = time.Now
	}
	if p.Logger == nil {
		p.Logger = slog.New(slog.DiscardHandler)
	}
	return p
}

// Validate reports all that is wrong with the plan, apart from its lake, without
// any I/O. [Run] calls it. The error wraps [ErrPlan].
func (p LoadPlan) Validate() error {
	problems := []error{cmp.Or(schema.Validate(p.Schemas...), mapping.Validate(p.Schemas...)), p.Upkeep.validate()}
	if !slices.Contains([]Mode{"", Incremental, Full, Staging}, p.Mode) {
		problems = append(problems, fmt.Errorf("unknown mode %q; use incremental, full or staging", p.Mode))
	}
	if p.Mode == Staging && (p.DryRun || len(p.Reset) > 0) {
		problems = append(problems, errors.New("a load from staging contacts no source, so it can be no dry run and can reset nothing"))
	}
	if p.Parallel < 0 || p.Workers < 0 || p.FileSize < 0 {
		problems = append(problems, errors.New("the numbers of parallel objects and of workers, and the file size, cannot be negative"))
	}
	objects := objectsOf(p.Schemas)
	return planError(slices.Concat(problems, p.referenceProblems(objects), p.clusterProblems(objects), p.selectionProblems(objects))...)
}

func (p LoadPlan) referenceProblems(objects objects) (problems []error) {
	for _, o := range objects.all {
		for _, d := range o.table.Datasets {
			if d.Source != "" && p.Sources[d.Source] == nil {
				problems = append(problems, fmt.Errorf("%s: there is no source %q; the plan has: %s",
					o.name, d.Source, strings.Join(slices.Sorted(maps.Keys(p.Sources)), ", ")))
			}
		}
		if _, err := objects.target(o.name); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", o.name, err))
		}
	}
	return problems
}

func (p LoadPlan) selectionProblems(objects objects) (problems []error) {
	for _, name := range p.Only {
		if o := objects.find(name); o != nil && !o.stored() {
			problems = append(problems, fmt.Errorf("%s stores no rows, being of the kind %s, so it cannot be loaded", o.name, o.kind))
		} else if o == nil && !slices.ContainsFunc(p.Schemas, func(s schema.Schema) bool { return strings.EqualFold(s.Name, name) }) {
			problems = append(problems, fmt.Errorf("the plan has no schema or object %q", name))
		}
	}
	for _, name := range p.Reset {
		if o := objects.find(name); o == nil || !o.stored() || !objects.selects(p.Only, o) {
			problems = append(problems, fmt.Errorf("cannot reset %q: name an object that this job loads, as schema.object", name))
		}
	}
	return problems
}

func planError(problems ...error) error {
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("%w:\n%w", ErrPlan, err)
	}
	return nil
}
