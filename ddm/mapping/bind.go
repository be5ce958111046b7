package mapping

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/cast"
	"github.com/lakelift/lakelift/internal/fold"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/internal/sortkey"
	"github.com/lakelift/lakelift/storage"
)

// ErrJoinTypes is wrapped by the error of a join whose columns cannot be compared.
var ErrJoinTypes = errors.New("convert one of them in a formula, and join on that")

// boundJoin is a join whose columns are found and whose types are settled.
type boundJoin struct {
	link          *link
	child, parent joinEnd

	// operators are those of the comparisons other than equality: the ones that
	// order first, and otherwise as the join has them.
	operators []comparator
}

// joinEnd is what a join needs of the child, or of the parent.
type joinEnd struct {
	Extended
	name   string
	fields []arrow.Field // to read

	equal, compared []joinColumn
	tests           []constantTest
}

// joinColumn is one of a joinEnd's fields, and the type in which it is compared.
type joinColumn struct {
	field int
	as    arrow.DataType
}

// constantTest is a comparison with constants, which are in sortkey's encoding.
type constantTest struct {
	joinColumn
	operator  comparator
	constants [][]byte
}

func (t constantTest) passes(value []byte, null bool) bool {
	switch {
	case len(t.constants) == 0:
		return null == (t.operator == equalTo)
	case null:
		return false
	case t.operator == differentFrom:
		return !slices.ContainsFunc(t.constants, func(k []byte) bool { return bytes.Equal(value, k) })
	}
	return slices.ContainsFunc(t.constants, func(k []byte) bool { return t.operator.holds(bytes.Compare(value, k)) })
}

func (b *build) bind(ctx context.Context, l *link) (j *boundJoin, err error) {
	var ours, theirs []string
	for _, c := range l.conditions {
		ours, theirs = append(ours, c.child), append(theirs, c.parent)
	}
	j = &boundJoin{link: l, child: joinEnd{name: l.child.Name}, parent: joinEnd{name: l.parentName}}
	if j.child.Extended, err = b.having(ctx, l.child.table, ours); err != nil {
		return nil, err
	}
	if j.parent.Extended, err = b.having(ctx, l.parentTable(), theirs); err != nil {
		return nil, needing(l.parentTable(), err)
	}
	if countRows(j.parent.Snapshot.Files) > math.MaxInt32 {
		return nil, fmt.Errorf("a parent can have at most %d rows", math.MaxInt32)
	}
	conditions := slices.Clone(l.conditions)
	slices.SortStableFunc(conditions, func(a, b condition) int { return a.rank() - b.rank() })
	for _, c := range conditions {
		if err := j.add(c); err != nil {
			return nil, err
		}
	}
	return j, j.checkLookup(theirs)
}

func (c condition) rank() int {
	if c.operator == differentFrom {
		return 1
	}
	return 0
}

func (j *boundJoin) checkLookup(columns []string) error {
	key := plainEntry(j.link.parent, j.parent.Snapshot.Version).Key
	switch {
	case j.link.lookup == nil:
		return nil
	case len(key) == 0:
		return errors.New("that has no key; give it one, or look in an alias that has one")
	case slices.ContainsFunc(key, func(name string) bool { return !fold.Contains(columns, name) }):
		return fmt.Errorf("it must give a value for each column of the key (%s); for another key, look in an alias that has it", strings.Join(key, ", "))
	}
	return nil
}

func (j *boundJoin) add(c condition) error {
	var (
		ours, theirs arrow.Field
		err          error
	)
	if c.parent != "" {
		if theirs, err = parentColumn(j.link, j.parent.Extended, c.parent); err != nil {
			return j.withAdvice(c, err)
		}
	}
	if c.child != "" {
		columns, err := laketype.Pick(j.child.Schema(), []string{c.child})
		if err != nil {
			return j.withAdvice(c, err)
		}
		ours = columns.Field(0)
	}
	switch {
	case c.child == "":
		return j.parent.addTest(theirs, c)
	case c.parent == "":
		return j.child.addTest(ours, c)
	}
	as, err := j.commonType(ours, theirs)
	if c.operator == equalTo {
		j.child.equal, j.parent.equal = append(j.child.equal, j.child.column(ours, as)), append(j.parent.equal, j.parent.column(theirs, as))
	} else {
		j.child.compared, j.parent.compared = append(j.child.compared, j.child.column(ours, as)), append(j.parent.compared, j.parent.column(theirs, as))
		j.operators = append(j.operators, c.operator)
	}
	return err
}

func (j *boundJoin) withAdvice(c condition, err error) error {
	if j.link.lookup != nil || !c.pairs() {
		return err
	}
	return fmt.Errorf("%w; the child's column goes on the left, the parent's on the right, and text in single quotes", err)
}

func (e *joinEnd) column(field arrow.Field, as arrow.DataType) joinColumn {
	at := slices.IndexFunc(e.fields, func(f arrow.Field) bool { return f.Name == field.Name })
	if at < 0 {
		at, e.fields = len(e.fields), append(e.fields, field)
	}
	if arrow.IsInteger(field.Type.ID()) && as != nil && arrow.IsInteger(as.ID()) {
		as = field.Type // integers of any width are encoded alike
	}
	return joinColumn{at, as}
}

// commonType returns the type in which two columns are compared exactly.
func (j *boundJoin) commonType(ours, theirs arrow.Field) (arrow.DataType, error) {
	a, b := ours.Type, theirs.Type
	as, ok := laketype.Widen(a, b)
	switch {
	case laketype.Nested(a) || laketype.Nested(b):
	case ok:
		return as, nil
	case j.child.blank(ours.Name):
		return b, nil
	case j.parent.blank(theirs.Name):
		return a, nil
	case isMoment(a) && isMoment(b):
		return laketype.Timestamp, nil
	case laketype.Numeric(a) && laketype.Numeric(b):
		return arrow.PrimitiveTypes.Float64, nil // which each value must prove to fit
	}
	what := fmt.Sprintf("%q", ours.Name)
	if strings.HasPrefix(ours.Name, reservedPrefix) {
		what = "the value"
	}
	return nil, fmt.Errorf("%s is of type %s, but %q of %s is of type %s; %w", what, laketype.Name(a), theirs.Name, j.parent.name, laketype.Name(b), ErrJoinTypes)
}

func isMoment(dt arrow.DataType) bool { return dt.ID() == arrow.DATE32 || dt.ID() == arrow.TIMESTAMP }

// blank reports whether a loaded table has only NULLs in a column of its own,
// whose type is then no more than a guess.
func (e *joinEnd) blank(column string) bool {
	s := e.Snapshot
	return s.Version.Object != "" && laketype.Index(s.Schema(), column) >= 0 && !slices.ContainsFunc(s.Files, func(f storage.File) bool {
		bounds, held := f.Stats[column]
		return held && bounds.Nulls != f.Rows
	})
}

func (e *joinEnd) addTest(field arrow.Field, c condition) error {
	if laketype.Nested(field.Type) {
		return fmt.Errorf("%q of %s is nested; take a value from it in a formula, and join on that", field.Name, e.name)
	}
	test := constantTest{joinColumn: e.column(field, field.Type), operator: c.operator}
	for _, k := range c.constants {
		if !k.quoted && field.Type.ID() == arrow.STRING && !e.blank(field.Name) {
			return fmt.Errorf("%q of %s is text, but %s is not in quotes; %w", field.Name, e.name, k.text, ErrJoinTypes)
		}
		value := batch.NewColumn(field.Type)
		if err := value.AppendText([]byte(k.text)); err != nil {
			return fmt.Errorf("%q of %s is of type %s: %w", field.Name, e.name, laketype.Name(field.Type), err)
		}
		test.constants = append(test.constants, sortkey.Append(nil, value.Array(), 0))
	}
	e.tests = append(e.tests, test)
	return nil
}

// joinRow is a row's values in sortkey's encoding. They are valid until the next row.
type joinRow struct {
	equal    []byte
	compared [][]byte
}

// scan calls visit with the position and the values of each of a file's rows
// that passes the tests and has no NULL to compare.
func (e *joinEnd) scan(ctx context.Context, file storage.File, visit func(position int, row *joinRow)) error {
	row, first := &joinRow{compared: make([][]byte, len(e.compared))}, 0
	for rows, err := range e.batches(ctx, file) {
		if err != nil {
			return err
		}
		encoder, err := e.encoder(rows)
		if err != nil {
			return err
		}
		for i := range int(rows.NumRows()) {
			if encoder.encode(row, i) {
				visit(first+i, row)
			}
		}
		first += int(rows.NumRows())
	}
	return nil
}

// joinEncoder reads the rows of one batch.
type joinEncoder struct {
	equal            *sortkey.Encoder
	compared, tested []*sortkey.Encoder
	tests            []constantTest
	value            []byte
}

func (e *joinEnd) encoder(rows arrow.Record) (*joinEncoder, error) {
	var errs []error
	of := func(columns ...joinColumn) *sortkey.Encoder {
		var arrays []arrow.Array
		for _, c := range columns {
			if values, err := cast.Array(rows.Column(c.field), c.as); err != nil {
				errs = append(errs, fmt.Errorf("%q of %s: %w; %w", e.fields[c.field].Name, e.name, err, ErrJoinTypes))
			} else {
				arrays = append(arrays, values)
			}
		}
		return sortkey.NewEncoder(arrays)
	}
	encoder := &joinEncoder{equal: of(e.equal...), tests: e.tests}
	for _, c := range e.compared {
		encoder.compared = append(encoder.compared, of(c))
	}
	for _, t := range e.tests {
		encoder.tested = append(encoder.tested, of(t.joinColumn))
	}
	return encoder, errors.Join(errs...)
}

func (e *joinEncoder) encode(row *joinRow, i int) bool {
	for k, tested := range e.tested {
		if e.value = tested.Append(e.value[:0], i); !e.tests[k].passes(e.value, tested.HasNull(i)) {
			return false
		}
	}
	for k, compared := range e.compared {
		if compared.HasNull(i) {
			return false
		}
		row.compared[k] = compared.Append(row.compared[k][:0], i)
	}
	row.equal = e.equal.Append(row.equal[:0], i)
	return !e.equal.HasNull(i)
}

func (e *joinEnd) batches(ctx context.Context, file storage.File) iter.Seq2[arrow.Record, error] {
	if len(e.fields) == 0 { // the child of a lookup by constants
		return emptyRows(file.Rows)
	}
	return e.Read(ctx, arrow.NewSchema(e.fields, nil), storage.FileRows{File: file})
}
