package fileformat

// Verbatim reports whether [Column.Append] stores any valid UTF-8 as it is, so
// that a format that has checked its text may do so itself.
func (c *Column) Verbatim() bool { return c.kind == stringKind && !c.trim && c.words.nulls == nil }
