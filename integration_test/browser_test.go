package integration

import (
	"context"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/wfmc-go/engine/internal/api"
	"github.com/wfmc-go/engine/internal/console"
	"github.com/wfmc-go/engine/wfmc"
)

// browser is Chromium on a world's console. With WFMC_SCREENSHOTS set to a folder,
// it saves a picture of each page that a test checks.
type browser struct {
	*world
	tab context.Context
	url string
}

func (w *world) serveConsole() string {
	server := httptest.NewServer(console.New(w.Engine, api.Authenticator{Engine: w.Engine}, w.config.Logger))
	w.t.Cleanup(server.Close)
	return server.URL
}

func (w *world) secretOf(token wfmc.Token) string {
	_, secret, err := w.CreateToken(w.ctx, token, admin)
	w.ok(err)
	return secret
}

// browse logs in by keyboard.
func (w *world) browse(token wfmc.Token) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "true" {
		w.t.Skip("Chromium is not installed")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WindowSize(1280, 800), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	b := &browser{world: w, url: w.serveConsole()}
	allocator, stopAllocator := chromedp.NewExecAllocator(w.ctx, options...)
	var closeTab context.CancelFunc
	b.tab, closeTab = chromedp.NewContext(allocator)
	w.t.Cleanup(func() { closeTab(); stopAllocator() })
	b.visit("/")
	b.shows("login", "Log in")
	b.load(chromedp.SendKeys(chromedp.CSS("#token"), w.secretOf(token)+"\r"))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.ok(chromedp.Do(b.tab, steps...))
}

// load does steps that lead to another page.
func (b *browser) load(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.ok(errOf(chromedp.RunResponse(b.tab, steps...)))
}

func (b *browser) visit(path string) { b.t.Helper(); b.load(chromedp.Navigate(b.url + path)) }
func (b *browser) press(selector string) {
	b.t.Helper()
	b.load(chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SetValue(chromedp.CSS(selector), text))
}

func evaluate[T any](b *browser, script string) T {
	b.t.Helper()
	v, err := chromedp.Run(b.tab, chromedp.Evaluate[T](script))
	b.ok(err)
	return v
}

// shows waits until the page has all the words, and its diagrams are drawn.
func (b *browser) shows(name string, words ...string) {
	b.t.Helper()
	b.until(name+" to show "+strings.Join(words, ", "), func() bool {
		text := evaluate[string](b, `document.querySelector("[data-diagram]:not(:has(svg[viewBox]))") ? "" : document.body.textContent`)
		for _, word := range words {
			if !strings.Contains(text, word) {
				return false
			}
		}
		return true
	})
	equal(b.t, "markup that became elements", evaluate[int](b, `document.querySelectorAll("img, marquee").length`), 0)
	folder := os.Getenv("WFMC_SCREENSHOTS")
	if folder == "" {
		return
	}
	for _, width := range []int64{400, 1280} {
		b.do(chromedp.EmulateViewport(width, 500))
		file := filepath.Join(folder, name+map[int64]string{400: "-narrow"}[width]+".png")
		b.ok(os.WriteFile(file, must(chromedp.Run(b.tab, chromedp.FullScreenshot(100))), 0o600))
	}
}

// buttons returns what can be pressed on the page.
func (b *browser) buttons() string {
	return evaluate[string](b, `[...document.querySelectorAll("main button:not([hidden])")].map((b) => b.textContent).join(", ")`)
}
