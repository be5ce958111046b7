package ddm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// generation is one set as all its snapshots share it. It opens each part when
// that is first needed, and lets go of all when its last user has.
type generation struct {
	store    *Store
	set      *storage.DDMSet
	manifest *Manifest
	open     func(context.Context, *Entry) (*storage.Snapshot, error)

	users  atomic.Int64
	images imageCache

	versions  memo[*tableVersion]
	residents memo[*resident]
	hidden    memo[*roaring.Bitmap] // by a filter and the values of its attributes
	objects   memo[[]Object]
}

func (g *generation) release() error {
	if g.users.Add(-1) > 0 {
		return nil
	}
	return errors.Join(g.images.mapped.close(), g.set.Close())
}

// entry returns the entry of a stored object or an alias.
func (g *generation) entry(name string) (*Entry, error) {
	if e := g.manifest.Entry(name); e != nil && g.manifest.Entry(e.Table) != nil {
		return e, nil
	}
	return nil, fmt.Errorf("%s is %w", name, storage.ErrNotFound)
}

// tableOf returns the entry that has an entry's rows.
func (g *generation) tableOf(e *Entry) *Entry { return g.manifest.Entry(e.Table) }

// definitions returns what the plan says about a name, and then what the lake does.
func (g *generation) definitions(name string) []*Definition {
	both := []*Definition{g.store.plan.Definition(name), g.manifest.Definition(name)}
	return slices.DeleteFunc(both, func(d *Definition) bool { return d == nil })
}

// view returns the definition of a view, or nil if the name is no view's.
func (g *generation) view(name string) *Definition {
	if all := g.definitions(name); len(all) > 0 && all[0].View != "" {
		return all[0]
	}
	return nil
}

// names returns those of all the entries and views, in order.
func (g *generation) names() []string {
	names := map[string]string{}
	for _, e := range g.manifest.Entries {
		names[strings.ToLower(e.Name)] = e.Name
	}
	for _, d := range slices.Concat(g.manifest.Definitions, g.store.plan.Definitions) {
		if g.view(d.Name) != nil {
			names[strings.ToLower(d.Name)] = d.Name
		}
	}
	return slices.SortedFunc(maps.Values(names), compareNames)
}

// fullName gives a name that has no schema the one that has such an object.
func (g *generation) fullName(name string) (string, error) {
	if strings.Contains(name, ".") {
		return name, nil
	}
	return onlyObject(g.names(), name)
}

// onlyObject returns the one name among names that is object's in some schema.
func onlyObject(names []string, object string) (string, error) {
	var found []string
	for _, name := range names {
		if _, own, _ := strings.Cut(name, "."); strings.EqualFold(own, object) {
			found = append(found, name)
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("%s is %w", object, storage.ErrNotFound)
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("%s may be %s; write its schema too", object, strings.Join(found, " or "))
}

// optimized reports whether an entry's rows stay in memory.
func (g *generation) optimized(e *Entry) bool {
	all := g.definitions(e.Table)
	return len(all) == 0 || all[0].PerformanceOptimized == schema.On
}

// sweep deletes the images that the generation has no use for.
func (g *generation) sweep() {
	if err := g.images.sweep(g.liveImages()); err != nil {
		g.store.options.Logger.Warn("old memory images not deleted", "error", err)
	}
}

// liveImages returns the sources of the images that the generation may use.
func (g *generation) liveImages() map[string]bool {
	live := map[string]bool{}
	for i := range g.manifest.Entries {
		e := &g.manifest.Entries[i]
		if g.tableOf(e) == nil || !g.optimized(e) {
			continue
		}
		live[rowsSource(g.tableOf(e))], live[formulaSource(g.tableOf(e))] = true, true
		for _, join := range slices.Concat(e.Joins, e.Lookups) {
			live[imageKey(join.File)] = true
			if parent, err := g.entry(join.Parent); err == nil {
				live[joinSource(g.tableOf(e), g.tableOf(parent), join)] = true
			}
		}
	}
	return live
}

// tableVersion is a table as a set has it. Its rows are numbered through its files.
type tableVersion struct {
	Extended
	entry   *Entry
	columns *arrow.Schema

	// unloaded holds the rows that the load filter leaves out.
	unloaded *roaring.Bitmap
}

func (g *generation) version(ctx context.Context, e *Entry) (*tableVersion, error) {
	e = g.tableOf(e)
	return g.versions.get(ctx, e.Name, func() (*tableVersion, error) {
		table, err := g.open(ctx, e)
		if err != nil {
			return nil, err
		}
		v := &tableVersion{entry: e, unloaded: roaring.New()}
		if v.Extended, err = e.Extend(g.set, table); err != nil {
			return nil, fmt.Errorf("%s: %w", e.Name, err)
		}
		v.columns = v.Schema()
		if e.Filter != nil {
			if err := v.readLoadFilter(ctx, g.set); err != nil {
				return nil, fmt.Errorf("%s: load filter: %w", e.Name, err)
			}
		}
		return v, nil
	})
}

func (v *tableVersion) readLoadFilter(ctx context.Context, set *storage.DDMSet) error {
	filter, err := v.entry.Filter.Extend(set, v.Snapshot)
	if err != nil {
		return err
	}
	want, err := pickColumns(filter.Formulas, []string{FilterColumn})
	if err != nil {
		return err
	}
	var next uint32
	for rec, err := range filter.Read(ctx, want, v.Snapshot.All()...) {
		if err != nil {
			return err
		}
		kept, ok := rec.Column(0).(interface{ Value(int) bool })
		if !ok {
			return errors.New("its values are not booleans")
		}
		for i := range int(rec.NumRows()) {
			if !kept.Value(i) {
				v.unloaded.Add(next)
			}
			next++
		}
	}
	v.unloaded.RunOptimize()
	return nil
}

// total is the number of rows, those that the load filter leaves out included.
func (v *tableVersion) total() (rows int) {
	for _, file := range v.Snapshot.Files {
		rows += int(file.Rows)
	}
	return rows
}

// every returns the numbers of all the rows.
func (v *tableVersion) every() *roaring.Bitmap {
	return roaring.FlipInt(roaring.New(), 0, v.total())
}

// without returns the files, less some rows.
func (v *tableVersion) without(rows *roaring.Bitmap) []storage.FileRows {
	files := v.Snapshot.All()
	var first int64
	for i := range files {
		within := roaring.New()
		within.AddRange(uint64(first), uint64(first+files[i].File.Rows))
		if within.And(rows); !within.IsEmpty() {
			files[i].Omitted = roaring.AddOffset64(within, -first)
		}
		first += files[i].File.Rows
	}
	return files
}

// closers collects what several goroutines open.
type closers struct {
	mu  sync.Mutex
	all []io.Closer
}

func (c *closers) add(closer io.Closer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.all = append(c.all, closer)
}

func (c *closers) close() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, closer := range slices.Backward(c.all) {
		err = errors.Join(err, closer.Close())
	}
	c.all = nil
	return err
}
