// Package literal turns text into values and values into text, exactly.
//
// A parser takes the whole text, with no space around it, and gives either the
// value that it spells or an error that quotes it. It does not keep the text,
// and allocates only for an error.
package literal

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Bool parses true, t, yes, y or 1, and their opposites, in any letter case.
func Bool(text []byte) (bool, error) {
	var lower [len("false")]byte
	if len(text) <= len(lower) {
		for i, c := range text {
			if 'A' <= c && c <= 'Z' {
				c += 'a' - 'A'
			}
			lower[i] = c
		}
		switch string(lower[:len(text)]) {
		case "true", "t", "yes", "y", "1":
			return true, nil
		case "false", "f", "no", "n", "0":
			return false, nil
		}
	}
	return false, refuse(text, "is neither true nor false")
}

// Quote quotes text for a message, and cuts it short if it is long.
func Quote(text []byte) string {
	const limit = 64
	if len(text) <= limit {
		return strconv.Quote(string(text))
	}
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return strconv.Quote(string(text[:end])) + "…"
}

// Clip cuts text short for a message if it has more bytes than limit, and marks the cut.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

func refuse(text []byte, reason string) error {
	return errors.New(Quote(text) + " " + reason)
}
