package loader

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/schema"
)

// aspect is which of an object's rows a script means.
type aspect int

const (
	currentRows aspect = iota
	changedRows        // orders$changed
	removedRows        // orders$removed
	earlierRows        // orders$v12
)

// reference is an input as a script names it.
type reference struct {
	name    connector.ObjectName
	object  string // that has the rows
	aspect  aspect
	version int64 // for earlierRows
}

var aspectSuffix = regexp.MustCompile(`(?i)^(.+)\$(?:(changed)|(removed)|v(\d{1,18}))$`)

func (s objects) refer(name connector.ObjectName) reference {
	ref := reference{name: name, object: name.String()}
	if m := aspectSuffix.FindStringSubmatch(ref.object); m != nil && s.find(ref.object) == nil {
		switch ref.object = m[1]; {
		case m[2] != "":
			ref.aspect = changedRows
		case m[3] != "":
			ref.aspect = removedRows
		default:
			ref.aspect = earlierRows
			ref.version, _ = strconv.ParseInt(m[4], 10, 64) // 18 digits fit
		}
	}
	ref.object, _ = s.target(ref.object) // a valid plan has no loop of aliases
	return ref
}

// origins returns the objects and aliases whose security filters bear on the rows
// of a reference. Bad records are rows of their table.
func (s objects) origins(ref reference) []string {
	name := ref.object
	if s.find(name) == nil {
		name = strings.TrimSuffix(strings.ToLower(name), schema.BadRecordsSuffix)
	}
	return append(s.aliasesOf(s.named(ref.name)), name)
}

// named returns the plan's spelling of the object that a script names.
func (s objects) named(name connector.ObjectName) string {
	text := name.String()
	if m := aspectSuffix.FindStringSubmatch(text); m != nil && s.find(text) == nil {
		text = m[1]
	}
	if o := s.find(text); o != nil {
		return o.name
	}
	return text
}
