package fileformat

import "fmt"

// LimitError says that a file is past one of the limits of its dataset.
type LimitError struct {
	// What names the excess: "a record is longer than 64 MiB".
	What string

	// Option is the plan key that sets the limit.
	Option string
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("%s; if that is meant, raise `%s`", e.What, e.Option)
}

// RecordTooLong returns the error for a record past MaxRecordBytes.
func RecordTooLong(limit int64) error {
	return &LimitError{fmt.Sprintf("a record is longer than %d bytes", limit), "max_record_bytes"}
}

// TooManyColumns returns the error for a file past MaxColumns.
func TooManyColumns(limit int) error {
	return &LimitError{fmt.Sprintf("there are more than %d columns", limit), "max_columns"}
}

// TooDeep returns the error for a value past MaxDepth.
func TooDeep(limit int) error {
	return &LimitError{fmt.Sprintf("values are nested more than %d deep", limit), "max_depth"}
}

// TooExpanded returns the error for a file past MaxExpansion.
func TooExpanded(limit int) error {
	return &LimitError{fmt.Sprintf("the file decompresses to more than %d times its size", limit), "max_expansion"}
}

// MostExpanded returns how many bytes a compressed file of this size may hold.
func MostExpanded(size int64, maxExpansion int) int64 {
	const always = 256 << 20
	return max(always, int64(min(float64(size)*float64(maxExpansion), 1<<62)))
}
