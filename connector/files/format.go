package files

import (
	"bytes"
	"path"
	"strings"

	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/internal/fileformat/csvfile"
	"github.com/lakelift/lakelift/internal/fileformat/jsonfile"
	"github.com/lakelift/lakelift/internal/fileformat/parquetfile"
	"github.com/lakelift/lakelift/internal/fileformat/textfile"
	"github.com/lakelift/lakelift/internal/fileformat/xlsxfile"
	"github.com/lakelift/lakelift/schema"
)

// format is a kind of file.
type format struct {
	open fileformat.Format

	// text says that the file is decoded, and that its pieces are ranges of
	// bytes that count their own lines.
	text bool
}

func formatOf(name schema.FileFormat) format {
	switch name {
	case schema.FormatTSV:
		return format{csvfile.OpenTSV, true}
	case schema.FormatJSON:
		return format{jsonfile.Open, true}
	case schema.FormatText:
		return format{textfile.OpenLines, true}
	case schema.FormatParquet:
		return format{parquetfile.Open, false}
	case schema.FormatXLSX:
		return format{xlsxfile.Open, false}
	case schema.FormatBinary:
		return format{textfile.OpenBinary, false}
	default:
		return format{csvfile.Open, true}
	}
}

// formatByEnding returns the format that a name's ending stands for, or "".
func formatByEnding(name string) schema.FileFormat {
	switch strings.ToLower(path.Ext(name)) {
	case ".csv", ".psv":
		return schema.FormatCSV
	case ".tsv", ".tab":
		return schema.FormatTSV
	case ".json", ".jsonl", ".ndjson":
		return schema.FormatJSON
	case ".parquet", ".parq", ".pq":
		return schema.FormatParquet
	case ".xlsx", ".xlsm", ".xls":
		return schema.FormatXLSX
	}
	return ""
}

// formatByContent returns the format that a file starts like, or "".
func formatByContent(head []byte) schema.FileFormat {
	switch {
	case bytes.HasPrefix(head, []byte("PAR1\x15")):
		return schema.FormatParquet
	case bytes.HasPrefix(head, []byte(`{"`)):
		return schema.FormatJSON
	}
	return ""
}

// endingOf returns the ending of a name with that of its compression: ".csv.gz".
func endingOf(name string) string {
	rest, _ := cutCompression(name)
	return name[len(rest)-len(path.Ext(rest)):]
}
