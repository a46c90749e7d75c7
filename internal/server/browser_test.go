package server

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

var screenshots = flag.String("screenshots", "", "keep pictures of the pages in this folder")

// browser is a headless Chromium that can reach nothing but loopback.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(services.Chromium(t)), chromedp.WSURLReadTimeout(2*time.Minute), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{t, ctx}
}

func (b browser) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	testkit.Check(b.t, err)
	return value
}

// shows checks the visible text of the elements that a selector finds.
func (b browser) shows(selector string, parts ...string) {
	b.t.Helper()
	text := b.eval(fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.innerText).join()", selector))
	for _, part := range parts {
		if !strings.Contains(text, part) {
			b.t.Errorf("%s lacks %q:\n%s", selector, part, text)
		}
	}
}

// inspect checks what holds for every page, on a desk and on a phone.
func (b browser) inspect(name string) {
	b.t.Helper()
	for _, width := range []int64{375, 1100} {
		testkit.Check(b.t, chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 700)))
		for expression, want := range map[string]string{
			"document.documentElement.scrollWidth <= innerWidth": "true",
			"getComputedStyle(document.body).margin":             "0px", // the policy lets the style sheet in
			"document.querySelectorAll('script, img, b').length": "0",
			"performance.getEntriesByType('resource').length":    "0",
		} {
			if got := b.eval(expression); got != want {
				b.t.Errorf("%s at %d px: %s is %s", name, width, expression, got)
			}
		}
		if *screenshots != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			testkit.Check(b.t, err)
			testkit.Check(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, width)), picture, 0o644))
		}
	}
}

func TestThePagesInABrowser(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	r := start(t, setUp{Config: Config{Version: "1.0", Settings: []string{"--lake", "/srv/our lake"}}, yaml: `
syncs:
  nightly:
    schedule: "30 2 * * *"
    timezone: Europe/Berlin
    retries: 0
    tables:
      - {table: shop.orders, source: orders.csv}
      - {table: shop.prices, source: prices.csv, mode: upsert, key: [sku]}
`})
	visit := func(path string) {
		t.Helper()
		testkit.Check(t, chromedp.Do(b.ctx, chromedp.Navigate(strings.Replace(r.URL(), "//", "//anyone:"+testReadToken+"@", 1)+path)))
	}
	visit("/")
	b.shows("main", "All is well", "none yet", "There are no tables yet")
	b.inspect("empty")

	for night, count := range []int{900, 1100, 1250, 400, 350, 1300, 1500} {
		r.write("orders.csv", "id,name\n"+orders(0, count))
		price := fmt.Sprint(night, ".5")
		if night == 6 {
			price = "on request"
		}
		r.write("prices.csv", "sku,price\nbolt,0.25\ncog,"+price+"\n")
		r.runSync("nightly")
	}
	visit("/")
	b.shows("h1", "1 problem needs attention")
	b.shows(".problem", "shop.prices failed in sync nightly", "on request", "prices.csv, line 3")
	b.shows(".command", "loader sync run nightly --table shop.prices", "--lake '/srv/our lake'")
	b.shows(".sync", "failing", "Last run", "Next run", ":30:00 UTC")
	b.shows("#streams", "cancelled", "on request")
	b.shows("#tables", "6,800", "max 1,500")
	if got := b.eval("[...document.querySelector('svg').querySelectorAll('rect[x]')].map(bar => bar.getAttribute('height'))"); got != "19,23,26,8,7,27,32" {
		t.Errorf("the bars of shop.orders are %s high", got)
	}
	b.inspect("overview")

	const markup = `<img src=x onerror='alert(1)'><b>$(id)`
	options := `{"table": "shop.` + markup + `", "schema": "id long", "mode": "overwrite", "max_delete": "10%"`
	r.load(options+"}", "id\n1\n2\n").want(200)
	failed := r.load(options+`, "label": "</code><script>alert(1)</script>`+strings.Repeat("x", 200)+`"}`, "id\n1\n").want(409).get("stream_id")
	visit("/")
	b.shows(".problem", "shop."+markup+" refused a commit", "loader stream retry "+failed+" --lake '/srv/our lake'")
	b.inspect("markup")
	_, err := chromedp.RunResponse(b.ctx, chromedp.Click(".problem a"))
	testkit.Check(t, err)
	b.shows("main", markup, "<script>alert(1)</script>", "--max-delete", "loader stream retry "+failed)
	b.shows("#history", "created", "sealed", "commit submitted", "commit failed")
	b.shows("#slots", "finished")
	b.inspect("stream")
	_, err = chromedp.RunResponse(b.ctx, chromedp.Click("h1 a"))
	testkit.Check(t, err)
	if got := b.eval("document.querySelectorAll('#tables tbody tr, #streams tbody tr').length"); got != "3" {
		t.Errorf("the table's own page has %s rows, and not itself and its two streams", got)
	}
	visit("/streams/nothing")
	b.shows("h1", "No such stream")
}
