package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpguts"
)

// WebhookOptions say how a [Webhook] calls.
type WebhookOptions struct {
	// Headers are sent with each request, as for Authorization.
	Headers map[string]string `yaml:"headers"`

	// Secret, if set, signs each body: the header Lakelift-Signature holds
	// "sha256=" and its HMAC in hexadecimal.
	Secret string `yaml:"secret"`

	// Timeout bounds a request. Zero means 10 seconds, and the most is [SendTimeout].
	Timeout time.Duration `yaml:"timeout"`

	// Transport is nil for [http.DefaultTransport].
	Transport http.RoundTripper
}

// Webhook is a [Sender] that posts each message as JSON. Any status of 2xx
// delivers it. A redirect is not followed, and 400, 413 and 422 are [ErrRefused].
//
// Such a URL is often a secret, so errors name only its host.
type Webhook struct {
	url, host string
	options   WebhookOptions
	client    *http.Client
}

// NewWebhook returns a webhook for an http or https URL.
func NewWebhook(address string, options WebhookOptions) (*Webhook, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("a webhook needs a URL such as https://host/path")
	}
	if options.Timeout < 0 || options.Timeout > SendTimeout {
		return nil, fmt.Errorf("a webhook's timeout must lie between 0 and %s", SendTimeout)
	}
	for name, value := range options.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("one of the webhook's headers holds a line break, or another character that HTTP does not allow")
		}
	}
	return &Webhook{url: address, host: u.Host, options: options, client: &http.Client{
		Transport:     options.Transport,
		Timeout:       cmp.Or(options.Timeout, 10*time.Second),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Send implements [Sender].
func (w *Webhook) Send(ctx context.Context, m Message) error {
	status, err := w.post(ctx, m)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	switch {
	case err != nil:
		return fmt.Errorf("webhook at %s: %w", w.host, err)
	case status/100 == 2:
		return nil
	case status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity:
		return fmt.Errorf("webhook at %s: %w: %d %s", w.host, ErrRefused, status, http.StatusText(status))
	default:
		return fmt.Errorf("webhook at %s: %d %s", w.host, status, http.StatusText(status))
	}
}

func (w *Webhook) post(ctx context.Context, m Message) (status int, err error) {
	body, err := json.Marshal(m)
	if err != nil {
		return 0, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Close = true // messages are rare, and an idle connection would outlive the notifier
	req.Header.Set("Content-Type", "application/json")
	for name, value := range w.options.Headers {
		req.Header.Set(name, value)
	}
	if w.options.Secret != "" {
		signature := hmac.New(sha256.New, []byte(w.options.Secret))
		signature.Write(body)
		req.Header.Set("Lakelift-Signature", fmt.Sprintf("sha256=%x", signature.Sum(nil)))
	}
	answer, err := w.client.Do(req)
	if err != nil {
		return 0, err
	}
	_ = answer.Body.Close() // unread, since it may repeat the request's secrets
	return answer.StatusCode, nil
}
