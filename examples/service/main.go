// Service is an HTTP service with Lakelift inside. A scheduler loads the CSV files
// that arrive in a folder, the viewer shows the jobs, and orders are answered
// from memory. Ctrl-C shuts it down cleanly.
//
//	go run ./examples/service -dir ./demo
//	curl localhost:8080/orders/1001
//	printf 'id,customer_id,status\n1001,1,shipped\n' > demo/inbox/orders/second.csv
//
// The viewer is at http://localhost:8080/lake/.
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/connector/files"
	"github.com/lakelift/lakelift/ddm"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/scheduler"
	"github.com/lakelift/lakelift/loader/viewer"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

//go:embed inbox
var samples embed.FS

var sales = schema.Schema{
	Name: "sales",
	Tables: []schema.Table{{
		Name:     "customers",
		Key:      []string{"id"},
		Datasets: []schema.Dataset{{Source: "inbox", Files: "customers/*.csv", Incremental: true}},
	}, {
		Name:     "orders",
		Key:      []string{"id"},
		Datasets: []schema.Dataset{{Source: "inbox", Files: "orders/*.csv", Incremental: true}},
		Joins:    []schema.Join{{Name: "customer", Parent: "customers", On: "customer_id = id"}},
	}},
}

var schedules = []scheduler.Schedule{
	{Name: "arrivals", Continuous: true, Every: time.Second},
	{Name: "cleanup", Cleanup: true, Cron: "0 3 * * *"},
}

func main() {
	dir := flag.String("dir", "demo", "the folder for the lake and the inbox")
	port := flag.Int("port", 8080, "the port on 127.0.0.1")
	flag.Parse()
	if err := start(*dir, *port); err != nil {
		log.Fatal(err)
	}
}

func start(dir string, port int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return err
	}
	defer listener.Close()
	log.Printf("the viewer is at http://%s/lake/", listener.Addr())
	return run(ctx, dir, listener)
}

// run serves until ctx ends. Each part is closed before what it was built on.
func run(ctx context.Context, dir string, listener net.Listener) error {
	inbox, err := openInbox(dir)
	if err != nil {
		return err
	}
	lake, err := storage.Open(ctx, filepath.Join(dir, "lake"))
	if err != nil {
		return err
	}
	defer lake.Close()
	plan := loader.LoadPlan{
		Lake:    lake,
		Sources: map[string]connector.Source{"inbox": inbox},
		Schemas: []schema.Schema{sales},
		Memory:  loader.NewBudget(256 << 20), // for scheduled jobs and the viewer's together
		Logger:  slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	jobs, err := scheduler.New(plan, schedules...)
	if err != nil {
		return err
	}
	store, err := ddm.OpenStore(ctx, lake, ddm.StoreOptions{Schemas: plan.Schemas, Logger: plan.Logger})
	if err != nil {
		return err
	}
	defer store.Close()
	pages, err := viewer.New(plan, viewer.Options{Store: store, Scheduler: jobs, Authorize: authorize})
	if err != nil {
		return err
	}
	defer pages.Close()

	mux := http.NewServeMux()
	mux.Handle("/lake/", pages)
	mux.Handle("GET /orders/{id}", pages.Guard(orders{store}))
	server := &http.Server{Handler: mux, ReadTimeout: 30 * time.Second}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return jobs.Run(ctx) })
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		return server.Shutdown(grace)
	})
	return group.Wait()
}

// authorize trusts everyone, since this service listens only on loopback. One
// that others can reach looks at the request's session here.
func authorize(*http.Request) (viewer.Access, bool) { return viewer.Access{Control: true}, true }

// openInbox puts two sample files into a new inbox.
func openInbox(dir string) (connector.Source, error) {
	inbox := filepath.Join(dir, "inbox")
	if _, err := os.Stat(inbox); errors.Is(err, fs.ErrNotExist) {
		if err := os.CopyFS(dir, samples); err != nil {
			return nil, err
		}
	}
	return files.Open(inbox)
}
