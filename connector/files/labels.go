package files

import (
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/schema"
)

// label is a value that all the rows of a file get.
type label struct {
	column string
	text   string
	null   bool

	// declared is the type, where it is not to be inferred.
	declared arrow.DataType

	// folder says that it is from a folder's name, and yields to a column of the file.
	folder bool
}

// systemColumns returns those of the options, and those that they imply.
func systemColumns(opts *schema.FileOptions) map[string]schema.SystemValue {
	columns := map[string]schema.SystemValue{}
	maps.Copy(columns, opts.SystemColumns)
	imply := func(name string, value schema.SystemValue) {
		if _, taken := columns[name]; !taken && columnFor(columns, value) == "" {
			columns[name] = value
		}
	}
	if opts.Format == schema.FormatBinary {
		imply("path", schema.FilePath)
		imply("modified", schema.FileModified)
		imply("size", schema.FileSize)
	}
	if opts.OnChange == schema.ReplaceOnChange {
		imply("_file", schema.FilePath)
	}
	return columns
}

// columnFor returns the first of the columns that hold a value, or "".
func columnFor(columns map[string]schema.SystemValue, value schema.SystemValue) string {
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		if columns[name] == value {
			return name
		}
	}
	return ""
}

// labels returns the values that a file's path and the options add to its rows.
func (s *session) labels(file File) ([]label, error) {
	var labels []label
	if !s.opts.NoFolderColumns {
		labels = s.folderLabels(file.Name)
	}
	if s.namePattern != nil {
		parts := s.namePattern.FindStringSubmatch(file.Name)
		if parts == nil {
			return nil, fmt.Errorf("%s does not match `name_pattern`", s.locate(file.Name))
		}
		for i, name := range s.namePattern.SubexpNames() {
			if name != "" {
				labels = append(labels, label{column: name, text: parts[i], null: parts[i] == ""})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.opts.StaticColumns)) {
		labels = append(labels, label{column: name, text: s.opts.StaticColumns[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(s.system)) {
		text, dt := s.systemValue(s.system[name], file)
		labels = append(labels, label{column: name, text: text, declared: dt})
	}
	if s.opts.OnMalformed == schema.KeepMalformed {
		labels = append(labels, label{column: s.opts.CorruptColumn, null: true, declared: arrow.BinaryTypes.String})
	}
	return labels, nil
}

// folderLabels reads folders such as year=2024, as Hive writes them. Of two
// with one name, the deeper counts.
func (s *session) folderLabels(name string) (labels []label) {
	for folder := range strings.SplitSeq(path.Dir(name), "/") {
		key, value, ok := strings.Cut(folder, "=")
		if !ok || key == "" {
			continue
		}
		if column, wanted := s.columnName(unescape(key)); wanted {
			labels = slices.DeleteFunc(labels, func(l label) bool { return strings.EqualFold(l.column, column) })
			null := value == "" || value == "__HIVE_DEFAULT_PARTITION__"
			labels = append(labels, label{column: column, text: unescape(value), null: null, folder: true})
		}
	}
	return labels
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func (s *session) systemValue(value schema.SystemValue, file File) (string, arrow.DataType) {
	instant := func(t time.Time) string { return t.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano) }
	switch value {
	case schema.FileName:
		return path.Base(file.Name), arrow.BinaryTypes.String
	case schema.FileSize:
		return strconv.FormatInt(file.Size, 10), arrow.PrimitiveTypes.Int64
	case schema.FileModified:
		return instant(file.Modified), laketype.Timestamp
	case schema.JobID:
		return s.req.Job, arrow.BinaryTypes.String
	case schema.LoadTime:
		return instant(s.req.Started), laketype.Timestamp
	default:
		return file.Name, arrow.BinaryTypes.String
	}
}

// show adds the label to the evidence of its column.
func (l label) show(e *fileformat.Evidence) {
	if l.declared != nil {
		e.Declare(l.declared)
	} else if !l.null {
		e.Text([]byte(l.text))
	}
}
