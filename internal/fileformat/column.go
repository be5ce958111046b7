package fileformat

import "github.com/apache/arrow/go/v15/arrow"

// Column says how to read one column of a file, or one part of a nested one.
type Column struct {
	// Name is the column's or field's name in the file.
	Name string

	// Type is the lake type to produce, or nil if the column is not wanted.
	Type arrow.DataType

	// Children has one Column for each field of a struct Type, in its order,
	// or one for the element of a list.
	Children []Column
}
