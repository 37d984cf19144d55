package integration

import (
	"testing"
	"time"

	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

func TestTokensAreHashedRevocableAndExpire(t *testing.T) {
	w := newWorld(t, `process p; task work`)
	other := w.another()
	create := func(token wfmc.Token) (wfmc.Token, string) {
		token, secret, err := w.CreateToken(w.ctx, token, admin)
		w.ok(err)
		return token, secret
	}
	shop, secret := create(wfmc.Token{Name: "shop", Role: wfmc.RoleRequester})
	equal(t, "token", must(other.Authenticate(w.ctx, secret)), shop)
	must(other.Start(w.ctx, wfmc.Request{Definition: "p", Requester: "shop"}))
	equal(t, "rows with the secret", w.count("wfmc.token t WHERE strpos(t::text, $1) > 0 OR hash = convert_to($1, 'UTF8')", secret), 0)
	w.refused(errOf(w.Authenticate(w.ctx, secret+"x")), wfmc.ErrUnauthenticated)
	_, _, err := w.CreateToken(w.ctx, wfmc.Token{Name: "shop", Role: wfmc.RoleAdmin}, admin)
	w.refused(err, wfmc.ErrAlreadyExists, "shop")

	w.ok(w.RevokeToken(w.ctx, "shop", admin))
	w.refused(errOf(other.Authenticate(w.ctx, secret)), wfmc.ErrUnauthenticated)
	w.refused(w.RevokeToken(w.ctx, "shop", admin), wfmc.ErrNotFound)

	_, brief := create(wfmc.Token{Name: "shop", Role: wfmc.RoleWorker, Applications: []string{"a"}, ExpiresAt: time.Now().Add(time.Hour)})
	equal(t, "applications", must(other.Authenticate(w.ctx, brief)).Applications, []string{"a"})
	w.refused(errOf(other.Authenticate(w.ctx, secret)), wfmc.ErrUnauthenticated)
	w.moveClock(time.Hour)
	w.refused(errOf(other.Authenticate(w.ctx, brief)), wfmc.ErrUnauthenticated, "expired")

	for word, bad := range map[string]wfmc.Token{
		"role":         {Name: "x", Role: "root"},
		"empty":        {Role: wfmc.RoleAdmin},
		"reserved":     {Name: "engine", Role: wfmc.RoleAdmin},
		"applications": {Name: "x", Role: wfmc.RoleWorker},
		"expired":      {Name: "x", Role: wfmc.RoleUser, ExpiresAt: time.Now()},
		"control":      {Name: "x", Role: wfmc.RoleRequester, Requester: "a\nb"},
	} {
		_, _, err := w.CreateToken(w.ctx, bad, admin)
		w.refused(err, wfmc.ErrInvalidData, word)
	}
	equal(t, "tokens", len(must(w.Tokens(w.ctx))), 2)
}

// bulk counts a bulk action's outcomes by their error codes.
func (w *world) bulk(b wfmc.Bulk) map[string]int {
	w.t.Helper()
	codes := map[string]int{}
	b.By = admin
	for outcome, err := range w.Bulk(w.ctx, b) {
		w.ok(err)
		codes[wfmc.ErrorCode(outcome.Err)]++
	}
	return codes
}

func TestBulkActionReachesEveryMatchAndADryRunNone(t *testing.T) {
	w := newWorld(t, `process p; sub call child; process child; task work; process other; task work`)
	const n = 600 // more than a page
	together(n, func(int) { must(w.Start(w.ctx, request("p", nil))) })
	bystander, early := w.start("other", nil), w.start("p", nil)
	w.ok(w.Suspend(w.ctx, early, admin))
	suspend := wfmc.Bulk{Action: wfmc.ActionSuspend, Filter: wfmc.Filter{Definition: "p"}, DryRun: true}

	before := w.rows()
	equal(t, "dry run", w.bulk(suspend), map[string]int{"": n})
	equal(t, "counted", must(w.CountProcesses(w.ctx, suspend.Selection())), n)
	equal(t, "rows", w.rows(), before)

	suspend.DryRun, suspend.Filter.State = false, "open"
	equal(t, "suspend", w.bulk(suspend), map[string]int{"": n, wfmc.ErrorCode(wfmc.ErrAlreadySuspended): 1})
	equal(t, "bystander", w.state(bystander), lifecycle.Running)
	equal(t, "notifications", must(w.erp.Status(w.ctx)).Backlog, n+1)
	equal(t, "resume", w.bulk(wfmc.Bulk{Action: wfmc.ActionResume}), map[string]int{"": n + 1})
	equal(t, "abort", w.bulk(wfmc.Bulk{Action: wfmc.ActionAbort}), map[string]int{"": n + 2})
	equal(t, "open", must(w.CountProcesses(w.ctx, wfmc.Filter{State: "open"})), 0)

	var refusal error
	for _, refusal = range w.Bulk(w.ctx, wfmc.Bulk{Action: "pause"}) {
		break
	}
	w.refused(refusal, wfmc.ErrInvalidData, "pause")
}

func TestBulkActionCountsWhatItDidThroughACallerAsDone(t *testing.T) {
	w := newWorld(t, `process p in:n:INTEGER; route r; sub deeper p n-1; task work; r > deeper if n > 0; r > work otherwise`)
	w.start("p", vars{"n": 2})
	for _, action := range []wfmc.Action{wfmc.ActionSuspend, wfmc.ActionResume, wfmc.ActionAbort} {
		equal(t, string(action), w.bulk(wfmc.Bulk{Action: action, Filter: wfmc.Filter{Definition: "p"}}), map[string]int{"": 3})
	}
}
