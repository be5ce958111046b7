package loader

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// reshape gives the draft its columns, and the files all that they need of them.
func (l *load) reshape(ctx context.Context) error {
	if err := l.settleShape(ctx); err != nil {
		return err
	}
	l.draft.SetShape(l.shape)
	if err := l.convertFiles(ctx); err != nil {
		return err
	}
	return l.generateParts(ctx)
}

func (l *load) settleShape(ctx context.Context) error {
	columns, err := l.mergeColumns()
	if err != nil {
		return err
	}
	if columns, err = l.withGeneratedColumns(ctx, columns); err != nil {
		return err
	}
	if columns, err = l.withMarkColumn(columns); err != nil {
		return err
	}
	if columns, err = l.withPartitionColumns(columns); err != nil {
		return err
	}
	l.shape = annotated(columns, l.object.table)
	l.shape.Key, l.definition.Mark = l.key(), l.column(l.object.table.MarkDeleted)
	l.shape.SetDeletionVectors(l.object.table.DeletionVectors)
	for _, level := range l.partitions() {
		l.shape.PartitionColumns = append(l.shape.PartitionColumns, l.column(level.Name()))
	}
	l.reportColumns()
	return l.checkShape()
}

// annotated returns the shape of columns with a table's comments and tags. Tags
// become the properties tag.<name> and column.<column>.tag.<name>.
func annotated(columns *arrow.Schema, table schema.Table) storage.Shape {
	fields, properties := columns.Fields(), map[string]string{}
	for name, value := range table.Tags {
		properties["tag."+name] = value
	}
	for i := range fields {
		fields[i].Metadata = arrow.Metadata{}
	}
	for _, column := range table.Columns {
		at := laketype.Index(columns, column.Name)
		if at < 0 {
			continue
		}
		if column.Comment != "" {
			fields[at].Metadata = arrow.NewMetadata([]string{"comment"}, []string{column.Comment})
		}
		for name, value := range column.Tags {
			properties["column."+fields[at].Name+".tag."+name] = value
		}
	}
	return storage.Shape{Schema: arrow.NewSchema(fields, nil), Comment: table.Comment, Properties: properties}
}

func (l *load) key() []string {
	if !l.full {
		return l.previous.Shape.Key
	}
	return l.columns(l.object.table.KeyFor(l.yields[0].description.Key))
}

func (l *load) checkShape() error {
	shape := l.shape
	for _, column := range l.object.table.Columns {
		if l.column(column.Name) != "" || l.job.readOnly {
			continue
		}
		problem := noColumn("columns", column.Name, shape.Schema)
		if !slices.ContainsFunc(l.yields, func(y *yield) bool { return y.columns == nil || y.description.Inferred }) {
			return problem
		}
		l.track.note(problem.Error()) // a later file may bring it
	}
	if l.full {
		return nil
	}
	// Converting these could make two stored keys one, or move a row to
	// another partition.
	identifying := slices.Clone(shape.Key)
	for _, level := range l.partitions() {
		identifying = append(identifying, level.Column)
	}
	for i, name := range identifying {
		old, now := typeOf(l.previous.Shape.Schema, name), typeOf(shape.Schema, name)
		wide, widens := laketype.WidenInferred(old, now)
		safe := arrow.TypeEqual(old, now) || hollow(l.stored, name) || arrow.IsInteger(old.ID()) && arrow.IsInteger(now.ID()) ||
			widens && arrow.TypeEqual(wide, now) && (i < len(shape.Key) || arrow.IsInteger(old.ID()) && now.ID() == arrow.STRING)
		if !safe {
			return l.needsFullLoad(fmt.Errorf("column %q, which rows are keyed or partitioned by, changed from %s to %s",
				name, laketype.Name(old), laketype.Name(now)))
		}
	}
	return nil
}

func typeOf(s *arrow.Schema, column string) arrow.DataType {
	return s.Field(laketype.Index(s, column)).Type
}

func (l *load) reportColumns() {
	var changes []string
	for _, y := range l.yields {
		for _, change := range l.columnChanges(y) {
			if !slices.Contains(changes, change) {
				changes = append(changes, change)
			}
		}
	}
	l.track.update(func(r *ObjectReport) { r.ColumnChanges = changes })
}

// convertFiles rewrites the files, stored or new, that hold a column in another
// type or spelling than the table. Delta readers have no agreed way to read a
// column that has widened, so there is no cheaper one.
func (l *load) convertFiles(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(l.job.plan.Workers)
	convertIfStale := func(file *storage.File, columns *arrow.Schema, what string) {
		if !l.stale(*file, columns) {
			return
		}
		group.Go(func() error {
			return l.job.plan.Memory.with(ctx, 2*fileMemory, func(int64) (err error) {
				if *file, err = l.convertFile(ctx, *file); err != nil {
					return fmt.Errorf("convert %s: %w", what, err)
				}
				return nil
			})
		})
	}
	for _, file := range l.draft.Stored() {
		convertIfStale(&file, l.previous.Shape.Schema, "the stored rows")
	}
	for _, y := range l.yields {
		for i := range y.parts {
			y.parts[i].Absent = l.columns(y.parts[i].Absent)
			convertIfStale(&y.parts[i].File, cmp.Or(y.written, y.columns), "the rows of "+y.label)
		}
	}
	return group.Wait()
}

// stale reports whether a file that was written with some of the given columns
// has one that the table has otherwise.
func (l *load) stale(file storage.File, columns *arrow.Schema) bool {
	table := l.shape.Schema
	for name := range file.Stats {
		if !table.HasField(name) || !arrow.TypeEqual(typeOf(columns, name), typeOf(table, name)) {
			return true
		}
	}
	return false
}

func (l *load) convertFile(ctx context.Context, file storage.File) (storage.File, error) {
	r, err := l.draft.Open(ctx, file)
	if err != nil {
		return file, err
	}
	own := r.Schema()
	if err := r.Close(); err != nil {
		return file, err
	}
	shape := l.shape
	conform := conformer{to: shape.Schema, key: shape.Key}
	if err := conform.match(own); err != nil {
		return file, err
	}
	rows := l.draft.Read(ctx, own, storage.FileRows{File: file})
	return l.draft.Restate(ctx, file, conform.columns, mapBatches(rows, func(rec arrow.Record) (arrow.Record, error) {
		converted, err := conform.record(rec, nil)
		if err != nil {
			return nil, fmt.Errorf("%w; set a type under columns that holds every value, such as string", err)
		}
		return converted, nil
	}))
}
