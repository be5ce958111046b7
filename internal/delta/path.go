package delta

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
)

// PartitionFolder returns the name of the folder for a partition value, in
// Hive's form column=value. It is at most 100 bytes and is valid, and not
// hidden, on every file system and object store. Readers take values from the
// log, never from this name.
func PartitionFolder(column string, value *string) string {
	const maxBytes, hashBytes = 100, 8
	text := "__HIVE_DEFAULT_PARTITION__"
	if value != nil {
		text = escape(*value, "")
	}
	name := escape(column, "") + "=" + text
	if name[0] == '_' || name[0] == '.' {
		name = fmt.Sprintf("%%%02X%s", name[0], name[1:])
	}
	if start, ok := strings.CutSuffix(name, "."); ok { // Windows would drop the dot
		name = start + "%2E"
	}
	if len(name) <= maxBytes {
		return name
	}
	// With no "=", a tool that does read folder names finds no value, not a wrong one.
	sum := sha256.Sum256([]byte(name))
	start := strings.NewReplacer("=", "-", "%", "-").Replace(name[:maxBytes-2*hashBytes-1])
	return fmt.Sprintf("%s-%x", start, sum[:hashBytes])
}

// escapePath turns a path into the relative URI that the log holds. The
// percent signs of a folder's name are thereby escaped a second time.
func escapePath(path string) string { return escape(path, "/=") }

// unescapePath is the inverse of escapePath, for any writer's URI.
func unescapePath(uri string) (string, error) {
	path, err := url.PathUnescape(uri)
	if err != nil {
		return "", fmt.Errorf("file %s: %w", uri, err)
	}
	if !fs.ValidPath(path) || strings.Contains(uri, ":/") {
		return "", fmt.Errorf("%w: a file outside the table's folder", ErrUnsupported)
	}
	return path, nil
}

// escape percent-encodes all but letters, digits, "-_." and the bytes of keep.
func escape(s, keep string) string {
	var out strings.Builder
	for _, c := range []byte(s) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '-', c == '_', c == '.', strings.IndexByte(keep, c) >= 0:
			out.WriteByte(c)
		default:
			fmt.Fprintf(&out, "%%%02X", c)
		}
	}
	return out.String()
}
