package integration

import (
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

const (
	markup = `<img src=x onerror=alert(1)>"'`
	orders = `process order in:note:STRING var:amount:INTEGER var:ok:BOOLEAN
		tool reserve; task approve; route decide; task ship; task refuse
		reserve > approve > decide; decide > ship; decide > refuse`
)

func TestConsoleAdmin(t *testing.T) {
	w := newWorld(t, orders)
	b := w.browse(wfmc.Token{Name: "ops", Role: wfmc.RoleAdmin})
	b.shows("overview-empty", "No process has been started")
	b.visit("/processes")
	b.shows("processes-empty", "No process matches")
	b.visit("/tasks")
	b.shows("tasks-empty", "Nothing is waiting")

	var mended atomic.Bool
	w.on("reserve", nil, func(context.Context) error {
		if mended.Load() {
			return nil
		}
		return activity.Permanent(errors.New("no stock " + markup))
	})
	id := must(w.Start(w.ctx, wfmc.Request{Definition: "order", Requester: "erp", Key: markup, Context: vars{"note": markup}})).ID
	w.waiting(id, "reserve", "incident")
	b.visit("/")
	b.shows("overview", "no stock "+markup, "1 not acknowledged")
	b.press("#incidents a")
	b.shows("process-incident", "Incident at reserve", "has yet to hear of 1 event")
	mended.Store(true)
	b.press("#retry")
	b.shows("process", "approve waits for a person")
	equal(t, "edges taken", evaluate[int](b, `document.querySelectorAll(".edge.taken").length`), 1)
	w.complete(id, "approve", nil)
	b.shows("process-live", "decide waits for a person")

	b.press("[value=suspend]")
	b.shows("confirm", "Suspend 1 process?")
	b.load(chromedp.SendKeys(chromedp.CSS("#reason"), markup+"\r"))
	b.shows("process-suspended", "because")
	equal(t, "buttons", b.buttons(), "Resume…, Terminate…, Abort…")

	others := [...]string{w.start("order", nil).String(), w.start("order", nil).String()}
	b.visit("/processes")
	b.fill("[name=state]", "running")
	b.press("#search")
	w.mentions(evaluate[string](b, "location.search"), "state=running")
	b.shows("processes", others[0][19:28], others[1][19:28])
	b.do(chromedp.Click(chromedp.CSS("[name=all]")))
	b.press("[value=abort]")
	late := w.start("order", nil)
	b.fill("#reason", "recall")
	b.press("#confirm")
	b.shows("bulk-done", "done for 2 of 2")
	equal(t, "states", [...]lifecycle.State{w.state(id), w.state(late)}, [...]lifecycle.State{lifecycle.Suspended, lifecycle.Running})

	file := filepath.Join(t.TempDir(), "new.xpdl")
	w.ok(os.WriteFile(file, []byte(strings.Replace(string(xpdlOf("process new; route a; task b; task c; route j AND; a > b > j; a > c > j")),
		`Id="b"`, `Id="b" Name="`+html.EscapeString(markup)+`"`, 1)), 0o600))
	b.visit("/definitions")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("#files"), []string{file}))
	b.press("#upload")
	b.shows("definitions", "is deployed as version 1", `join "j"`)
	b.press("#findings a")
	b.shows("definition-empty", markup)
	b.visit("/definition?id=order")
	b.shows("definition", "latest 4 processes")
}

func TestConsoleAuditor(t *testing.T) {
	w := newWorld(t, orders)
	id, kept := w.start("order", nil), w.start("order", nil)
	w.ok(w.Abort(w.ctx, id, wfmc.By{Actor: "ops", Reason: "fraud"}))
	b := w.browse(wfmc.Token{Name: "audit", Role: wfmc.RoleAuditor})
	for path, buttons := range map[string]string{"/processes": "Search", "/processes/" + kept.String(): "", "/definitions": "", "/definition?id=order": ""} {
		b.visit(path)
		equal(t, "buttons on "+path, b.buttons(), buttons)
	}
	b.visit("/audit")
	b.shows("audit", "definitionDeployed")
	b.fill("[name=actor]", "ops")
	b.fill("[name=since]", "7d")
	b.press("#search")
	equal(t, "rows", evaluate[int](b, `document.querySelectorAll("#events tbody tr").length`), 2)
	exported := must(chromedp.Run(b.tab, chromedp.Evaluate[string](`fetch(document.getElementById("export").href).then((r) => r.text())`, chromedp.EvalAwaitPromise)))
	equal(t, "exported", strings.Count(exported, `"reason":"fraud"`), 2)
	b.visit("/audit?actor=nobody")
	b.shows("audit-empty", "No event matches")

	b.press("#verify")
	b.shows("verify", "History is intact")
	must(w.db.Exec(w.ctx, w.sql(`UPDATE wfmc.process SET state = 'closed.completed' WHERE id = $1`), id))
	b.visit("/audit")
	b.press("#verify")
	b.shows("verify-altered", "History was altered", id.String())
}

func TestConsoleTaskOwner(t *testing.T) {
	w := newWorld(t, orders)
	w.on("reserve", nil, succeed)
	id := w.start("order", vars{"note": markup})
	w.waiting(id, "approve", "")
	b := w.browse(wfmc.Token{Name: "sales", Role: wfmc.RoleUser})
	b.shows("tasks", "My tasks", "approve")
	b.press("[value=claim]")
	b.press("[value=release]")
	b.press("[value=claim]")
	equal(t, "assignee", w.waiting(id, "approve", "").Assignee, "sales")

	b.fill(`[name="field.amount"]`, "twelve")
	b.fill(`[name="field.ok"]`, "true")
	b.press("#complete")
	b.shows("task-refused", "Correct the marked fields")
	equal(t, "typed", evaluate[string](b, `[...document.querySelectorAll("[name^=field]")].map((f) => f.value).join("|")`), markup+"|twelve|true")
	b.fill(`[name="field.amount"]`, "9007199254740993")
	b.press("#complete")
	b.press("#tasks a")
	b.shows("task-choice", "decide")
	equal(t, "buttons", b.buttons(), "Claim, decide-ship, decide-refuse")
	b.press("[value=decide-ship]")
	equal(t, "open", w.open(id), "ship")
	equal(t, "amount", must(w.Process(w.ctx, id)).Context["amount"].String(), "9007199254740993")
	b.visit("/processes/" + id.String())
	b.shows("forbidden", "may not do this")
}

func TestConsoleAsksForWhatTheWayOnDependsOn(t *testing.T) {
	w := newWorld(t, `process p var:ok:BOOLEAN var:limit:INTEGER; task approve; route decide; task ship; task refuse
		approve > decide; decide > ship if ok and limit > 0; decide > refuse otherwise`)
	id := w.start("p", nil)
	b := w.browse(wfmc.Token{Name: "sales", Role: wfmc.RoleUser})
	b.press("#tasks a")
	b.press("#complete")
	b.shows("task-undecided", "the way on depends on it")
	b.fill(`[name="field.ok"]`, "false")
	b.press("#complete")
	equal(t, "open", w.open(id), "refuse")
}

func TestConsoleDrawsRealFiles(t *testing.T) {
	for name, c := range map[string][2]string{
		"ofbiz": {"xpdl/ofbiz/orderProcessXPDL.xml"}, "shark": {"xpdl/shark/shark_retailer.xpdl"}, "joget": {"xpdl/joget/purchaseRequisition.xpdl"},
		"bizagi": {"xpdl/bizagi/bill_delayed_payment.xpdl"}, "liteflow": {"liteflow/springboot__complex__flow1.el.xml", "chain1_1"},
		"columns": {"xpdl/together-2.1/leave_request.xpdl"}, "columns-1.0": {"xpdl/together-1.0/leave_request.xpdl"},
		"liteflow-loop": {"liteflow/springboot__loop__flow.xml", "chain3"},
	} {
		t.Run(name, func(t *testing.T) {
			content, err := os.ReadFile("../../shared/corpus/" + c[0])
			if err != nil && os.Getenv("CI") != "true" {
				t.Skip("the corpus is absent")
			}
			w := newWorld(t, nothing)
			definition := c[1]
			if deployed := must(w.Deploy(w.ctx, c[0], content)).Definitions; definition == "" {
				definition = deployed[0].ID
			}
			id := w.start(definition, nil)
			_ = w.Complete(w.ctx, must(w.Waiting(w.ctx, id))[0].ActivityID, nil, admin) // one step on, if it needs no data
			b := w.browse(wfmc.Token{Name: "ops", Role: wfmc.RoleAdmin})
			b.visit("/processes/" + id.String())
			b.shows("diagram-"+name, "Timeline")
			equal(t, "shapes that overlap", evaluate[int](b, `{
				const boxes = [...document.querySelectorAll(".node:not(.boundary)")].map((n) => n.querySelector(".shape").getBoundingClientRect());
				boxes.filter((a, i) => boxes.slice(i + 1).some((b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)).length + (boxes.length < 3) }`), 0)
			equal(t, "bends far outside the lanes", evaluate[int](b, `{
				const lanes = [...document.querySelectorAll(".lane rect")].map((lane) => lane.getBBox());
				const near = (p) => (l) => p.x > l.x - 60 && p.x < l.x + l.width + 60 && p.y > l.y - 60 && p.y < l.y + l.height + 60;
				lanes.length && [...document.querySelectorAll(".edge")].flatMap((e) => [...e.points]).filter((p) => !lanes.some(near(p))).length }`), 0)
		})
	}
}

func TestConsoleGuardsItsSessions(t *testing.T) {
	w := newWorld(t, orders)
	must(w.RegisterRequester(w.ctx, "shop"))
	base, id := w.serveConsole(), w.start("order", nil)
	send := func(method, path string, form url.Values, header ...string) (*http.Response, string) {
		request := must(http.NewRequestWithContext(w.ctx, method, base+path, strings.NewReader(form.Encode())))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		for i := 0; i < len(header); i += 2 {
			request.Header.Set(header[i], header[i+1])
		}
		reply := must(http.DefaultTransport.RoundTrip(request))
		defer reply.Body.Close()
		return reply, string(must(io.ReadAll(reply.Body)))
	}
	status := func(method, path string, form url.Values, header ...string) int {
		reply, _ := send(method, path, form, header...) //nolint:bodyclose // send closes it
		return reply.StatusCode
	}
	login := func(token wfmc.Token) string {
		secret := w.secretOf(token)
		reply, _ := send("POST", "/login", url.Values{"token": {secret}, "next": {"//elsewhere.example"}}) //nolint:bodyclose // send closes it
		cookie := reply.Cookies()[0]
		equal(t, "a guarded cookie", cookie.HttpOnly && cookie.SameSite == http.SameSiteLaxMode && !strings.Contains(cookie.Value, secret), true)
		equal(t, "where it leads", reply.Header.Get("Location"), "/")
		policy := reply.Header.Get("Content-Security-Policy")
		equal(t, "a strict policy", strings.HasPrefix(policy, "default-src 'none'") && !strings.Contains(policy, "unsafe"), true)
		return cookie.Name + "=" + cookie.Value
	}
	abort := url.Values{"action": {"abort"}, "id": {id.String()}, "confirmed": {"yes"}, "reason": {"r"}}
	ops := login(wfmc.Token{Name: "ops", Role: wfmc.RoleAdmin})
	for who, c := range map[string]struct {
		status int
		header []string
	}{
		"no one":            {403, nil},
		"another site":      {403, []string{"Cookie", ops, "Sec-Fetch-Site", "cross-site"}},
		"another origin":    {403, []string{"Cookie", ops, "Origin", "http://elsewhere.example"}},
		"an auditor":        {403, []string{"Cookie", login(wfmc.Token{Name: "audit", Role: wfmc.RoleAuditor})}},
		"a user":            {403, []string{"Cookie", login(wfmc.Token{Name: "sales", Role: wfmc.RoleUser})}},
		"another requester": {404, []string{"Cookie", login(wfmc.Token{Name: "shop", Role: wfmc.RoleRequester})}},
	} {
		equal(t, "an abort by "+who, status("POST", "/processes", abort, c.header...), c.status)
	}
	equal(t, "state", w.state(id), lifecycle.Running)
	equal(t, "an abort by an admin", status("POST", "/processes", abort, "Cookie", ops), 303)
	w.ok(w.RevokeToken(w.ctx, "ops", admin))
	_, page := send("GET", "/processes", nil, "Cookie", ops) //nolint:bodyclose // send closes it
	w.mentions(page, "<h1>Log in")
}

func TestAProcessPageShowsOneMoment(t *testing.T) {
	w := newWorld(t, `process two; task first; task second; first > second`)
	var countdown atomic.Int64
	var step func()
	viewer := *w
	viewer.config.Passive = true
	base := viewer.spied(func(string) {
		if countdown.Add(-1) == 0 {
			step()
		}
	}).serveConsole()
	client := http.Client{Jar: must(cookiejar.New(nil))}
	w.ok(must(client.PostForm(base+"/login", url.Values{"token": {w.secretOf(wfmc.Token{Name: "ops", Role: wfmc.RoleAdmin})}})).Body.Close()) //nolint:bodyclose // it is closed

	seen := map[bool]bool{}
	for query := int64(1); countdown.Load() <= 0; query++ {
		id := w.start("two", nil)
		task := w.waiting(id, "first", "").ActivityID
		step = func() { _ = w.Complete(w.ctx, task, nil, admin) }
		countdown.Store(query)
		reply, err := client.Get(base + "/processes/" + id.String())
		w.ok(err)
		page := html.UnescapeString(string(must(io.ReadAll(reply.Body))))
		w.ok(reply.Body.Close())
		movedOn := strings.Contains(page, "second</a> waits")
		equal(t, fmt.Sprint("the diagram, with a step after statement ", query), strings.Contains(page, `"taken":true`), movedOn)
		seen[movedOn] = true
	}
	equal(t, "moments seen", len(seen), 2)
}

func TestStatisticsFollowStatesAndPurges(t *testing.T) {
	w := newWorld(t, orders+";"+nothing)
	w.start("order", nil)
	w.ok(w.Suspend(w.ctx, w.start("order", nil), admin))
	w.start("nothing", nil)
	counts := func() (got []int) {
		s := must(w.Statistics(w.ctx, 2))
		return []int{
			s.Definitions[0].States[lifecycle.Completed], s.Definitions[1].States[lifecycle.Running], s.Definitions[1].States[lifecycle.Suspended],
			s.Hours[0].Started + s.Hours[1].Started, s.Hours[0].Ended + s.Hours[1].Ended,
		}
	}
	equal(t, "counts", counts(), []int{1, 1, 1, 3, 1})
	for _, n := range must(w.erp.Pull(w.ctx, 10, 0)) {
		w.ok(w.erp.Acknowledge(w.ctx, n.ID))
	}
	equal(t, "purged", must(w.Purge(w.ctx, wfmc.PurgeOptions{Before: w.config.Now()})).Processes, 1)
	equal(t, "counts after the purge", counts(), []int{0, 1, 1, 3, 1})
}
