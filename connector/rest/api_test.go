package rest_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/connectortest"
	"github.com/lakelift/lakelift/connector/rest"
	"github.com/lakelift/lakelift/schema"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// pages answers each query with a body, or with a Link header, a line break and a body.
func pages(bodies map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, ok := bodies[r.URL.RawQuery]
		if !ok {
			http.Error(w, "no page for "+r.URL.RawQuery, http.StatusNotFound)
			return
		}
		if link, rest, ok := strings.Cut(body, "\n"); ok && strings.HasPrefix(link, "<") {
			w.Header().Set("Link", link)
			body = rest
		}
		_, _ = io.WriteString(w, body)
	}
}

// inMemory is a transport that reaches a handler whatever the address, with no network.
type inMemory http.HandlerFunc

func (handler inMemory) RoundTrip(req *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	handler(recorder, req)
	response := recorder.Result()
	response.Request = req
	return response, nil
}

func open(t *testing.T, url string, options rest.Options) *rest.Source {
	t.Helper()
	source, err := rest.Open(url, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = source.Close() })
	return source
}

func items(api schema.APIOptions) connector.Request {
	return connector.Request{Dataset: schema.Dataset{Endpoint: "items", API: api}}
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// refusal reads a dataset, and returns the message of the error that must hold want.
func refusal(t *testing.T, source connector.Source, req connector.Request, want string) string {
	t.Helper()
	_, err := connectortest.TryRead(t.Context(), t, source, req)
	message := fmt.Sprint(err)
	if err == nil || !strings.Contains(message, want) {
		t.Errorf("got %s, want an error with %q", message, want)
	}
	return message
}
