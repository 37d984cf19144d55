package integration

import (
	"context"
	"errors"
	"testing"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

func TestJoinInALoopWaitsForTheNewToken(t *testing.T) {
	w := newWorld(t, `process p var:again:BOOLEAN=true
		route in; route top; route fork AND; task a; task b; route join AND; task after; route ask; route end
		in > top > fork > a > join > after > ask; fork > b > join; ask > top if again; ask > end otherwise`)
	id := w.start("p", nil)
	w.complete(id, "a", nil)
	w.complete(id, "b", nil)
	w.complete(id, "after", nil)
	w.complete(id, "a", nil)
	equal(t, "open in round two", w.open(id), "b join")
	w.another().complete(id, "b", nil)
	w.complete(id, "after", vars{"again": false})
	w.result(id)
}

func TestUnsetVariableIsAnIncidentAndNotTheDefaultPath(t *testing.T) {
	w := newWorld(t, `process p var:amount:FLOAT; route ask; task big; task small; ask > big if amount > 100; ask > small otherwise`)
	id := w.start("p", nil)
	incident := next(w, w.inbox(w.erp))
	equal(t, "type", incident.Type, audit.IncidentOpened)
	w.mentions(incident.Message, `"amount"`)
	equal(t, "open", w.open(id), "ask")

	w.ok(w.SetContext(w.ctx, id, vars{"amount": 101}, admin))
	w.ok(w.Retry(w.ctx, incident.ActivityID, admin))
	equal(t, "open after the retry", w.open(id), "big")
}

func TestEndlessCycleAndRecursionStopAtTheirLimits(t *testing.T) {
	w := newWorld(t, `process cycle; route in; route a; route b; in > a > b > a
		process self; sub again self
		process plain; route only`)
	events := w.inbox(w.erp)
	for definition, limit := range map[string]string{"cycle": "limit of 10000", "self": "limit of 200"} {
		id := w.start(definition, nil)
		w.mentions(next(w, events).Message, limit)
		w.result(w.start("plain", nil))
		equal(t, "the other process", next(w, events).NewState, lifecycle.Completed)
		w.ok(w.another().Abort(w.ctx, id, admin))
		equal(t, definition, next(w, events).NewState, lifecycle.Aborted)
	}
	equal(t, "open processes", must(w.CountProcesses(w.ctx, wfmc.Filter{State: "open"})), 0)
}

func TestSubFlowTakesAndReturnsParameters(t *testing.T) {
	w := newWorld(t, `process parent in:net:FLOAT out:gross:FLOAT; sub call child net*2 gross
		process child in:base:FLOAT out:sum:FLOAT; tool tax in:base out:sum`)
	wfmc.Handle(w.Engine, "tax", func(_ context.Context, in struct{ Base int }) (vars, error) { return vars{"sum": in.Base + 1}, nil }, nil)
	id := w.start("parent", vars{"net": 20})
	equal(t, "result", w.result(id), `{"gross":41}`)

	child := must(w.Processes(w.ctx, wfmc.Filter{Definition: "child"}, wfmc.Page{})).Items[0]
	equal(t, "parent", child.ParentID, id)
	equal(t, "the child's result", w.result(child.ID), `{"sum":41}`)
	equal(t, "the child's requester", w.history(child.ID)[0].Origin, must(w.Process(w.ctx, id)).Activities[0].ID)
	equal(t, "notifications", w.count("wfmc.notification"), 1)
}

func TestStoppedSubProcessIsAnIncidentOfItsCaller(t *testing.T) {
	w := newWorld(t, `process parent; sub call child; process child; task work`)
	id := w.start("parent", nil)
	child := w.waiting(id, "work", "").ProcessID
	w.ok(w.Terminate(w.ctx, child, admin))
	w.ok(w.Retry(w.ctx, w.waiting(id, "call", "SubProcessTerminated").ActivityID, admin))
	w.complete(id, "work", nil)
	w.result(id)
	if _, err := w.Wait(w.ctx, child); !errors.Is(err, wfmc.ErrResultNotAvailable) {
		t.Errorf("waiting for the first child: %v", err)
	}
}
