package connector

import (
	"context"
	"errors"

	"github.com/apache/arrow/go/v15/arrow"
)

// Extractor is an [Engine] that reads databases and files itself, so that their
// rows do not pass through the loader's process.
type Extractor interface {
	Engine

	// Extract writes the rows of some readings, in their order, as [Engine.Run]
	// writes a query's. The readings' fields have the same names and types. Its
	// error wraps [ErrInexact] if a reading turns out to hold anything that it
	// does not describe. No password reaches an error or the engine's logs.
	Extract(ctx context.Context, readings []Reading, out Output) (Extracted, error)
}

// Extracted is what an [Extractor] wrote.
type Extracted struct {
	Result

	// Counts has, by [Field.Figure], how many values were among their field's Nulls.
	Counts map[string]int64
}

// Deduplicator is an [Engine] that also decides which rows of a load remain, and
// rewrites the files that lose any. Package compaction asks for both through Run,
// in standard SQL with window functions, SEMI JOIN and ANTI JOIN. Text must sort
// by its bytes, and NaN must equal itself and be the greatest number.
type Deduplicator interface {
	Engine

	// Comparable returns an expression of a column, which is given as SQL, that is
	// equal for two rows only if their values are the same, down to the sign of a
	// zero. It returns "" for a type that the engine cannot compare so.
	Comparable(column string, t arrow.DataType) string
}

// ErrInexact is wrapped in an error to say that an engine cannot read a chunk
// exactly as its session would. The session then reads it, and the report says why.
var ErrInexact = errors.New("the engine cannot read it exactly")

// Delegator is a [Session] whose chunks an [Extractor] can read in its place.
type Delegator interface {
	// Delegate is called before Describe if there is such an engine. Read must
	// still work for every chunk.
	Delegate()

	// Reading describes a chunk, or returns an error that wraps [ErrInexact]. It
	// stands for Read in all that Finish counts on.
	Reading(ctx context.Context, chunk Chunk) (Reading, error)
}

// Leveler is a [Delegator] whose readings may see different moments of a source.
type Leveler interface {
	// Level is called when all chunks are read. It returns nil if they saw one
	// moment. Otherwise its reading has every row that the source now holds, with
	// one more field, a boolean: whether the row may have changed since the first
	// chunk began. Of a row that has not, only the key need be there.
	Level() *Reading
}

// Reading tells an [Extractor] where rows are. One of Database and File is set.
type Reading struct {
	Database *DatabaseQuery
	File     *SourceFile

	// Fields make the columns.
	Fields []Field

	Op Op
}

// DatabaseQuery is a query to run on one JDBC connection. The fields' sources are
// the names of its columns, which are plain words.
type DatabaseQuery struct {
	// URL holds no secret.
	URL            string
	User, Password string

	// Setup runs first. Like SQL, it has no parameters.
	Setup []string
	SQL   string
}

// SourceFile is a file of delimited text or, without a Text, of Parquet.
type SourceFile struct {
	// Location is its path or URL, and Size the bytes that it must have.
	Location string
	Size     int64

	Text *DelimitedText
}

// DelimitedText is UTF-8 with one record on each line. A cell may be in double
// quotes, which it then doubles within. An empty cell is NULL.
type DelimitedText struct {
	Delimiter byte
	Cells     int

	// Skip lists the lines that are no records, such as the header.
	Skip []string

	// Odd is a regular expression, in Java's syntax, for the start of the lines
	// that only the session can judge. So can it those of over MaxBytes.
	Odd      string
	MaxBytes int64
}

// Field says how to make one column of a [Reading].
type Field struct {
	Name string
	Type arrow.DataType

	// Source names the column that holds the values, and in delimited text Cell is
	// its position. Constant, if set, is the value of every row instead.
	Source   string
	Cell     int
	Constant *Value

	// Text says that the values are spelt out, as they always are in delimited
	// text. Only the plainest spellings are read: -12.50, 1e-3, true, 2024-05-17,
	// 2024-05-17 10:00:00.25 and, for an instant, that with Z or +02:00. Pattern,
	// if not empty, is a regular expression in Java's syntax that they must match too.
	Text    bool
	Pattern string

	// Nulls are spellings of NULL. Figure, if not empty, has them counted.
	Nulls  []string
	Figure string

	// QuotedEmpty makes a cell of two quotes empty text, and not NULL.
	QuotedEmpty bool
}
