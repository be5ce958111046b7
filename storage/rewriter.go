package storage

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow/go/v15/arrow"
)

// Rewriter has another program, such as an engine, write a file again. It returns
// the name of the one file that holds the remaining rows, in their order.
type Rewriter func(ctx context.Context, r Rewriting) (name string, err error)

// Rewriting is a Parquet file that is to lose some rows.
type Rewriting struct {
	Location string
	Columns  *arrow.Schema

	// Rows counts all that the Parquet file holds, and Drop has places among those.
	Rows int64
	Drop *roaring.Bitmap

	// Folder and Prefix are for the new file, as those of [Draft.Destination] are.
	Folder, Prefix string
}

// RewriteWith leaves the files that lose rows to a rewriter from now on, or with
// nil takes them back. It must not be called while the draft is in other use.
func (d *Draft) RewriteWith(rewriter Rewriter) { d.rewriter = rewriter }

func (d *Draft) withoutByRewriter(ctx context.Context, file File, drop *roaring.Bitmap) (File, error) {
	whole, err := d.View(nil).Physical(ctx, FileRows{File: file, Omitted: drop})
	if err != nil {
		return File{}, err
	}
	rest := File{Path: d.folderOf(d.record.rewrittenDir(), file), Dataset: file.Dataset, Partition: file.Partition}
	name, err := d.rewriter(ctx, Rewriting{
		Location: d.FileLocation(file), Columns: d.heldColumns(file), Rows: whole.File.Rows, Drop: whole.Omitted,
		Folder: d.FileLocation(rest), Prefix: d.newName() + "-",
	})
	if err != nil {
		return File{}, fmt.Errorf("rewrite %s: %w", file.Path, err)
	}
	rest.Path += "/" + name
	if rest, err = d.adopt(ctx, rest); err == nil && rest.Rows != file.Rows-int64(drop.GetCardinality()) {
		err = fmt.Errorf("%s: written again with another number of rows", file.Path)
	}
	return rest, err
}
