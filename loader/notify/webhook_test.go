package notify_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakelift/lakelift/loader/notify"
)

func TestWebhookPostsSignedJSON(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		signature := hmac.New(sha256.New, []byte("key"))
		signature.Write(body)
		if r.Header.Get("Lakelift-Signature") != fmt.Sprintf("sha256=%x", signature.Sum(nil)) ||
			r.Header.Get("Authorization") != "Bearer token" || !strings.Contains(string(body), `"event":"failed"`) {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer server.Close()
	hook, err := notify.NewWebhook(server.URL, notify.WebhookOptions{Secret: "key", Headers: map[string]string{"Authorization": "Bearer token"}})
	check(t, err)
	check(t, hook.Send(t.Context(), notify.Message{Event: notify.Failed}))
}

func TestWebhookFaultsAreBoundedAndHoldNoSecret(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if status, err := strconv.Atoi(path.Base(r.URL.Path)); err == nil {
			w.Header().Set("Location", "/hunter2/200")
			http.Error(w, r.URL.String(), status)
		} else {
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	for last, want := range map[string]string{"503": "503", "302": "302", "400": "refused", "hang": "Timeout"} {
		var options notify.WebhookOptions
		if last == "hang" {
			options.Timeout = 50 * time.Millisecond
		}
		hook, err := notify.NewWebhook(strings.Replace(server.URL, "//", "//hunter2:hunter2@", 1)+"/hunter2/"+last+"?key=hunter2", options)
		check(t, err)
		err = hook.Send(t.Context(), notify.Message{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || errors.Is(err, notify.ErrRefused) != (last == "400") {
			t.Errorf("%s: got %v", last, err)
		}
	}
	for address, options := range map[string]notify.WebhookOptions{
		"http://a:hunter2@[":    {},
		server.URL:              {Headers: map[string]string{"Authorization": "hunter2\n"}},
		server.URL + "/hunter2": {Timeout: time.Hour},
	} {
		if _, err := notify.NewWebhook(address, options); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v", options, err)
		}
	}
}
