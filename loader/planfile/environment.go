package planfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// environment expands ${NAME} in a plan's values.
type environment struct {
	lookup func(name string) (string, bool)
	used   map[string]string // values by name
}

const namePattern = `[A-Za-z_]\w*`

var (
	// reference matches ${NAME}, its escaped form $${NAME}, and either one
	// without its closing brace, as in ${NAME:-default}.
	reference = regexp.MustCompile(`\$?\$\{(` + namePattern + `)\}?`)

	// userinfo matches a URL up to the @ that ends its user and password.
	userinfo = regexp.MustCompile(`^` + schemePattern + `://[^/?#]*@`)
)

// errUnset comes with a value in which the unset variables are empty.
var errUnset = errors.New("set the environment variable")

// expand replaces the references in a value. What it puts in is not expanded
// again, and is escaped where it is a URL's user, password or parameter.
func (env *environment) expand(text string) (string, error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	userinfoEnd, query := len(userinfo.FindString(text)), -1
	if schemeOf(text) != "" {
		query = strings.IndexAny(text, "?;") // Spark's parameters follow semicolons.
	}
	var out strings.Builder
	var unset []string
	done := 0
	for _, m := range reference.FindAllStringSubmatchIndex(text, -1) {
		start, end, name := m[0], m[1], text[m[2]:m[3]]
		out.WriteString(text[done:start])
		done = end
		if text[start+1] == '$' {
			out.WriteString(text[start+1 : end])
			continue
		}
		if text[end-1] != '}' {
			return "", errors.New("a reference is written ${NAME}, with nothing else in the braces")
		}
		value, ok := env.lookup(name)
		if !ok {
			unset = append(unset, name)
		}
		env.used[name] = value
		if start < userinfoEnd || query >= 0 && start > query && text[start-1] == '=' {
			value = escapeInURL(value)
		}
		out.WriteString(value)
	}
	if len(unset) > 0 {
		slices.Sort(unset)
		return out.String() + text[done:], fmt.Errorf("%w %s", errUnset, strings.Join(slices.Compact(unset), " and "))
	}
	return out.String() + text[done:], nil
}

func escapeInURL(value string) string {
	return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}

// escapeReferences returns the value that expands to text.
func escapeReferences(text string) string {
	return reference.ReplaceAllString(text, "$$$0")
}

// minConcealed keeps values such as "1" from being found all over a message.
const minConcealed = 4

// conceal puts the references back into a message that may quote their values.
func (env *environment) conceal(message string) string {
	longestFirst := func(a, b string) int {
		return cmp.Or(cmp.Compare(len(env.used[b]), len(env.used[a])), cmp.Compare(a, b))
	}
	var pairs []string
	for _, name := range slices.SortedFunc(maps.Keys(env.used), longestFirst) {
		if value := env.used[name]; len(value) >= minConcealed {
			quoted, ref := strconv.Quote(value), "${"+name+"}"
			pairs = append(pairs, value, ref, quoted[1:len(quoted)-1], ref, escapeInURL(value), ref)
		}
	}
	return strings.NewReplacer(pairs...).Replace(message)
}
