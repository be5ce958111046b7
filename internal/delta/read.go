package delta

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v15/arrow"
)

// ReadEntry returns the commit id, the info and the files of one entry, whoever
// wrote it. No file has Stats. Removed files, and another writer's, have only a Path.
func ReadEntry(data []byte) (Entry, error) {
	e := Entry{CommitID: CommitID(data)}
	lines := json.NewDecoder(bytes.NewReader(data))
	for n := 1; ; n++ {
		var a action
		err := lines.Decode(&a)
		if errors.Is(err, io.EOF) && n > 1 {
			return e, nil
		}
		if err == nil {
			err = e.read(a)
		}
		if err != nil {
			return Entry{}, fmt.Errorf("damaged at action %d: %w", n, err)
		}
	}
}

func (e *Entry) read(a action) error {
	switch {
	case a.CommitInfo != nil:
		e.Info = a.CommitInfo
	case a.Remove != nil:
		e.Remove = append(e.Remove, File{Path: identity(a.Remove.Path)})
	case a.Add != nil && e.CommitID == "":
		e.Add = append(e.Add, File{Path: identity(a.Add.Path)})
	case a.Add != nil:
		file, err := a.Add.file(Table{Schema: arrow.NewSchema(nil, nil)})
		if a.Add.DataChange {
			e.Add = append(e.Add, file)
		} else {
			e.Restate = append(e.Restate, file)
		}
		return err
	}
	return nil
}
