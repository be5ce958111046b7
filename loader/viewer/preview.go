package viewer

import (
	"errors"

	"github.com/lakelift/lakelift/internal/fold"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/storage"
)

// The limits of a preview.
const (
	previewRows = 100
	cellLetters = 300
)

// preview is the first rows of an object, as one caller may see them.
type preview struct {
	Columns []column
	Rows    [][]cell

	// Reason says why there is nothing to show.
	Reason string
}

type column struct {
	Name, Type     string
	Number         bool
	Key, Partition bool

	// Inputs name the columns that its values come from.
	Inputs []string
}

type cell struct {
	Text         string
	Null, Number bool
}

// preview reads only through the store, which applies the security filters.
func (v *Viewer) preview(r request, name string) *preview {
	if v.options.Store == nil {
		return &preview{Reason: "Rows are not shown, because the host gave the viewer no store."}
	}
	rows, err := v.options.Store.Preview(r.Context(), r.Caller, name, previewRows)
	if errors.Is(err, storage.ErrNotFound) {
		return &preview{Reason: "Rows are shown once a job has loaded them and has run to its end."}
	} else if err != nil {
		return &preview{Reason: err.Error()}
	}
	defer rows.Release()
	p := &preview{Columns: columnsOf(storage.Shape{Schema: rows.Schema()}), Rows: make([][]cell, rows.NumRows())}
	for row := range p.Rows {
		for i, values := range rows.Columns() {
			text := clip(loader.Text(values, row), cellLetters)
			p.Rows[row] = append(p.Rows[row], cell{Text: text, Null: values.IsNull(row), Number: p.Columns[i].Number})
		}
	}
	if len(p.Rows) == 0 {
		p.Reason = "There are no rows, or none that you may see."
	}
	return p
}

func columnsOf(shape storage.Shape) (columns []column) {
	for _, field := range shape.Schema.Fields() {
		columns = append(columns, column{
			Name: field.Name, Type: laketype.Name(field.Type),
			Number: laketype.Numeric(field.Type),
			Key:    fold.Contains(shape.Key, field.Name), Partition: fold.Contains(shape.PartitionColumns, field.Name),
		})
	}
	return columns
}
