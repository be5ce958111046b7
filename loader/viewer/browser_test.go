package viewer_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/testenv"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/loader/viewer"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

// markup would run, if a page took it for anything but text.
const markup = `<script>window.ran=1</script><img src=x onerror=window.ran=1>`

type reading struct{ ID int }

// endless is a source that sends rows and then waits until it is stopped.
func endless() connector.Source {
	return connector.FromRows(func(ctx context.Context, _ connector.Request) iter.Seq2[reading, error] {
		return func(yield func(reading, error) bool) {
			if yield(reading{1}, nil) {
				<-ctx.Done()
				yield(reading{}, ctx.Err())
			}
		}
	})
}

// failing is a source that fails with the error that it is sent.
func failing(fault <-chan error) connector.Source {
	return connector.FromRows(func(ctx context.Context, _ connector.Request) iter.Seq2[reading, error] {
		return func(yield func(reading, error) bool) {
			select {
			case err := <-fault:
				yield(reading{}, err)
			case <-ctx.Done():
				yield(reading{}, ctx.Err())
			}
		}
	})
}

func TestAnOperatorStartsWatchesAndStopsAJob(t *testing.T) {
	plan, source := shop(t)
	source.Set("orders", "id,<b>note</b>", "1,"+markup)
	loadertest.Run(t, plan)
	source.Add("orders", "id,<b>note</b>", "1,"+markup, "2,plain")
	plan.Workers = 4 // Each of the two sources that wait holds one.
	fault := make(chan error, 1)
	plan.Sources["meter"], plan.Sources["broken"] = endless(), failing(fault)
	plan.Schemas = append(plan.Schemas, schema.Schema{Name: "plant", Tables: []schema.Table{
		{Name: "readings", Datasets: []schema.Dataset{{Source: "meter"}}},
		{Name: "alarms", Datasets: []schema.Dataset{{Source: "broken"}}},
	}})
	v := newViewer(t, plan, viewer.Options{Authorize: operator, Store: openStore(t, plan)})
	s := serve(t, http.StripPrefix("/admin/lake", v))
	b := newBrowser(t)

	b.do(chromedp.Navigate(s.URL + "/admin/lake/"))
	b.do(evaluate(`window.confirm = () => false`), chromedp.Click(`//button[.="Full load"]`))
	b.follow(`//button[.="Load all"]`)

	// From here until Stop, the page must renew itself without being loaded again.
	b.do(evaluate(`window.samePage = true`))
	b.await(".timeline", "plant.readings extraction")
	b.await(".timeline", "sales.orders loaded")
	b.await("h1", "running")
	b.holds(`document.querySelector(".timeline rect.extraction.live").getBBox().width > 0`)
	fault <- errors.New(markup)
	b.await("main", markup)
	b.holds(`window.samePage`)
	b.holdsOnlyText()

	b.follow(`//button[.="Stop"]`)
	b.await("h1", "interrupted")
	b.await(".timeline", "plant.readings interrupted")
	b.holds(`!document.querySelector("button")`)

	b.follow(`//a[.="plant.alarms"]`)
	b.await(".alert", markup)
	b.holdsOnlyText()

	b.follow(`//a[.="Overview"]`)
	b.follow(`//a[.="orders"]`)
	b.follow(`//a[.="Preview"]`)
	b.await(".data", "<b>note</b> string")
	b.await(".data", "1 "+markup)
	b.holdsOnlyText()

	b.hadNoComplaint()
	if jobs := jobsOf(t, plan.Lake); len(jobs) != 2 || jobs[0].Status != storage.JobInterrupted {
		t.Errorf("the jobs are %+v, want the second of two to be interrupted", jobs)
	}
}

// browser is a tab of a headless Chromium.
type browser struct {
	t       *testing.T
	tab     context.Context
	console iter.Seq2[chromedp.ConsoleMessage, error]
}

func newBrowser(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Chromium(t)), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium will not start as root otherwise.
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	tab, cancel := chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{t, tab, chromedp.Console(tab)}
}

func evaluate(script string) chromedp.Action[chromedp.Void] {
	return chromedp.Evaluate[chromedp.Void](script)
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.tab, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// follow clicks something that leads to another page.
func (b browser) follow(xpath string) {
	b.t.Helper()
	if response, err := chromedp.RunResponse(b.tab, chromedp.Click(xpath)); err != nil || response.Status != http.StatusOK {
		b.t.Fatalf("%s led to %v, %v", xpath, response, err)
	}
}

// await waits until an element shows a text, with any white space between its words.
func (b browser) await(selector, text string) {
	b.t.Helper()
	shown := fmt.Sprintf(`document.querySelector(%q)?.innerText.replace(/\s+/g, " ")`, selector)
	wait := chromedp.Poll[bool](fmt.Sprintf(`%s?.includes(%q)`, shown, text),
		chromedp.WithPollingInterval(50*time.Millisecond), chromedp.WithPollingTimeout(time.Minute))
	if _, err := chromedp.Run(b.tab, wait); err != nil {
		got, _ := chromedp.Run(b.tab, chromedp.Evaluate[string](`document.body.innerText`))
		b.t.Fatalf("%s never showed %q: %v\n%s", selector, text, err, got)
	}
}

func (b browser) holds(condition string) {
	b.t.Helper()
	if ok, err := chromedp.Run(b.tab, chromedp.Evaluate[bool]("Boolean("+condition+")")); !ok {
		b.t.Errorf("%s does not hold: %v", condition, err)
	}
}

func (b browser) holdsOnlyText() {
	b.t.Helper()
	b.holds(`!window.ran && !document.querySelector("main :is(script, img, b)")`)
}

// hadNoComplaint fails on an exception, a failed request or a breach of the
// content security policy, all of which the console tells.
func (b browser) hadNoComplaint() {
	b.t.Helper()
	const last = "that is all"
	b.do(evaluate(fmt.Sprintf("console.log(%q)", last)))
	for message, err := range b.console {
		check(b.t, err)
		if strings.Contains(message.Text, last) {
			return
		}
		b.t.Errorf("the console says: %s", message)
	}
}
