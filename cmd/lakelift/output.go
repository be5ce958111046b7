package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// printResult prints a command's result on stdout, as JSON or as the text that
// describe writes, whose tabs align columns.
func printResult[T any](result T, asJSON bool, describe func(io.Writer, T)) error {
	if asJSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	describe(columns, result)
	if err := columns.Flush(); err != nil {
		return err
	}
	_, err := fmt.Print(text.String())
	return err
}

// steersTerminal reports whether r could move a terminal's cursor, or reorder
// what it shows.
func steersTerminal(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// printable quotes text from a source if it could steer a terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, steersTerminal) {
		return strconv.Quote(text)
	}
	return text
}
