package rest_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakelift/lakelift/connector/connectortest"
	"github.com/lakelift/lakelift/connector/rest"
	"github.com/lakelift/lakelift/schema"
)

const oneRecord = `[{"id":1}]`

var bare = items(schema.APIOptions{})

func TestCredentialsGoWithEveryPageAndShowInNoMessage(t *testing.T) {
	const key = "dummy/key+1"
	for name, test := range map[string]struct {
		user, query string
		options     rest.Options
		sent        func(r *http.Request) string
	}{
		"bearer": {options: rest.Options{Token: key}, sent: func(r *http.Request) string { return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") }},
		"header": {options: rest.Options{Headers: map[string]string{"x-api-key": key}}, sent: func(r *http.Request) string { return r.Header.Get("X-Api-Key") }},
		"query":  {query: "?key=dummy%2Fkey%2B1", sent: func(r *http.Request) string { return r.FormValue("key") }},
		"basic":  {user: "me:dummy%2Fkey%2B1@", sent: func(r *http.Request) string { _, password, _ := r.BasicAuth(); return password }},
	} {
		t.Run(name, func(t *testing.T) {
			url := serve(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case test.sent(r) != key || r.URL.Path != "/v1/items":
					w.WriteHeader(http.StatusUnauthorized)
				case r.FormValue("p") == "":
					w.Header().Set("Link", "<?p=2>; rel=next")
					fmt.Fprint(w, oneRecord)
				default:
					w.Header().Set("Retry-After", "0.001")
					http.Error(w, fmt.Sprint("echo ", r.URL, r.Header, test.sent(r)), http.StatusServiceUnavailable)
				}
			})
			var log bytes.Buffer
			req := bare
			req.Logger, test.options.Attempts = slog.New(slog.NewTextHandler(&log, nil)), 2
			source := open(t, strings.Replace(url, "//", "//"+test.user, 1)+"/v1"+test.query, test.options)
			said := refusal(t, source, req, "/v1/items: page 2: after 2 attempts: the server answered 503") + log.String()
			if strings.Contains(said, "dummy") || strings.Contains(said, "ZHVtbX") || strings.Contains(said, "bWU6") || log.Len() == 0 {
				t.Errorf("said %s", said)
			}
		})
	}
}

func TestNoRequestLeavesTheSourcesAddress(t *testing.T) {
	var strays atomic.Int32
	other := serve(t, func(http.ResponseWriter, *http.Request) { strays.Add(1) })
	for _, lead := range []http.HandlerFunc{
		func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, other, http.StatusTemporaryRedirect) },
		pages(map[string]string{"": "<" + other + ">; rel=next\n" + oneRecord}),
		pages(map[string]string{"": "<" + strings.TrimPrefix(other, "http:") + ">; rel=next\n" + oneRecord}),
	} {
		refusal(t, open(t, serve(t, lead), rest.Options{Token: goodToken}), bare, "leads to "+other)
	}
	moved := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, other, http.StatusPermanentRedirect) })
	refusal(t, open(t, moved, rest.Options{OAuth2: &rest.OAuth2{TokenURL: moved, ClientID: "id", ClientSecret: "dummy-secret"}}), bare, "leads to "+other)
	if strays.Load() > 0 {
		t.Error("the other server got a request")
	}
}

func TestCredentialsNeverGoDownToPlainHTTP(t *testing.T) {
	var asked []string
	transport := inMemory(func(w http.ResponseWriter, r *http.Request) {
		asked = append(asked, r.URL.String())
		switch r.URL.Path {
		case "/items":
			http.Redirect(w, r, "/v2/items", http.StatusFound)
		case "/v2/items":
			pages(map[string]string{"": "<http://127.0.0.1/more>; rel=next\n" + oneRecord})(w, r)
		default:
			http.Redirect(w, r, "http://127.0.0.1/last", http.StatusFound)
		}
	})
	refusal(t, open(t, "https://127.0.0.1", rest.Options{Token: goodToken, Transport: transport}), bare, "a redirect leads to http://127.0.0.1")
	expect(t, asked, "https://127.0.0.1/items", "https://127.0.0.1/v2/items", "https://127.0.0.1/more")
}

func TestAnOAuth2TokenIsKeptUntilItIsRefused(t *testing.T) {
	var issued, valid atomic.Int32
	tokenURL := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "dummy-secret" || r.FormValue("scope") != "read" || r.FormValue("audience") != "shop" {
			http.Error(w, "invalid_client "+r.Form.Encode(), http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"dummy-access-%d","token_type":"bearer","expires_in":3600}`, issued.Add(1))
	})
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != fmt.Sprint("Bearer dummy-access-", valid.Load()) {
			http.Error(w, "expired: "+got, http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, oneRecord)
	})
	client := rest.OAuth2{TokenURL: tokenURL, ClientID: "id", ClientSecret: "dummy-secret", Scopes: []string{"read"}, Params: map[string]string{"audience": "shop"}}
	source := open(t, url, rest.Options{OAuth2: &client})
	for _, token := range []int32{1, 1, 2, 2} {
		valid.Store(token)
		expect(t, connectortest.Read(t, source, bare).Lines(), "1")
	}

	valid.Store(0)
	said := refusal(t, source, bare, "the OAuth2 token was refused")
	client.ClientSecret = "dummy-mistake"
	said += refusal(t, open(t, url, rest.Options{OAuth2: &client}), bare, "get an OAuth2 token: the server answered 401")
	if strings.Contains(said, "dummy") {
		t.Errorf("said %s", said)
	}
}

func TestWaitsAreAsLongAsTheServerAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var waits []string
		last := time.Now()
		transport := inMemory(func(w http.ResponseWriter, _ *http.Request) {
			waits, last = append(waits, time.Since(last).String()), time.Now()
			switch len(waits) {
			case 1:
				w.Header().Set("Retry-After", "120")
				w.WriteHeader(http.StatusTooManyRequests)
			case 2:
				w.Header().Set("Date", "Fri, 17 May 2024 10:00:00 GMT")
				w.Header().Set("Retry-After", "Fri, 17 May 2024 10:00:30 GMT")
				w.WriteHeader(http.StatusForbidden)
			case 3:
				fmt.Fprint(w, oneRecord)
			default:
				w.Header().Set("Retry-After", "86400")
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		source := open(t, "http://127.0.0.1", rest.Options{Transport: transport})
		expect(t, connectortest.Read(t, source, bare).Lines(), "1")
		refusal(t, source, bare, "24h0m0s, which is past `max_wait`")
		expect(t, waits, "0s", "2m0s", "30s", "0s")
	})
}

func TestAFaultThatDoesNotPassEndsTheLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := inMemory(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
		source := open(t, "http://127.0.0.1", rest.Options{Transport: down})
		refusal(t, source, bare, "after 8 attempts: the server answered 502 Bad Gateway")

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := connectortest.TryRead(ctx, t, source, bare); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAResponseThatIsCutOffIsAskedForAgain(t *testing.T) {
	var calls atomic.Int32
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) == 1 {
			w.Header().Set("Content-Length", "100")
		}
		fmt.Fprint(w, oneRecord)
	})
	expect(t, connectortest.Read(t, open(t, url, rest.Options{}), bare).Lines(), "1")
	if calls.Load() != 2 {
		t.Errorf("%d requests", calls.Load())
	}
}

func TestTheSizeLimitCountsDecompressedBytes(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		fmt.Fprint(zipped, oneRecord, strings.Repeat(" ", 100_000))
	})
	refusal(t, open(t, url, rest.Options{MaxResponseBytes: 10_000}), bare, "page 1: the response is longer than 10000 bytes")
}

func TestMistakenSourcesAreRefused(t *testing.T) {
	for _, test := range []struct {
		url     string
		options rest.Options
		want    string
	}{
		{"127.0.0.1/dummy", rest.Options{}, "must look like"},
		{"https://me:dummy#1@127.0.0.1", rest.Options{}, "must look like"},
		{"https://me:12/dummy@127.0.0.1", rest.Options{}, "must look like"},
		{"https://me:dummy@127.0.0.1", rest.Options{Token: "dummy"}, "only one of"},
		{"https://127.0.0.1", rest.Options{Token: "dummy\n"}, "line break"},
		{"https://127.0.0.1", rest.Options{Headers: map[string]string{"Key: dummy": ""}}, "does not allow"},
		{"https://127.0.0.1", rest.Options{OAuth2: &rest.OAuth2{ClientID: "id"}}, "token_url"},
	} {
		if _, err := rest.Open(test.url, test.options); err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "dummy") {
			t.Errorf("%s: got %v, want %q", test.url, err, test.want)
		}
	}
}
