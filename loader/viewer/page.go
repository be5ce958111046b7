package viewer

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"path"
	"time"

	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/storage"
)

//go:embed assets templates
var files embed.FS

// How often a page renews itself, while a job is under way and otherwise.
const (
	briskly = time.Second
	slowly  = 5 * time.Second
)

func pace(busy bool) time.Duration {
	if busy {
		return briskly
	}
	return slowly
}

// request is one that was admitted.
type request struct {
	*http.Request
	Access
}

func (r request) parameter(name string) string { return r.URL.Query().Get(name) }

// page is what a request is answered with.
type page struct {
	// template names the file that shows Content.
	template string

	Title   string
	Section string // of the navigation
	Refresh time.Duration
	Access  Access
	Content any
}

// refusalError is an error that is the request's own, and is worded for a page.
type refusalError struct {
	status int
	text   string
}

func (r refusalError) Error() string { return r.text }

// parseTemplates returns each page's template, by name.
func parseTemplates() (map[string]*template.Template, error) {
	pages := map[string]*template.Template{}
	for _, name := range []string{"overview", "jobs", "job", "object", "lineage", "problem"} {
		t, err := template.New("frame.html").Funcs(templateFunctions()).
			ParseFS(files, "templates/frame.html", "templates/parts.html", "templates/"+name+".html")
		if err != nil {
			return nil, err
		}
		pages[name] = t
	}
	return pages, nil
}

// show answers a request to look.
func (v *Viewer) show(w http.ResponseWriter, r request, build func(request) (page, error)) error {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		return refusalError{http.StatusMethodNotAllowed, "This page can only be read."}
	}
	p, err := build(r)
	if err != nil {
		return err
	}
	p.Access = r.Access
	return v.render(w, http.StatusOK, p)
}

func (v *Viewer) render(w http.ResponseWriter, status int, p page) error {
	var html bytes.Buffer
	if err := v.templates[p.template].Execute(&html, p); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w) // the reader has left
	return nil
}

// renderProblem answers a request that was admitted, and failed.
func (v *Viewer) renderProblem(w http.ResponseWriter, r request, err error) {
	status := statusOf(err)
	if status == http.StatusInternalServerError && r.Context().Err() == nil {
		v.log.ErrorContext(r.Context(), "the viewer could not answer", "path", r.URL.Path, "error", err)
	}
	p := page{template: "problem", Title: http.StatusText(status), Access: r.Access, Content: err.Error()}
	if v.render(w, status, p) != nil {
		http.Error(w, err.Error(), status)
	}
}

func statusOf(err error) int {
	switch refusal, refused := errors.AsType[refusalError](err); {
	case refused:
		return refusal.status
	case errors.Is(err, storage.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, storage.ErrRejected):
		return http.StatusConflict
	case errors.Is(err, loader.ErrPlan):
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

func serveAsset(w http.ResponseWriter, r *http.Request, name string) {
	// The system's own table of types may be missing or wrong.
	types := map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}
	w.Header().Set("Content-Type", types[path.Ext(name)])
	w.Header().Set("Cache-Control", "private, max-age=300")
	http.ServeFileFS(w, r, files, "assets/"+name)
}

// redirect keeps the target relative, which [http.Redirect] would resolve
// against a path that may have lost its prefix.
func redirect(w http.ResponseWriter, target string) {
	w.Header().Set("Location", "./"+target)
	w.WriteHeader(http.StatusSeeOther)
}

// choice is a link among tabs or filters.
type choice struct {
	Label, Link string
	Current     bool
}
