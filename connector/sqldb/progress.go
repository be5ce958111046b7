package sqldb

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/schema"
)

// The state's entries. Each cursor has its own, under the prefix and its name.
const (
	cursorPrefix  = "cursor:"
	lastLoadEntry = ":" + lastLoadParameter
	offsetEntry   = "utc_offset"
)

// progress is how far a dataset has been loaded.
type progress struct {
	names    []string
	cursors  []watermark
	lastLoad watermark
	// offset is the server's from UTC, in seconds.
	offset *int
}

func loadProgress(cursors []string, entry func(key string) string) (*progress, error) {
	p := &progress{names: cursors, cursors: make([]watermark, len(cursors)), lastLoad: watermark{Type: schema.TimestampNTZ}}
	for i, name := range cursors {
		if err := decodeEntry(entry, cursorPrefix+name, &p.cursors[i]); err != nil {
			return nil, err
		}
	}
	if err := decodeEntry(entry, lastLoadEntry, &p.lastLoad); err != nil {
		return nil, err
	}
	return p, decodeEntry(entry, offsetEntry, &p.offset)
}

func decodeEntry[T any](entry func(key string) string, key string, into *T) error {
	if text := entry(key); text != "" {
		if err := json.Unmarshal([]byte(text), into); err != nil {
			return fmt.Errorf("the saved state %q is damaged (%w); %w", key, err, connector.ErrNeedsFullLoad)
		}
	}
	return nil
}

// encode is for this package's own types, which always marshal.
func encode[T any](v T) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func (p *progress) entries() map[string]string {
	entries := map[string]string{offsetEntry: encode(p.offset)}
	for i, name := range p.names {
		entries[cursorPrefix+name] = encode(p.cursors[i])
	}
	if p.lastLoad.Value != nil {
		entries[lastLoadEntry] = encode(p.lastLoad)
	}
	return entries
}

// follow adapts to the cursors' present types, and to the server's clock. When
// summer time ends, local times that were passed come again.
func (p *progress) follow(cursors []Column, now time.Time) {
	_, offset := now.Zone()
	var back time.Duration
	if p.offset != nil {
		back = time.Duration(max(*p.offset-offset, 0)) * time.Second
	}
	p.offset = &offset
	p.lastLoad.turnBack(back)
	for i, c := range cursors {
		if w := &p.cursors[i]; w.Type == c.Type || isInteger(w.Type) && isInteger(c.Type) {
			w.Type = c.Type
			w.turnBack(back)
		} else {
			*w = watermark{Type: c.Type}
		}
	}
}

// setParameters gives :last_load and :watermark their values. The second is
// just below the least of the watermarks, so that > misses no tie, and NULL
// until the cursor's type is known.
func (p *progress) setParameters(to parameters) {
	to[lastLoadParameter] = lowest(schema.TimestampNTZ)
	if v, ok := p.lastLoad.value(); ok {
		to[lastLoadParameter] = v
	}
	for i, w := range p.cursors {
		v, ok := w.value()
		switch {
		case w.Type == "":
			v.Type = schema.String
		case ok:
			v = v.previous()
		default:
			v = lowest(w.Type)
		}
		if least := to[watermarkParameter]; i == 0 || !v.Null && (v.Type == least.Type || isTemporal(v.Type) && isTemporal(least.Type)) && v.compare(least) < 0 {
			to[watermarkParameter] = v
		}
	}
}

// changed selects the rows at or past any watermark, and those with no cursor
// at all.
func (p *progress) changed(cursors []Column) condition {
	var moved, unset []condition
	bounded, nullable := false, true
	for i, c := range cursors {
		if v, ok := p.cursors[i].value(); ok {
			moved, bounded = append(moved, compare(c, ">=", v)), true
		} else {
			moved = append(moved, notNull(c))
		}
		unset, nullable = append(unset, isNull(c)), nullable && (!c.NotNull || c.IsNull != nil)
	}
	if !bounded {
		return nil
	}
	if nullable {
		moved = append(moved, allOf(unset...))
	}
	return anyOf(moved...)
}

// Watermarks returns, by cursor column, the value from which the next load
// reads, and under ":last_load" that parameter's. An instant is in UTC. A
// cursor that is read from its start has an empty value.
func (*Source) Watermarks(state *connector.State) (map[string]string, error) {
	watermarks := map[string]string{}
	for key := range state.All() {
		name, ok := strings.CutPrefix(key, cursorPrefix)
		if !ok && key != lastLoadEntry {
			continue
		}
		var w watermark
		if err := decodeEntry(state.Get, key, &w); err != nil {
			return nil, err
		}
		v, _ := w.value()
		watermarks[name] = v.Text
	}
	return watermarks, nil
}

// Rewind makes the next load read a cursor from text on. The column is one
// that [Source.Watermarks] names.
func (*Source) Rewind(state *connector.State, column, text string) error {
	for key := range state.All() {
		if !strings.EqualFold(key, cursorPrefix+column) && (key != lastLoadEntry || column != key) {
			continue
		}
		var w watermark
		if err := decodeEntry(state.Get, key, &w); err != nil {
			return err
		}
		to, err := parseValue(w.Type, text)
		if err != nil {
			return fmt.Errorf("cursor %q: %w", column, err)
		}
		from, ok := w.value()
		if !ok {
			return nil // it is read from its start already
		}
		if to.compare(from) > 0 {
			return fmt.Errorf("cursor %q: %s is past the watermark %s, and rows would be skipped", column, text, from.Text)
		}
		w.Value = &to.Text
		state.Set(key, encode(w))
		return nil
	}
	return fmt.Errorf("no watermark is saved for a cursor %q", column)
}
