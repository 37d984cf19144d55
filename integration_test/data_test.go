package integration

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

var unstorable = []string{"a\x00b", "a\xed\xa0\x80b", "a\xffb"}

func TestUnstorableTextIsRefusedAmongGoodStarts(t *testing.T) {
	w := newWorld(t, `process p inout:s:STRING; route only`)
	bad := []wfmc.Request{request("p", json.RawMessage(`{"s":"\u0000"}`)), request("p", json.RawMessage(`{"s":"\ud800"}`))}
	for _, text := range unstorable {
		bad = append(bad, request("p", vars{"s": text}), request("p", vars{text: "s"}), request(text, nil),
			wfmc.Request{Definition: "p", Requester: text},
			wfmc.Request{Definition: "p", Requester: "erp", Key: text},
			wfmc.Request{Definition: "p", Requester: "erp", By: wfmc.By{Actor: text}},
			wfmc.Request{Definition: "p", Requester: "erp", By: wfmc.By{Reason: text}})
	}
	const literal = `\u0000`
	good := wfmc.Request{Definition: "p", Requester: "erp", Context: vars{"s": literal}, By: wfmc.By{Reason: literal}}
	errs := make([]error, 2*len(bad))
	together(len(errs), func(i int) { _, errs[i] = w.Start(w.ctx, []wfmc.Request{good, bad[i/2]}[i%2]) })
	for i := range bad {
		w.ok(errs[2*i])
		w.refused(errs[2*i+1], wfmc.ErrInvalidData)
	}
	equal(t, "processes", w.count("wfmc.processes"), len(bad))
	equal(t, "values kept", w.count("wfmc.processes WHERE result ->> 's' = $1", literal), len(bad))
	equal(t, "reasons kept", w.count("wfmc.events WHERE type = 'processCreated' AND reason = $1", literal), len(bad))
}

func TestFailureIsRecordedWhateverItsText(t *testing.T) {
	w := newWorld(t, `process p var:s:STRING; tool step out:s`)
	for _, text := range unstorable {
		for _, fail := range []func() (vars, error){
			func() (vars, error) { return nil, errors.New(text) },
			func() (vars, error) { return nil, activity.Raise(text, text) },
			func() (vars, error) { return vars{"s": text}, nil },
			func() (vars, error) { panic(text) },
		} {
			wfmc.Handle(w.Engine, "step", func(context.Context, none) (vars, error) { return fail() }, once)
			w.waiting(w.start("p", nil), "step", "incident")
		}
	}
	equal(t, "failures", w.count("wfmc.events WHERE type = 'activityAttemptFailed' AND message <> ''"), 4*len(unstorable))
}

func TestUnstorableApplicationNameStopsNoOtherHandler(t *testing.T) {
	w := newWorld(t, `process p; tool step`)
	id := w.start("p", nil)
	w.on(unstorable[0], nil, succeed)
	w.on("step", nil, succeed)
	w.result(id)
}

func TestNumbersKeepTheirDigits(t *testing.T) {
	w := newWorld(t, `process p inout:big:INTEGER inout:price:FLOAT var:tenth:FLOAT=0.1
		task look; tool echo inout:big inout:price; route ask; route right; task wrong
		look > echo > ask > right if tenth + 0.2 == 0.3; ask > wrong otherwise`)
	type numbers struct {
		Big   int64       `json:"big"`
		Price json.Number `json:"price"`
	}
	id, other := w.start("p", numbers{9007199254740993, "100.00"}), w.another()
	wfmc.Handle(other.Engine, "echo", func(_ context.Context, in numbers) (numbers, error) { return in, nil }, nil)
	other.complete(id, "look", nil)
	const want = `{"big":9007199254740993,"price":100.00}`
	equal(t, "result", w.result(id), want)
	equal(t, "notification", string(must(json.Marshal(next(w, w.inbox(w.erp)).Result))), want)
	equal(t, "views", w.texts(`
		SELECT concat_ws(' ', v -> 'big', v -> 'price') FROM (
			SELECT context FROM wfmc.processes UNION ALL SELECT result FROM wfmc.processes
			UNION ALL SELECT result FROM wfmc.events WHERE result IS NOT NULL) found (v)`),
		strings.Split(strings.Repeat(",9007199254740993 100.00", 3), ",")[1:])
}

func TestRefusalsNameTheCauseAndChangeNothing(t *testing.T) {
	w := newWorld(t, `process p in:n:INTEGER; task work`)
	ctx, running, suspended, closed := w.ctx, w.start("p", nil), w.start("p", nil), w.start("p", nil)
	created := must(w.Create(ctx, request("p", nil))).ID
	work, halted := w.waiting(running, "work", "").ActivityID, w.waiting(suspended, "work", "").ActivityID
	w.ok(w.Suspend(ctx, suspended, admin))
	w.ok(w.Terminate(ctx, closed, admin))
	before := w.rows()

	w.refused(errOf(w.Deploy(ctx, "cut.xpdl", xpdlOf(`process q; task a`)[:150])), wfmc.ErrInvalidDefinition, "cut.xpdl:2")
	w.refused(errOf(w.Deploy(ctx, "empty.xpdl", nil)), wfmc.ErrInvalidDefinition, "empty.xpdl")
	w.refused(errOf(w.Deploy(ctx, "loose.xpdl", xpdlOf(`process q; task a; a > nowhere`))), wfmc.ErrInvalidDefinition, "loose.xpdl:", "nowhere")

	w.refused(errOf(w.Start(ctx, request("q", nil))), wfmc.ErrNotFound, `"q"`)
	w.refused(errOf(w.Start(ctx, request("p", vars{"n": "one"}))), wfmc.ErrInvalidData, `"n"`)
	w.refused(errOf(w.Start(ctx, request("p", vars{"m": 1}))), wfmc.ErrInvalidData, `"m"`)
	w.refused(errOf(w.Start(ctx, request("p", []int{1}))), wfmc.ErrInvalidData, "object")
	w.refused(errOf(w.Start(ctx, wfmc.Request{Definition: "p"})), wfmc.ErrRequesterRequired)
	w.refused(errOf(w.Start(ctx, wfmc.Request{Definition: "p", Requester: "crm"})), wfmc.ErrInvalidRequester, "crm")
	w.refused(w.Complete(ctx, work, vars{"n": 1.5}, admin), wfmc.ErrInvalidData, `"n"`)

	w.refused(w.StartCreated(ctx, running, admin), wfmc.ErrAlreadyRunning)
	w.refused(w.StartCreated(ctx, closed, admin), wfmc.ErrCannotStart, "terminated")
	w.refused(w.Suspend(ctx, created, admin), wfmc.ErrNotRunning, "not_started")
	w.refused(w.Suspend(ctx, suspended, admin), wfmc.ErrAlreadySuspended)
	w.refused(w.Resume(ctx, running, admin), wfmc.ErrNotSuspended)
	w.refused(w.Resume(ctx, halted, admin), wfmc.ErrCannotResume)
	w.refused(w.Complete(ctx, halted, nil, admin), wfmc.ErrCannotComplete, "suspended")
	w.refused(w.Abort(ctx, closed, admin), wfmc.ErrNotRunning, "terminated")
	w.refused(w.SetContext(ctx, closed, vars{"n": 1}, admin), wfmc.ErrUpdateNotAllowed)
	w.refused(w.SetRequester(ctx, closed, "erp", admin), wfmc.ErrCannotChangeRequester)
	w.refused(w.ChangeState(ctx, running, lifecycle.Completed, admin), wfmc.ErrTransitionNotAllowed)
	w.refused(w.ChangeState(ctx, running, "paused", admin), wfmc.ErrInvalidState, "paused")
	w.refused(w.Retry(ctx, work, admin), wfmc.ErrNoIncident)
	w.refused(w.Abort(ctx, uuid.New(), admin), wfmc.ErrNotFound)
	w.refused(errOf(w.Wait(ctx, uuid.Nil)), wfmc.ErrNotFound)

	equal(t, "rows", w.rows(), before)
	w.complete(running, "work", nil)
	w.result(running)
}
