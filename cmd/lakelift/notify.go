package main

import (
	"context"
	"sync"

	"github.com/lakelift/lakelift/loader/notify"
	"github.com/lakelift/lakelift/loader/notify/amazon"
	"github.com/lakelift/lakelift/loader/planfile"
)

func senders() map[string]planfile.Opener[notify.Sender] {
	webhook := planfile.NewOpener(func(_ context.Context, url string, options notify.WebhookOptions) (notify.Sender, error) {
		return notify.NewWebhook(url, options)
	})
	aws := planfile.NewOpener(amazon.Open)
	return map[string]planfile.Opener[notify.Sender]{"http": webhook, "https": webhook, "sns": aws, "sqs": aws}
}

// notifying delivers the plan's notifications while work runs, and for a bounded
// time after. What is left waits in the catalog, and fails no command.
func notifying(ctx context.Context, plan *planfile.Plan, work func() error) error {
	notifier, err := notify.New(ctx, plan.Lake, notify.Options{Logger: plan.Logger}, plan.Destinations...)
	if err != nil {
		return err
	}
	// An interrupted job is worth telling of too.
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { _ = notifier.Run(ctx) })

	err = work()
	last, cancel := context.WithTimeout(ctx, notify.SendTimeout)
	defer cancel()
	if err := notifier.Flush(last); err != nil {
		plan.Logger.WarnContext(ctx, "notifications are left for the next run", "error", err)
	}
	return err
}
