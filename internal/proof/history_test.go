package proof

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/duckdb"
	"github.com/lakelift/lakelift/internal/delta"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the model test's first history")
	histories = flag.Int("histories", 12/stride, "how many histories the model test runs")
	modelTime = flag.Duration("for", 0, "run the model test for this long, with histories of up to 120 steps")
	steps     = flag.Int("steps", 20, "the most steps in a history")
)

const (
	items        = "shop.items"
	itemsHistory = "shop.items_history"
	totals       = "shop.totals"
)

func TestHistoriesMatchTheModel(t *testing.T) {
	t.Parallel()
	reader, start, most := testenv.NewDeltaReader(t), time.Now(), *steps
	if *modelTime > 0 {
		most = 120
	}
	taken := map[string]int{}
	var n, failed, total int
	for ; *modelTime == 0 && n < *histories || time.Since(start) < *modelTime; n++ {
		seed := *firstSeed + uint64(n)
		h := randomHistory(t.TempDir(), seed)
		h.delta = reader
		if err := h.run(t.Context(), most); err != nil {
			failed++
			t.Errorf("-seed %d -histories 1 -steps %d: %v\n\tin %s\n\tafter %q", seed, most, err, h.settings, h.taken)
		}
		total += len(h.taken)
		for _, name := range h.taken {
			taken[name]++
		}
		if *modelTime > 0 && n%10 == 9 {
			t.Logf("%s: %d histories, %d steps", time.Since(start).Round(time.Second), n+1, total)
		}
	}
	t.Logf("%d histories, of which %d failed, and %d steps: %v", n, failed, total, taken)
}

// history is a lake with a random plan, the steps taken on it, and their model.
type history struct {
	*rand.Rand
	machine  *machine
	delta    *testenv.DeltaReader
	settings string
	taken    []string

	plan  loader.LoadPlan
	spec  schema.Table
	feed  feed
	keys  int
	other *storage.Lake

	// steady has every load bring a few rows that differ, in one chunk.
	steady bool

	// now holds each object's latest version, and past all that it has had.
	now  map[string]table
	past map[string]map[int64]table

	// extracted holds, by job, what the loads that did not commit would have.
	extracted map[string]table
	erased    map[string]bool

	// read holds each object's files as of deltalake's last read.
	read map[string]string

	// held is a snapshot that a reader keeps open.
	held *storage.Snapshot

	// unpublished says that a Delta log may be behind, after a fault.
	unpublished bool
}

// newHistory returns one with an empty lake, whose plan has one table.
func newHistory(dir string, seed uint64, spec schema.Table) *history {
	h := &history{
		Rand: rand.New(rand.NewPCG(seed, 0)), machine: newMachine(dir), spec: spec, keys: 12, read: map[string]string{},
		now: map[string]table{}, past: map[string]map[int64]table{}, extracted: map[string]table{}, erased: map[string]bool{},
		plan: loader.LoadPlan{Schemas: []schema.Schema{{Name: "shop", Tables: []schema.Table{spec}}}},
	}
	h.feed = feed{logs: map[string][]event{}, chunk: 1, calls: &calls{}, columns: []arrow.Field{
		laketype.Field("id", arrow.PrimitiveTypes.Int64),
		laketype.Field("shelf", arrow.BinaryTypes.String),
		laketype.Field("amount", arrow.PrimitiveTypes.Int16),
		laketype.Field("rank", arrow.PrimitiveTypes.Int32),
		laketype.Field("tick", arrow.PrimitiveTypes.Int64),
		laketype.Field("gone", arrow.FixedWidthTypes.Boolean),
	}}
	return h
}

func randomHistory(dir string, seed uint64) *history {
	dice := &history{Rand: rand.New(rand.NewPCG(seed, 1))}
	spec := schema.Table{Name: "items", Append: dice.oneIn(8), DeletionVectors: dice.oneIn(2), PartitionBy: pick(dice,
		nil, nil, []schema.Partition{{Column: "shelf"}}, []schema.Partition{{Column: "id", By: schema.Bucket, Buckets: 3}})}
	if !spec.Append {
		spec.Key, spec.History = []string{"id"}, dice.oneIn(2)
		spec.LatestBy, spec.SoftDelete = pick(dice, "", "rank"), pick(dice, "", "", "gone")
	}
	cursor := pick(dice, "", "", "tick")
	for _, name := range []string{"east", "west"}[:pick(dice, 1, 1, 2)] {
		spec.Datasets = append(spec.Datasets, schema.Dataset{Source: "feed", Table: name, Incremental: true, Cursor: cursor})
	}
	h := newHistory(dir, seed, spec)
	h.keys = pick(h, 4, 12, 40, 300)
	h.feed.columns[0].Type = pick[arrow.DataType](h, arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Int32, arrow.BinaryTypes.String)
	h.plan.Atomic, h.plan.Workers, h.plan.FileSize = h.oneIn(4), pick(h, 1, 4), pick[int64](h, 0, 0, 500)
	if h.oneIn(5) && hasEngine {
		h.plan.Engine, h.plan.Schemas[0].MVs = duckdb.New(), []schema.MV{totalsMV}
		h.plan.Schemas[0].MVs[0].DeletionVectors = spec.DeletionVectors
	}
	h.settings = fmt.Sprintf("append=%t deletion_vectors=%t history=%t latest_by=%q soft_delete=%q cursor=%q partition_by=%v datasets=%d atomic=%t mv=%t",
		spec.Append, spec.DeletionVectors, spec.History, spec.LatestBy, spec.SoftDelete, cursor, spec.PartitionBy, len(spec.Datasets), h.plan.Atomic, h.plan.Engine != nil)
	return h
}

func pick[T any](h *history, choices ...T) T { return choices[h.IntN(len(choices))] }
func (h *history) oneIn(n int) bool          { return h.IntN(n) == 0 }

type step struct {
	name   string
	weight int
	take   func(*history, context.Context) error
}

var allSteps = []step{
	{"incremental load", 12, (*history).loadIncrementally},
	{"full load", 2, (*history).loadInFull},
	{"empty load", 1, (*history).loadAgain},
	{"load from staging", 2, (*history).loadFromStaging},
	{"cancelled load", 3, (*history).cancelLoad},
	{"faulty load", 3, (*history).failLoad},
	{"two writers", 2, (*history).loadTwice},
	{"cleanup beside a load", 1, (*history).cleanBesideLoad},
	{"change of columns", 3, (*history).changeColumns},
	{"restore", 2, (*history).restore},
	{"erase", 1, (*history).eraseSome},
	{"cleanup", 2, (*history).clean},
	{"open snapshot", 1, (*history).holdSnapshot},
}

func (h *history) run(ctx context.Context, most int) (err error) {
	defer func() { err = errors.Join(err, os.RemoveAll(h.machine.dir)) }()
	if h.plan.Lake, err = h.machine.open(ctx); err != nil {
		return err
	}
	defer h.plan.Lake.Close()
	if h.other, err = h.machine.open(ctx); err != nil {
		return err
	}
	defer h.other.Close()
	defer h.letGo()
	var weighted []step
	for _, s := range allSteps {
		weighted = append(weighted, slices.Repeat([]step{s}, s.weight)...)
	}
	for range most - h.IntN(most*3/4) {
		s := pick(h, weighted...)
		h.taken = append(h.taken, s.name)
		if err := h.take(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (h *history) take(ctx context.Context, s step) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 10*time.Minute, errors.New("the step hangs"))
	defer cancel()
	if err := s.take(h, ctx); err != nil {
		return err
	}
	return h.checkAll(ctx)
}

func (h *history) checkAll(ctx context.Context) error {
	for _, object := range []string{items, itemsHistory, totals} {
		if err := h.check(ctx, object); err != nil {
			return fmt.Errorf("%s: %w", object, err)
		}
	}
	for i, dataset := range h.spec.Datasets {
		state, err := h.plan.Lake.State(ctx, items, "dataset/"+strconv.Itoa(i+1))
		if err != nil {
			return err
		}
		if saved, want := number(state["position"]), h.now[items].positions[dataset.Table]; saved != want {
			return fmt.Errorf("the position %d is saved with the rows up to %d", saved, want)
		}
	}
	return nil
}

// check compares an object with its model: the latest version by both readers, and an earlier one.
func (h *history) check(ctx context.Context, object string) error {
	latest, got, err := readLatest(ctx, h.plan.Lake, object)
	if err = cmp.Or(err, got.differs(h.now[object].content())); err != nil {
		return fmt.Errorf("version %d: %w", latest, err)
	}
	if err := h.checkLog(object, latest); err != nil {
		return fmt.Errorf("the Delta log: %w", err)
	}
	kept, err := h.plan.Lake.History(ctx, object)
	if err != nil || len(kept) == 0 {
		return err
	}
	snapshot, err := h.plan.Lake.SnapshotAt(ctx, object, kept[len(h.taken)*7%len(kept)].Number)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return h.checkSnapshot(ctx, snapshot)
}

// checkLog makes sure that the Delta log ends with a committed version, whose files are there.
func (h *history) checkLog(object string, latest int64) error {
	root := tableFolder(h.machine.dir, object)
	log, err := delta.Replay(os.DirFS(root), -1)
	if errors.Is(err, fs.ErrNotExist) {
		log, err = &delta.Snapshot{Version: -1}, nil
	}
	if err != nil {
		return err
	}
	if log.Version > latest || log.Version < latest && !h.unpublished {
		return fmt.Errorf("it is at version %d, and the catalog at %d", log.Version, latest)
	}
	for _, file := range log.Files {
		if info, err := os.Stat(filepath.Join(root, file.Path)); err != nil || info.Size() != file.Bytes {
			return fmt.Errorf("version %d has %s, which is not whole", log.Version, file.Path)
		}
	}
	// Reading is slow, and the same files would read the same.
	files := strings.Join(filesIn(root), " ")
	if h.delta == nil || log.Version < 0 || h.read[object] == files {
		return nil
	}
	h.read[object] = files
	version, got, err := readDelta(h.delta, root)
	if err = cmp.Or(err, got.differs(h.past[object][log.Version].content())); err != nil {
		return fmt.Errorf("version %d, as deltalake reads it: %w", version, err)
	}
	return nil
}

func (h *history) checkSnapshot(ctx context.Context, snapshot *storage.Snapshot) error {
	v := snapshot.Version
	got, err := readSnapshot(ctx, snapshot)
	if err = cmp.Or(err, got.differs(h.past[v.Object][v.Number].content())); err != nil {
		return fmt.Errorf("earlier version %d: %w", v.Number, err)
	}
	return nil
}

func (h *history) commit(object string, version int64, t table) {
	if h.past[object] == nil {
		h.past[object] = map[int64]table{}
	}
	h.now[object], h.past[object][version] = t, t
}

// write adds random events to the source. Values are few, so that rows tie and repeat.
func (h *history) write() {
	h.feed.logs = maps.Clone(h.feed.logs)
	longest := 0
	for _, dataset := range h.spec.Datasets {
		log := slices.Clip(h.feed.logs[dataset.Table])
		n := h.IntN(pick(h, 3, 8, h.keys))
		if h.steady {
			n = 8
		}
		for range n {
			log = append(log, h.event(log))
		}
		h.feed.logs[dataset.Table], longest = log, max(longest, len(log))
	}
	if h.feed.chunk = longest/10 + pick(h, 1, 2, 5, 1000); h.steady {
		h.feed.chunk = 1000
	}
}

func (h *history) event(log []event) event {
	id := strconv.Itoa(1 + h.IntN(h.keys))
	switch {
	case !h.spec.Append && h.oneIn(7):
		return event{row: row{"id": id}, deleted: true}
	case len(log) > 0 && h.oneIn(6):
		return log[len(log)-1-h.IntN(min(len(log), h.keys))]
	}
	r := row{"id": id, "shelf": pick(h, "a", "b", "c d"), "gone": strconv.FormatBool(h.oneIn(6))}
	for _, column := range []string{"amount", "rank", "tick", "x", "y", "z"} {
		r[column] = strconv.Itoa(1 + h.IntN(4))
	}
	delete(r, pick(h, "shelf", "amount", "rank", "gone", "x", "", "", ""))
	return event{row: r}
}

// job is a load, and how it came out.
type job struct {
	plan   loader.LoadPlan
	feed   feed
	report *loader.Report
	err    error
}

func (h *history) newJob(mode loader.Mode) *job {
	j := &job{plan: h.plan, feed: h.feed}
	j.plan.Mode, j.plan.Sources = mode, map[string]connector.Source{"feed": j.feed}
	return j
}

func (j *job) run(ctx context.Context) *job {
	j.report, j.err = loader.Run(ctx, j.plan)
	return j
}

func (j *job) committed(object string) bool {
	status := j.report.Object(object).Status
	return status == loader.Loaded || status == loader.UpToDate
}

var stagedBy = regexp.MustCompile(`extraction of job ([^,]+),`)

// settleTable does to the model what a job says that it did to the table and its history.
func (h *history) settleTable(j *job) error {
	if j.report == nil {
		return nil
	}
	next, report := h.now[items], j.report.Object(items)
	switch j.plan.Mode {
	case loader.Incremental:
		next = next.load(h.spec, j.feed, h.erased)
	case loader.Full:
		next = table{}.load(h.spec, j.feed, h.erased)
	case loader.Staging:
		if by := stagedBy.FindStringSubmatch(fmt.Sprint(report.Notes)); by != nil {
			if next = h.extracted[by[1]]; next.columns == nil {
				return fmt.Errorf("the extraction of job %s is older than the last commit, and was loaded", by[1])
			}
			clear(h.extracted)
		}
	}
	if !j.committed(items) {
		h.extracted[j.report.Job] = next
		return nil
	}
	if j.plan.Mode != loader.Staging {
		clear(h.extracted)
	}
	return errors.Join(h.settle(j, items, next), h.settle(j, itemsHistory, h.now[itemsHistory].follow(next)))
}

func (h *history) settle(j *job, object string, next table) error {
	if j.report == nil || !j.committed(object) {
		return nil
	}
	report := j.report.Object(object)
	if report.Status == loader.UpToDate {
		if err := h.now[object].content().differs(next.content()); err != nil {
			return fmt.Errorf("%s is said to be up to date: %w", object, err)
		}
		report.Version = h.latest(object) // which now has the new position too
	}
	h.commit(object, report.Version, next)
	return nil
}

func (h *history) latest(object string) int64 {
	return slices.Max(slices.AppendSeq([]int64{-1}, maps.Keys(h.past[object])))
}

func (h *history) settleJob(j *job) error {
	if err := h.settleTable(j); err != nil {
		return err
	}
	return h.settle(j, totals, h.now[items].totals())
}

func (h *history) load(ctx context.Context, mode loader.Mode) error {
	j := h.newJob(mode).run(ctx)
	if j.err != nil {
		return j.err
	}
	h.unpublished = false
	return h.settleJob(j)
}

func (h *history) loadIncrementally(ctx context.Context) error {
	h.write()
	return h.load(ctx, loader.Incremental)
}

func (h *history) loadInFull(ctx context.Context) error {
	h.write()
	return h.load(ctx, loader.Full)
}

func (h *history) loadFromStaging(ctx context.Context) error { return h.load(ctx, loader.Staging) }

func (h *history) loadAgain(ctx context.Context) error {
	if err := h.loadIncrementally(ctx); err != nil {
		return err
	}
	j := h.newJob(loader.Incremental).run(ctx)
	if j.err != nil {
		return j.err
	}
	for _, report := range j.report.Objects {
		if report.Status != loader.UpToDate {
			return fmt.Errorf("with nothing new, %s is %s", report.Object, report.Status)
		}
	}
	return nil
}

func (h *history) anyMode() loader.Mode {
	return pick(h, loader.Incremental, loader.Incremental, loader.Incremental, loader.Full)
}

// disturb runs a load in which something happens at one operation.
func (h *history) disturb(ctx context.Context, happen func(operation) error) *job {
	h.write()
	reads := h.oneIn(3)
	left := h.IntN(pick(h, 12, 30, 60))
	if reads {
		left *= 4
	}
	h.machine.watch(func(op operation) error {
		if op.writes || reads {
			if left--; left == -1 {
				return happen(op)
			}
		}
		return op.do()
	})
	defer h.machine.watch(nil)
	return h.newJob(h.anyMode()).run(ctx)
}

func (h *history) cancelLoad(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	j := h.disturb(ctx, func(op operation) error {
		cancel()
		return op.do()
	})
	if j.err != nil && ctx.Err() == nil {
		return j.err
	}
	return h.settleJob(j)
}

func (h *history) failLoad(ctx context.Context) error {
	h.letGo() // its pin is about to run out
	fault := pick(h, faults...)
	j := h.disturb(ctx, func(op operation) error {
		h.taken[len(h.taken)-1] = "load with " + fault.name
		return fault.happen(h.machine, op)
	})
	h.machine.outwait()
	h.unpublished = true
	return h.settleJob(j)
}

// loadTwice runs two loads at once, from two processes, which see different amounts of the source.
func (h *history) loadTwice(ctx context.Context) error {
	h.feed.calls.jobs = nil
	h.write()
	first := h.newJob(h.anyMode())
	h.write()
	second := h.newJob(h.anyMode())
	second.plan.Lake = h.other
	done := make(chan *job)
	go func() { done <- first.run(ctx) }()
	jobs := []*job{second.run(ctx), <-done}
	if err := errors.Join(first.err, second.err); err != nil {
		return err
	}
	if h.unpublished = false; jobs[0].report.Job != h.feed.calls.jobs[0] {
		slices.Reverse(jobs)
	}
	err := h.settleTable(jobs[0])
	between := h.now[items].totals()
	err = errors.Join(err, h.settleTable(jobs[1]))
	// Either job may have been first at the MV. If both changed it, the first saw one load.
	jobs = slices.DeleteFunc(jobs, func(j *job) bool { return j.report.Object(totals).Status != loader.Loaded })
	slices.SortFunc(jobs, func(a, b *job) int {
		return cmp.Compare(b.report.Object(totals).Version, a.report.Object(totals).Version)
	})
	if len(jobs) == 2 {
		h.commit(totals, jobs[1].report.Object(totals).Version, between)
	}
	return errors.Join(err, h.settle(append(jobs, first)[0], totals, h.now[items].totals()))
}

func (h *history) cleanBesideLoad(ctx context.Context) error {
	h.write()
	j, done := h.newJob(h.anyMode()), make(chan *job)
	go func() { done <- j.run(ctx) }()
	for {
		_, err := loader.Cleanup(ctx, h.cleanupPlan())
		if err != nil {
			<-done
			return err
		}
		select {
		case <-done:
			h.unpublished = false
			return cmp.Or(j.err, h.settleJob(j))
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func (h *history) cleanupPlan() loader.LoadPlan {
	plan := h.plan
	plan.Lake, plan.Upkeep = h.other, loader.Upkeep{Retention: time.Nanosecond, JobRetention: time.Nanosecond}
	return plan
}

func (h *history) clean(ctx context.Context) error {
	if _, err := loader.Cleanup(ctx, h.cleanupPlan()); err != nil || h.held == nil {
		return err
	}
	return h.checkSnapshot(ctx, h.held)
}

func (h *history) holdSnapshot(ctx context.Context) (err error) {
	if h.letGo(); h.now[items].columns != nil {
		h.held, err = h.other.Snapshot(ctx, items)
	}
	return err
}

func (h *history) letGo() {
	if h.held != nil {
		_ = h.held.Close() // at worst its pin keeps a version
		h.held = nil
	}
}

// changeColumns adds, drops or widens a column at the source.
func (h *history) changeColumns(context.Context) error {
	columns, name := slices.Clone(h.feed.columns), pick(h, "amount", "x", "y", "z")
	switch at := slices.IndexFunc(columns, func(f arrow.Field) bool { return f.Name == name }); {
	case at < 0:
		columns = append(columns, laketype.Field(name, arrow.PrimitiveTypes.Int32))
	case name != "amount":
		columns = slices.Delete(columns, at, at+1)
	case columns[at].Type.ID() == arrow.INT16:
		columns[at].Type = arrow.PrimitiveTypes.Int32
	default:
		columns[at].Type = arrow.PrimitiveTypes.Int64
	}
	h.feed.columns = columns
	return nil
}

func (h *history) restore(ctx context.Context) error {
	back := h.IntN(8)
	kept, err := h.plan.Lake.History(ctx, items)
	if err != nil || len(kept) == 0 {
		return err
	}
	number := kept[len(kept)-1-back%len(kept)].Number
	restored, err := loader.Restore(ctx, h.newJob(loader.Incremental).plan, items, number)
	if err != nil {
		return err
	}
	h.commit(items, restored.Number, h.past[items][number])
	clear(h.extracted)
	return nil
}

func (h *history) eraseSome(ctx context.Context) error {
	return h.erase(ctx, strconv.Itoa(1+h.IntN(h.keys)), strconv.Itoa(1+h.IntN(h.keys)))
}

func (h *history) erase(ctx context.Context, ids ...string) error {
	if h.letGo(); h.now[items].columns == nil {
		return nil
	}
	what := loader.Erasure{Object: items, Columns: []string{"id"}}
	for _, id := range ids {
		what.Keys, h.erased[id] = append(what.Keys, []string{id}), true
	}
	if _, err := loader.Erase(ctx, h.newJob(loader.Incremental).plan, what); err != nil {
		return err
	}
	clear(h.extracted)
	after := h.now[items].without(h.erased)
	for object, t := range map[string]table{items: after, itemsHistory: h.now[itemsHistory].without(h.erased), totals: after.totals()} {
		kept, err := h.plan.Lake.History(ctx, object)
		if err != nil || len(kept) == 0 {
			continue // the checks that follow tell
		}
		// A version from before that is still kept will differ from its model.
		for number := min(h.latest(object)+1, kept[0].Number); number <= kept[len(kept)-1].Number; number++ {
			h.commit(object, number, t)
		}
	}
	return nil
}

func TestHistoryFollowsAColumnThatComesBack(t *testing.T) {
	lake, source := loadertest.NewLake(t), loadertest.NewSource()
	load := func(mode loader.Mode) {
		loadertest.Run(t, loader.LoadPlan{Lake: lake, Mode: mode, Sources: map[string]connector.Source{"shop": source},
			Schemas: []schema.Schema{{Name: "shop", Tables: []schema.Table{{
				Name: "items", Key: []string{"id"}, History: true, Datasets: []schema.Dataset{{Source: "shop", Table: "items", Incremental: true}},
			}}}}})
	}
	source.Set("items", "id,shelf", "1,a")
	load(loader.Full)
	source.Set("items", "id", "1")
	load(loader.Full)
	source.Add("items", "id,shelf", "2,b")
	load(loader.Incremental)
	loadertest.Expect(t, lake, itemsHistory, "id,shelf", "1,a", "1,NULL", "2,b")
}
