package testenv

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// Cutter is a TCP proxy that cuts connections on request. It goes on
// accepting new ones, and is safe for concurrent use.
type Cutter struct {
	url, server string

	mu      sync.Mutex
	links   map[*link]struct{}
	budgets []int64 // bytes until each planned cut
	cuts    int
}

// link is one client's connection and its counterpart to the server.
type link struct{ client, server net.Conn }

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

// Proxy puts a Cutter in front of the test server at url until the test ends.
func Proxy(t testing.TB, url string) *Cutter {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	u := parseURL(t, url)
	c := &Cutter{server: u.Host, links: map[*link]struct{}{}}
	u.Host = listener.Addr().String()
	c.url = u.String()

	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() { c.serve(ctx, client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		cancel()
		serving.Wait()
	})
	return c
}

// URL returns the server's URL with the proxy's address in it.
func (c *Cutter) URL() string { return c.url }

// CutAll cuts every open connection.
func (c *Cutter) CutAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for l := range c.links {
		l.close()
		delete(c.links, l)
		c.cuts++
	}
}

// CutAfter plans one cut: once the server has sent that many more bytes, over
// all connections, the connection that carries the next byte is cut. Several
// calls queue up, each counting from the cut before it.
func (c *Cutter) CutAfter(bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.budgets = append(c.budgets, bytes)
}

// Heal drops the cuts that are still planned.
func (c *Cutter) Heal() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.budgets = nil
}

// Cuts returns how many connections have been cut.
func (c *Cutter) Cuts() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cuts
}

// Open returns how many connections are open.
func (c *Cutter) Open() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.links)
}

func (c *Cutter) serve(ctx context.Context, client net.Conn) {
	server, err := new(net.Dialer).DialContext(ctx, "tcp", c.server)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client, server}
	defer context.AfterFunc(ctx, l.close)()
	c.mu.Lock()
	c.links[l] = struct{}{}
	c.mu.Unlock()

	var requests sync.WaitGroup
	requests.Go(func() {
		_, _ = io.Copy(server, client)
		l.close()
	})
	c.relayAnswers(l)
	l.close()
	requests.Wait()

	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.links, l)
}

func (c *Cutter) relayAnswers(l *link) {
	buf := make([]byte, 32<<10)
	for {
		n, readErr := l.server.Read(buf)
		allowed := c.allow(n)
		if _, err := l.client.Write(buf[:allowed]); err != nil || readErr != nil || allowed < n {
			return
		}
	}
}

// allow returns how many of the server's next n bytes come before a cut.
func (c *Cutter) allow(n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.budgets) == 0 {
		return n
	}
	if left := c.budgets[0]; left < int64(n) {
		c.budgets = c.budgets[1:]
		c.cuts++
		return int(left)
	}
	c.budgets[0] -= int64(n)
	return n
}
