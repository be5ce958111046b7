package planfile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// PathScheme is the scheme under which a [Reader] looks for the opener of
// local paths. That opener is given an absolute path, not a URL.
const PathScheme = "file"

// Opener opens the sources, stores or catalogs of one URL scheme.
type Opener[T any] struct {
	// bind returns the fields of fresh options, and the call that uses them.
	bind func() ([]field, func(ctx context.Context, url string) (T, error))

	paths []string
}

// NewOpener returns an Opener that calls open. Options is a struct whose yaml
// tags are the keys that a plan may write beside url; use struct{} for none.
// No error of open may hold a secret.
func NewOpener[T, Options any](open func(ctx context.Context, url string, options Options) (T, error)) Opener[T] {
	return Opener[T]{bind: func() ([]field, func(context.Context, string) (T, error)) {
		var options Options
		return fieldsOf(reflect.ValueOf(&options).Elem()), func(ctx context.Context, url string) (T, error) {
			return open(ctx, url, options)
		}
	}}
}

// WithPaths names the URL parameters that are files, such as a certificate. Like
// any path in a plan, they are relative to the plan file. A value with no dot or
// slash is left alone, since it may be a keyword.
func (o Opener[T]) WithPaths(parameters ...string) Opener[T] {
	o.paths = parameters
	return o
}

// location is a place that a plan names, checked and ready to be opened.
type location[T any] struct {
	key  string
	line int
	url  string // or an absolute path
	open func(ctx context.Context, url string) (T, error)

	// options are the values that open will use.
	options []any

	// unset names the environment variables that it lacks. It may then have
	// nothing else.
	unset problems
}

func (l *location[T]) isPath() bool { return schemeOf(l.url) == "" }

// locateLeniently is locate for a place that [Reader.Lenient] applies to.
func locateLeniently[T any](d *decoder, e entry, openers map[string]Opener[T]) *location[T] {
	if !d.lenient {
		return locate(d, e, openers)
	}
	d.unset = problems{}
	defer func() { d.unset = nil }()
	l := cmp.Or(locate(d, e, openers), new(location[T]))
	l.unset = d.unset
	return l
}

// locate decodes a URL or a path, or a mapping of url and its opener's options.
// It returns nil only after noting a problem.
func locate[T any](d *decoder, e entry, openers map[string]Opener[T]) *location[T] {
	address, options := e, []entry(nil)
	if e.value.Kind == yaml.MappingNode {
		options = d.entries(e.value)
		i := slices.IndexFunc(options, func(o entry) bool { return o.key == "url" })
		if i < 0 {
			d.addf(e.line, "%.64s needs the key url", e.key)
			return nil
		}
		address = options[i]
		options = slices.Delete(options, i, i+1)
	}
	text, before := "", len(d.problems)
	if !isUnset(address.value) {
		d.decode(address, reflect.ValueOf(&text).Elem())
	}
	if (len(d.problems) > before || len(d.unset) > 0) && schemeOf(text) == "" { // That problem says it all.
		return nil
	}
	scheme, target, err := parseAddress(text, d.dir)
	if err != nil {
		d.addf(address.line, "%.64s %v", e.key, err)
		return nil
	}
	opener, ok := openers[scheme]
	if !ok {
		d.addf(address.line, "%.64s cannot be %s; %s", e.key, describeScheme(scheme), describeSchemes(slices.Sorted(maps.Keys(openers))))
		return nil
	}
	fields, open := opener.bind()
	d.assign(options, append(fields, field{key: "url"}))
	l := &location[T]{key: e.key, line: e.line, url: opener.anchorPaths(target, d.dir), open: open}
	for _, f := range fields {
		l.options = append(l.options, f.value.Interface())
	}
	return l
}

var parameter = regexp.MustCompile(`([?&])([^=&?]+)=([^&]+)`)

// anchorPaths makes those of a URL's parameters that are paths absolute from dir.
func (o Opener[T]) anchorPaths(address, dir string) string {
	host := strings.LastIndexByte(address, '@') + 1 // A password may look like parameters.
	return address[:host] + parameter.ReplaceAllStringFunc(address[host:], func(text string) string {
		m := parameter.FindStringSubmatch(text)
		path, err := url.QueryUnescape(m[3])
		if err != nil || !slices.Contains(o.paths, m[2]) || !strings.ContainsAny(path, `./\`) {
			return text
		}
		return m[1] + m[2] + "=" + escapeInURL(absolute(path, dir))
	})
}

const schemePattern = `[A-Za-z][A-Za-z0-9+.-]{1,31}`

var (
	urlStart = regexp.MustCompile(`^(` + schemePattern + `)://`)

	// connectionString matches the likes of app:secret@tcp(db)/shop, which as a
	// folder's name would be repeated in messages.
	connectionString = regexp.MustCompile(`(?i)^[^/\\]{2,}:|^\w+/[^/]+@|(password|pwd)\s*=`)
)

// schemeOf returns a URL's scheme in lower case, and "" for other text.
func schemeOf(text string) string {
	if m := urlStart.FindStringSubmatch(text); m != nil {
		return strings.ToLower(m[1])
	}
	return ""
}

// parseAddress returns a URL as it is, and a path made absolute from dir. An
// error completes a sentence that starts with the key.
func parseAddress(text, dir string) (scheme, address string, err error) {
	switch scheme = schemeOf(text); {
	case text == "":
		return "", "", errors.New("needs a URL or a path")
	case scheme == PathScheme:
		u, err := url.Parse(text)
		if err != nil || cmp.Or(u.Host, "localhost") != "localhost" {
			return "", "", errors.New("must be file:///an/absolute/path, or a plain path")
		}
		return scheme, absolute(u.Path, dir), nil
	case scheme != "":
		return scheme, scheme + text[len(scheme):], nil
	case connectionString.MatchString(text) && !strings.HasPrefix(text, ".") && !filepath.IsAbs(text):
		return "", "", errors.New("is neither a URL such as scheme://user:password@host/database nor a path such as ./folder")
	default:
		return PathScheme, absolute(text, dir), nil
	}
}

// absolute resolves a path from dir, or from the home folder if it starts with ~/.
func absolute(path, dir string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func describeScheme(scheme string) string {
	if scheme == PathScheme {
		return "a path"
	}
	return scheme + "://"
}

func describeSchemes(schemes []string) string {
	if len(schemes) == 0 {
		return "this program opens none"
	}
	for i, scheme := range schemes {
		schemes[i] = describeScheme(scheme)
	}
	return "this program opens " + strings.Join(schemes, ", ")
}
