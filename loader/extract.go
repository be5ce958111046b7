package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/schema"
)

// extraction is the reading of one dataset into a draft.
type extraction struct {
	*load
	*yield
	dataset schema.Dataset
	request connector.Request
	session connector.Session
}

// extract reads all of a table's datasets at once.
func (l *load) extract(ctx context.Context) error {
	l.track.enter(Extraction)
	datasets := l.object.table.Datasets
	extractions := make([]*extraction, len(datasets))
	group, groupCtx := errgroup.WithContext(ctx)
	for i, d := range datasets {
		y := &yield{label: fmt.Sprintf("dataset %d (%s)", i+1, d.Source), definition: &l.definition.Datasets[i], cursor: d.CursorColumns()}
		l.yields = append(l.yields, y)
		extractions[i] = &extraction{load: l, yield: y, dataset: d}
		group.Go(func() error {
			err := guarded(func() error { return extractions[i].run(groupCtx) })
			if err != nil && len(datasets) > 1 {
				return fmt.Errorf("%s: %w", y.label, err)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, e := range extractions {
		if a, ok := e.session.(connector.Acknowledger); ok && !l.job.readOnly {
			l.acknowledgers = append(l.acknowledgers, a)
		}
		l.track.update(func(r *ObjectReport) {
			r.Read += e.read
			for name, n := range e.counts {
				r.Counts[name] += n
			}
		})
	}
	if !slices.ContainsFunc(l.yields, func(y *yield) bool { return y.columns != nil }) && l.previous == nil {
		return errSkipped
	}
	return nil
}

func (e *extraction) run(ctx context.Context) (err error) {
	if e.request, err = e.newRequest(ctx); err != nil {
		return err
	}
	defer os.RemoveAll(e.request.TempDir)
	err = retry(ctx, e.request.Logger, func() (err error) {
		session, err := e.job.sources[e.dataset.Source].Open(ctx, e.request)
		if err == nil {
			e.session = session
		}
		return err
	})
	if err == nil {
		defer func() { err = cmp.Or(err, e.session.Close()) }()
		err = restart(ctx, e.request.Logger, func() error { return e.readAll(ctx) }, func() error { return e.startOver(ctx) })
	}
	// Only a load that can remove no row takes an absence for nothing new.
	harmless := e.dataset.IsIncremental() && (!e.draft.Full() || e.previous == nil && !e.askedForFull())
	if errors.Is(err, connector.ErrNoData) && harmless {
		e.track.note(err.Error())
		e.description, e.yield.columns, e.harvest = connector.Description{}, nil, harvest{}
		return nil
	}
	return err
}

func (e *extraction) newRequest(ctx context.Context) (_ connector.Request, err error) {
	j, def := e.job, e.yield.definition
	req := connector.Request{
		Object: e.object.name, Job: j.id, Started: j.started,
		Table: e.tableWithOverrides(), Dataset: e.dataset,
		Incremental: !e.draft.Full() && e.dataset.IsIncremental() && def.Columns != nil,
		Stored:      e.storedColumns(), Variables: j.plan.Variables, ReadOnly: j.readOnly, Workers: j.plan.Workers,
		Note: e.track.note, Logger: j.plan.Logger.With("job", j.id, "object", e.object.name),
	}
	var saved map[string]string
	if req.Incremental {
		if saved, err = j.plan.Lake.State(ctx, e.object.name, def.scope()); err != nil {
			return req, err
		}
	}
	req.State = connector.NewState(saved)
	if finished := e.draft.Finished(def.ID); len(finished) > 0 {
		req.Resume = finished[0].Token
	}
	req.TempDir, err = os.MkdirTemp(j.tempDir, "dataset-")
	return req, err
}

// tableWithOverrides returns the table with the overrides of earlier loads too.
func (l *load) tableWithOverrides() schema.Table {
	table := l.object.table
	table.Columns = slices.Clone(table.Columns)
	for name, t := range l.definition.Types {
		at := slices.IndexFunc(table.Columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, name) })
		if at >= 0 {
			table.Columns[at].Type = t
		} else if stored := l.column(name); stored != "" {
			table.Columns = append(table.Columns, schema.Column{Name: stored, Type: t})
		}
	}
	return table
}

func (e *extraction) readAll(ctx context.Context) error {
	if err := e.describe(ctx); err != nil {
		return err
	}
	var chunks []connector.Chunk
	err := retry(ctx, e.request.Logger, func() (err error) {
		chunks, err = e.session.Chunks(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if chunks, err = e.resume(ctx, chunks); err != nil {
		return err
	}
	if err := e.readChunks(ctx, chunks); err != nil {
		return err
	}
	if finisher, ok := e.session.(connector.Finisher); ok {
		if err := finisher.Finish(ctx); err != nil {
			return err
		}
	}
	e.state = e.request.State.Changes()
	return nil
}

func (e *extraction) startOver(ctx context.Context) error {
	e.track.advance(-e.read, 0, 0)
	e.harvest = harvest{}
	e.request.State.Reset()
	return context.Cause(ctx)
}

func (e *extraction) describe(ctx context.Context) error {
	err := retry(ctx, e.request.Logger, func() (err error) {
		e.description, err = e.session.Describe(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if e.yield.columns, err = e.fileColumns(e.description); err != nil {
		return err
	}
	table := e.object.table
	key := table.KeyFor(e.description.Key)
	if !e.dataset.IsIncremental() && table.Incremental() {
		// Beside incremental datasets it is read whole every time.
		e.description.Rereads, e.description.Replaces = len(key) > 0, len(key) == 0
	}
	if e.description.Rereads && len(key) == 0 && !table.Append && !table.OverwritePartitions {
		return errors.New("there is no key to merge changed rows on; set key, or append: true to keep every row")
	}
	if !e.draft.Full() {
		if err := e.checkKey(key); err != nil {
			return err
		}
	}
	return e.checkColumns(e.yield, key)
}

// checkColumns makes sure, before any row is read, that a yield has the columns
// that the table's settings name.
func (l *load) checkColumns(y *yield, key []string) error {
	needed := map[string][]string{"key": key}
	if name := l.object.table.LatestBy; name != "" {
		if len(key) == 0 {
			return errors.New("latest_by needs a key")
		}
		needed["latest_by"] = []string{name}
	}
	for _, setting := range []string{"key", "latest_by"} {
		for _, name := range needed[setting] {
			at := laketype.Index(y.columns, name)
			if at < 0 {
				return fmt.Errorf("%s: there is no column %q; the columns are %s", setting, name, strings.Join(fieldNames(y.columns), ", "))
			}
			if dt := y.columns.Field(at).Type; laketype.Nested(dt) {
				return fmt.Errorf("%s: column %q is %s; choose a column of single values", setting, name, laketype.Name(dt))
			}
		}
	}
	return l.checkFixedColumns(y)
}
