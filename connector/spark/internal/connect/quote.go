package connect

import "github.com/lakelift/lakelift/internal/sparksql"

// Name quotes an identifier.
func Name(name string) string { return sparksql.Name(name) }

// String quotes a text.
func String(text string) string { return sparksql.String(text) }

// Path returns the pattern that matches one path and no other.
func Path(path string) string { return sparksql.Path(path) }
