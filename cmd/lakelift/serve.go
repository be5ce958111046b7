package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/lakelift/lakelift/ddm"
	"github.com/lakelift/lakelift/ddm/pgwire"
	"github.com/lakelift/lakelift/loader/planfile"
	"github.com/lakelift/lakelift/loader/scheduler"
	"github.com/lakelift/lakelift/loader/viewer"
)

const defaultListen = "127.0.0.1:8080"

type serveCommand struct {
	planFile
	Listen   string `placeholder:"HOST:PORT" help:"The address of the viewer, /metrics and /healthz (127.0.0.1:8080)."`
	Postgres string `placeholder:"HOST:PORT" help:"Answer PostgreSQL clients at this address."`
	Control  bool   `help:"Let whoever opens the viewer start and stop jobs, if the plan has no users."`
}

func (c *serveCommand) Run(ctx context.Context) error {
	return c.open(ctx, newReader(), c.adjust, func(plan *planfile.Plan) error {
		if c.Control && len(plan.Service.Users) > 0 {
			return usageError{errors.New("--control is for a plan with no users; give a user the role operator")}
		}
		return notifying(ctx, plan, func() error { return c.serve(ctx, plan) })
	})
}

// adjust lays the flags over the plan.
func (c *serveCommand) adjust(plan *planfile.Plan) {
	service := &plan.Service
	service.Listen = cmp.Or(c.Listen, service.Listen, defaultListen)
	if c.Postgres != "" {
		service.Postgres = cmp.Or(service.Postgres, new(planfile.Endpoint))
		service.Postgres.Listen = c.Postgres
	}
}

// serve starts no job before every address is bound. It returns once ctx has
// ended, and all that it started has too.
func (c *serveCommand) serve(ctx context.Context, plan *planfile.Plan) (err error) {
	web, err := listenWeb(ctx, plan.Service)
	if err != nil {
		return err
	}
	defer web.Close()
	metrics, endMetrics, err := serveMetrics(&plan.LoadPlan)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, endMetrics()) }()
	schedules, err := scheduler.New(plan.LoadPlan, plan.Schedules...)
	if err != nil {
		return err
	}
	store, err := ddm.OpenStore(ctx, plan.Lake, ddm.StoreOptions{
		Schemas: plan.Schemas, Engine: plan.Engine, Variables: plan.Variables, TempDir: plan.TempDir, Logger: plan.Logger,
	})
	if err != nil {
		return err
	}
	defer store.Close()
	users := &signIn{users: plan.Service.Users, control: c.Control}
	pages, err := viewer.New(plan.LoadPlan, viewer.Options{Authorize: users.authorize, Hosts: plan.Service.Hosts, Store: store, Scheduler: schedules})
	if err != nil {
		return err
	}
	defer pages.Close()
	if plan.Service.Postgres != nil {
		endpoint, err := pgwire.Listen(ctx, store, endpointConfig(plan))
		if err != nil {
			return err
		}
		defer endpoint.Close()
		fmt.Fprintf(os.Stderr, "PostgreSQL endpoint: %s\n", endpoint.Addr())
	}

	mux := http.NewServeMux()
	mux.Handle("/", users.require(pages))
	mux.Handle("GET /metrics", users.require(pages.Guard(metrics)))
	mux.Handle("GET /healthz", health(plan.Lake, plan.Logger))
	fmt.Fprintf(os.Stderr, "Viewer: %s\n", web.url)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return web.serve(ctx, mux, plan.Logger) })
	group.Go(func() error { return schedules.Run(ctx) })
	group.Go(func() error {
		<-ctx.Done()
		return pages.Close()
	})
	return group.Wait()
}

func endpointConfig(plan *planfile.Plan) pgwire.Config {
	service, endpoint := plan.Service, plan.Service.Postgres
	config := pgwire.Config{
		Listen: endpoint.Listen, CertFile: service.CertFile, KeyFile: service.KeyFile, Logger: plan.Logger,
		MaxConnections: int(endpoint.MaxConnections), MaxMessageBytes: endpoint.MaxMessageBytes,
		QueryTimeout: endpoint.QueryTimeout, IdleTimeout: endpoint.IdleTimeout,
	}
	for _, user := range service.Users {
		config.Users = append(config.Users, pgwire.User{Name: user.Name, Password: user.Password, Attributes: user.Attributes})
	}
	return config
}
