package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// charsets remembers what a server has said about its character sets.
type charsets struct {
	mu     sync.Mutex
	byName map[string]*codeTable
}

// codeTable holds the characters met so far, in UTF-8. They come from the
// server, whose tables differ from the standards' in many small places.
type codeTable struct {
	name string

	mu     sync.Mutex
	single [256]string
	multi  map[string]string
}

func (c *charsets) table(name string) *codeTable {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName == nil {
		c.byName = map[string]*codeTable{}
	}
	if c.byName[name] == nil {
		c.byName[name] = &codeTable{name: name, multi: map[string]string{}}
	}
	return c.byName[name]
}

// charset converts a column's text.
type charset struct {
	*codeTable
	query func(sql string) ([][]string, error)
}

func (c *charset) isBinary() bool { return c.name == "binary" }

func (c *charset) isVerbatim() bool {
	return c.name == "binary" || strings.HasPrefix(c.name, "utf8")
}

func (c *charset) appendUTF8(text, raw []byte) ([]byte, error) {
	if c.isVerbatim() {
		return append(text, raw...), nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	converted, unknown := c.convert(text, raw)
	if len(unknown) == 0 {
		return converted, nil
	}
	slices.Sort(unknown)
	for codes := range slices.Chunk(slices.Compact(unknown), 500) {
		if err := c.learn(codes); err != nil {
			return text, err
		}
	}
	converted, _ = c.convert(text, raw)
	return converted, nil
}

func (t *codeTable) convert(text, raw []byte) (converted []byte, unknown []string) {
	width := characterWidths[t.name]
	for len(raw) > 0 {
		n, character := 1, t.single[raw[0]]
		if width != nil && len(raw) > 1 {
			if n = min(width(raw[0], raw[1]), len(raw)); n > 1 {
				character = t.multi[string(raw[:n])]
			}
		}
		if character == "" {
			unknown = append(unknown, string(raw[:n]))
		}
		text, raw = append(text, character...), raw[n:]
	}
	return text, unknown
}

func (c *charset) learn(codes []string) error {
	list := make([]string, len(codes))
	for i, code := range codes {
		list[i] = fmt.Sprintf("CONVERT(CONVERT(X'%x' USING %s) USING utf8mb4)", code, quote(c.name))
	}
	rows, err := c.query("SELECT " + strings.Join(list, ", "))
	if err != nil {
		return err
	}
	for i, code := range codes {
		if character := cmp.Or(rows[0][i], "?"); len(code) == 1 {
			c.single[code[0]] = character
		} else {
			c.multi[code] = character
		}
	}
	return nil
}

// characterWidths tells a character's length from its first two bytes. The other
// character sets have one byte for each.
var characterWidths = map[string]func(first, second byte) int{
	"big5": doubleByteWidth, "euckr": doubleByteWidth, "gb2312": doubleByteWidth, "gbk": doubleByteWidth,
	"sjis": shiftJISWidth, "cp932": shiftJISWidth,
	"ujis": eucJPWidth, "eucjpms": eucJPWidth,
	"gb18030": gb18030Width,
	"ucs2":    func(_, _ byte) int { return 2 },
	"utf16":   utf16Width,
	"utf16le": func(low, high byte) int { return utf16Width(high, low) },
	"utf32":   func(_, _ byte) int { return 4 },
}

func doubleByteWidth(first, _ byte) int { return 1 + int(first>>7) }

func shiftJISWidth(first, second byte) int {
	if first >= 0xa0 && first < 0xe0 { // half-width katakana
		return 1
	}
	return doubleByteWidth(first, second)
}

func eucJPWidth(first, second byte) int {
	if first == 0x8f {
		return 3
	}
	return doubleByteWidth(first, second)
}

func gb18030Width(first, second byte) int {
	if first >= 0x80 && second >= '0' && second <= '9' {
		return 4
	}
	return doubleByteWidth(first, second)
}

func utf16Width(high, _ byte) int {
	if high&0xfc == 0xd8 {
		return 4
	}
	return 2
}
