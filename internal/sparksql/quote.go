// Package sparksql spells names, values and types in Spark's SQL.
package sparksql

import "strings"

// Name quotes an identifier.
func Name(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

var stringEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "$", `\u0024`, "\x00", `\u0000`)

// String quotes a text. The dollar sign is escaped for servers that would
// replace ${name} with a setting.
func String(text string) string { return "'" + stringEscapes.Replace(text) + "'" }

var patternEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// Path returns the pattern that matches one path and no other.
func Path(path string) string { return patternEscapes.Replace(path) }
