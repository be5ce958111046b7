package viewer

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// policy lets a page use the viewer's own files and nothing else. It allows no
// inline script or style, so templates place things with SVG attributes.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func setProtectiveHeaders(h http.Header) {
	h.Set("Content-Security-Policy", policy)
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
}

// Guard returns a handler that serves next only to the requests that the viewer
// admits. It suits what belongs beside the viewer, such as metrics.
func (v *Viewer) Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, admitted := v.admit(w, r); admitted {
			next.ServeHTTP(w, r)
		}
	})
}

// admit returns what a request may do, or else answers it with the reason.
func (v *Viewer) admit(w http.ResponseWriter, r *http.Request) (access Access, admitted bool) {
	setProtectiveHeaders(w.Header())
	loopback, reason := overLoopback(r), "You may not open the viewer."
	switch {
	case loopback && !v.knowsHost(r.Host):
		reason = "This host name is not one of the viewer's. Use localhost, or add the name to its hosts."
	case v.origins.Check(r) != nil:
		reason = "The request came from another site."
	case v.options.Authorize != nil:
		access, admitted = v.options.Authorize(r)
	default:
		admitted, reason = loopback, "The viewer answers only on loopback until its host sets Options.Authorize."
	}
	if !admitted {
		http.Error(w, reason, http.StatusForbidden)
	}
	return access, admitted
}

func overLoopback(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ok && local.IP.IsLoopback()
}

// knowsHost stops DNS rebinding, in which a site points its own name at
// 127.0.0.1 so that the browser takes the viewer for a part of that site.
func (v *Viewer) knowsHost(header string) bool {
	name := hostname(header)
	if _, err := netip.ParseAddr(name); err == nil || name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return true
	}
	return slices.ContainsFunc(v.options.Hosts, func(host string) bool { return hostname(host) == name })
}

func hostname(hostport string) string {
	return strings.ToLower((&url.URL{Host: hostport}).Hostname())
}
