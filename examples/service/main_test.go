package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAFileThatArrivesIsServed(t *testing.T) {
	dir := t.TempDir()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- run(ctx, dir, listener) }()
	base := "http://" + listener.Addr().String()

	await(t, base+"/orders/1001", `{"customer.name":"Harbour Books","id":1001,"status":"paid"}`)
	await(t, base+"/orders/9", "no such order")
	if err := os.WriteFile(filepath.Join(dir, "inbox/orders/second.csv"), []byte("id,customer_id,status\n1001,2,shipped\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	await(t, base+"/orders/1001", `{"customer.name":"Summit Cycles","id":1001,"status":"shipped"}`)
	await(t, base+"/lake/jobs", "arrivals")
	await(t, base+"/lake/object?name=sales.orders&tab=preview", "shipped")

	stop()
	if err := <-ended; err != nil {
		t.Errorf("shutdown: %v", err)
	}
}

// await asks until the answer holds a text.
func await(t *testing.T, url, text string) {
	t.Helper()
	client := http.Client{Timeout: time.Minute}
	var body []byte
	for deadline := time.Now().Add(time.Minute); !strings.Contains(string(body), text); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s never held %q, but: %s", url, text, body)
		}
		response, err := client.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		body, err = io.ReadAll(response.Body)
		if response.Body.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
