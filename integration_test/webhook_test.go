package integration

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

// endpoint is a requester's web server. It answers with its status.
type endpoint struct {
	url    string
	status atomic.Int64
	calls  chan call
}

type call struct {
	audit.Event
	header http.Header
	body   []byte
	at     time.Time
}

func (c call) signedWith(secret string) bool {
	return must(standardwebhooks.NewWebhook(secret)).Verify(c.body, c.header) == nil
}

func (w *world) endpoint(status int64) *endpoint {
	e := &endpoint{calls: make(chan call, 1000)}
	e.status.Store(status)
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		c := call{header: r.Header, at: time.Now()}
		if c.body, _ = io.ReadAll(r.Body); json.Unmarshal(c.body, &c.Event) != nil {
			w.t.Errorf("%s %s is no event: %q", r.Method, r.URL, c.body)
		}
		reply.Header().Set("Location", "/moved")
		reply.WriteHeader(int(e.status.Load()))
		e.calls <- c
	}))
	w.t.Cleanup(server.Close)
	e.url = server.URL
	return e
}

func (w *world) hook(r *wfmc.Requester, url string) (secret string) {
	return must(r.SetWebhook(w.ctx, wfmc.WebhookOptions{URL: url}))
}

func (w *world) drained(r *wfmc.Requester) {
	w.t.Helper()
	w.until("an empty backlog", func() bool { return must(r.Status(w.ctx)).Backlog == 0 })
}

// eventful runs a process of one task that notifies three times.
func (w *world) eventful() uuid.UUID {
	id := w.start("p", nil)
	w.ok(w.Suspend(w.ctx, id, admin))
	w.ok(w.Resume(w.ctx, id, admin))
	w.ok(w.Abort(w.ctx, id, admin))
	return id
}

var eventfulStates = []lifecycle.State{lifecycle.Suspended, lifecycle.Running, lifecycle.Aborted}

func TestWebhooksAreSignedAndInOrderFromTwoNodes(t *testing.T) {
	w := newWorld(t, `process p; task work`)
	nodes, erp := []*world{w, w.another()}, w.endpoint(204)
	secret := w.hook(w.erp, erp.url)
	want, heard := map[uuid.UUID][]lifecycle.State{}, map[uuid.UUID][]lifecycle.State{}
	for i := range 20 {
		want[nodes[i%2].eventful()] = eventfulStates
	}
	for range 60 {
		c := next(w, erp.calls)
		equal(t, "signed", c.signedWith(secret), true)
		equal(t, "webhook-id", c.header.Get("webhook-id"), w.history(c.ProcessID)[c.Seq-1].ID)
		heard[c.ProcessID] = append(heard[c.ProcessID], c.NewState)
	}
	equal(t, "heard", heard, want)
	w.drained(w.erp)
}

func TestFailingWebhookDelaysNoOtherAndCanBeSentAgain(t *testing.T) {
	w := newWorld(t, `process p; task work; process quick; route r`)
	broken, sound, crm := w.endpoint(500), w.endpoint(200), must(w.RegisterRequester(w.ctx, "crm"))
	w.hook(w.erp, broken.url+"/hook?key=hidden")
	w.hook(crm, sound.url)
	id := w.eventful()
	first, second := next(w, broken.calls), next(w, broken.calls)
	equal(t, "the event that is tried again", second.ID, first.ID)
	if pause := second.at.Sub(first.at); pause < time.Second {
		t.Errorf("the first retry came after %s", pause)
	}
	p := must(w.Start(w.ctx, wfmc.Request{Definition: "quick", Requester: "crm"}))
	equal(t, "the other requester hears of", next(w, sound.calls).ProcessID, p.ID)

	w.until("the second failure", func() bool { return w.count("wfmc.notification WHERE failures > 1") == 1 })
	status := must(w.Requesters(w.ctx, wfmc.Page{})).Items[1]
	equal(t, "status", []any{status.Name, status.WebhookURL, status.Backlog, status.Failing}, []any{"erp", broken.url + "/hook", 3, 1})
	w.mentions(status.LastError, "500")
	w.mentions(must(w.erp.Pull(w.ctx, 1, 0))[0].LastError, "500")
	n, lastError, err := w.Undelivered(w.ctx, id)
	equal(t, "undelivered", []any{n, lastError, err}, []any{3, status.LastError, nil})

	// With the clock set back, only the admin's call can end the back-off.
	w.moveClock(-time.Hour)
	broken.status.Store(200)
	equal(t, "due again", must(w.erp.RetryNow(w.ctx)), 3)
	w.drained(w.erp)
}

func TestFirstRetryIsDueASecondLaterAndNoRedirectIsFollowed(t *testing.T) {
	now := time.Now().Truncate(time.Second)
	w := newWorld(t, `process p; route r`, func(c *wfmc.Config) { c.Now = func() time.Time { return now } })
	moved := w.endpoint(http.StatusTemporaryRedirect)
	w.hook(w.erp, moved.url)
	w.start("p", nil)
	w.until("the failure", func() bool { return must(w.erp.Status(w.ctx)).Failing == 1 })
	w.mentions(must(w.erp.Status(w.ctx)).LastError, "307")
	equal(t, "calls", len(moved.calls), 1)
	equal(t, "due in a second", w.count("wfmc.notification WHERE due = $1", now.Add(time.Second)), 1)
}

func TestChangedWebhookHoldsForEveryLaterEvent(t *testing.T) {
	w := newWorld(t, `process p; route r`)
	other, endpoints := w.another(), []*endpoint{w.endpoint(200), w.endpoint(200)}
	var last string
	for i := range 8 {
		to, rotate := endpoints[i/2%2], i%2 == 1
		secret := must(other.erp.SetWebhook(w.ctx, wfmc.WebhookOptions{URL: to.url, NewSecret: rotate}))
		equal(t, "the secret changed", secret != last, rotate || i == 0)
		id := w.start("p", nil)
		w.drained(w.erp)
		equal(t, "calls at the present URL", len(to.calls), 1)
		c := <-to.calls
		equal(t, "process and signature", []any{c.ProcessID, c.signedWith(secret)}, []any{id, true})
		last = secret
	}
	w.hook(other.erp, "")
	id := w.start("p", nil)
	equal(t, "left to be pulled", must(w.erp.Pull(w.ctx, 1, 0))[0].ProcessID, id)

	for _, url := range []string{"ftp://erp.example/", "erp.example/hook", "http://", "http://u:hidden@erp.example:x/"} {
		_, err := w.erp.SetWebhook(w.ctx, wfmc.WebhookOptions{URL: url})
		w.refused(err, wfmc.ErrInvalidData, "webhook URL")
		equal(t, "the password shows", strings.Contains(err.Error(), "hidden"), false)
	}
}

func TestPullAcknowledgeAndResend(t *testing.T) {
	w := newWorld(t, `process p; sub call child; process child; task work`)
	crm := must(w.RegisterRequester(w.ctx, "crm"))
	pull := func(limit int) (ids []string, states []lifecycle.State) {
		for _, n := range must(w.erp.Pull(w.ctx, limit, 0)) {
			ids, states = append(ids, n.ID), append(states, n.NewState)
		}
		return ids, states
	}
	id := w.eventful()
	all, states := pull(10)
	equal(t, "states", states, eventfulStates)
	again, _ := pull(2)
	equal(t, "pulled again", again, all[:2])

	w.refused(crm.Acknowledge(w.ctx, all...), wfmc.ErrInvalidPerformer)
	w.refused(w.erp.Acknowledge(w.ctx, all[2], "17"), wfmc.ErrInvalidData, "17")
	w.ok(w.erp.Acknowledge(w.ctx, all[0], all[0]))
	w.ok(w.erp.Acknowledge(w.ctx, all[:2]...))
	rest, _ := pull(10)
	equal(t, "the rest", rest, all[2:])

	w.refused(errOf(crm.Resend(w.ctx, id)), wfmc.ErrInvalidPerformer)
	child := must(w.Processes(w.ctx, wfmc.Filter{Definition: "child"}, wfmc.Page{})).Items[0]
	w.refused(errOf(w.erp.Resend(w.ctx, child.ID)), wfmc.ErrInvalidPerformer)
	equal(t, "resent", must(w.erp.Resend(w.ctx, id)), 3)
	again, _ = pull(10)
	equal(t, "pulled after a resend", again, all)
	w.ok(w.erp.Acknowledge(w.ctx, all...))
	equal(t, "after the wait", must(w.erp.Pull(w.ctx, 10, 10*time.Millisecond)), []wfmc.Notification{})

	pulled := make(chan []wfmc.Notification, 1)
	go func() { got, _ := w.erp.Pull(w.ctx, 1, time.Hour); pulled <- got }()
	later := w.another().eventful()
	equal(t, "the long poll hears of", next(w, pulled)[0].ProcessID, later)
}
