package integration

import (
	"testing"

	"github.com/wfmc-go/engine/wfmc"
)

func TestMendedDataReachesWorkThatNoOneHasTaken(t *testing.T) {
	w := newWorld(t, `process p in:n:INTEGER; tool bill in:n`)
	claim := func() wfmc.Job {
		return must(w.ClaimWork(w.ctx, wfmc.WorkRequest{Worker: "w", Applications: []string{"bill"}, Limit: 1}))[0]
	}
	id := w.start("p", vars{"n": 500})
	w.ok(w.Suspend(w.ctx, id, admin))
	w.ok(w.SetContext(w.ctx, id, vars{"n": 400}, admin))
	w.ok(w.Resume(w.ctx, id, admin))
	equal(t, "inputs", claim().Inputs["n"].String(), "400")

	w.ok(w.SetContext(w.ctx, id, vars{"n": 300}, admin))
	equal(t, "inputs once taken", w.another().waiting(id, "bill", "").Inputs["n"].String(), "400")
	w.clean(nil)
}

func TestWhoCompletedATaskIsKeptAcrossAnIncidentInItsRouting(t *testing.T) {
	w := newWorld(t, `process p inout:n:INTEGER; task approve; task a; task b; approve > a if n < 1; approve > b otherwise`)
	id := w.start("p", nil)
	task := w.waiting(id, "approve", "").ActivityID
	w.ok(w.Complete(w.ctx, task, nil, wfmc.By{Actor: "approver"}))
	w = w.another()
	w.ok(w.SetContext(w.ctx, id, vars{"n": 0}, admin))
	w.ok(w.Retry(w.ctx, task, admin))
	equal(t, "completed by", w.texts("SELECT state || ' ' || actor FROM wfmc.activities WHERE activity = 'approve'"), []string{"closed.completed approver"})
}

func TestErasureWaitsForAMessageToTheKey(t *testing.T) {
	w := newWorld(t, `process p; route only`)
	w.inbox(w.erp)
	r := request("p", nil)
	r.Key = "private"
	id := must(w.Run(w.ctx, r)).ID
	w.until("the acknowledgement", func() bool { return w.count("wfmc.notification") == 0 })
	late := must(w.SendMessage(w.ctx, wfmc.Message{Name: "paid", Key: r.Key}))
	w.refused(w.Erase(w.ctx, id, wfmc.EraseOptions{By: admin}), wfmc.ErrUpdateNotAllowed, "a message to its key")
	w.moveClock(late.ExpiresAt.Sub(late.SentAt))
	w.until("the message to expire", func() bool { return w.messages(wfmc.MessageExpired) == 1 })
	w.ok(w.Erase(w.ctx, id, wfmc.EraseOptions{By: admin}))
	equal(t, "tables with the key", len(w.holding("private")), 0)
}
