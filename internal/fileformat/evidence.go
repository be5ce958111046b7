package fileformat

// Evidence is what has been seen of the values of a column.
type Evidence struct{}
