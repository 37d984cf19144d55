package integration

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

func TestOneKeyStartsOneProcess(t *testing.T) {
	const sketch = `process p in:n:INTEGER; task work`
	w := newWorld(t, sketch)
	nodes := []*world{w, w.another()}
	r := request("p", vars{"n": 1})
	r.Key = "order-1"
	var started [20]wfmc.Process
	var errs [20]error
	together(20, func(i int) { started[i], errs[i] = nodes[i%2].Start(w.ctx, r) })
	id, firsts := started[0].ID, 0
	for i, p := range started {
		w.ok(errs[i])
		if equal(t, "id", p.ID, id); !p.Repeated {
			firsts++
		}
	}
	equal(t, "first starts", firsts, 1)

	must(w.Deploy(w.ctx, "v2.xpdl", xpdlOf(`process p; task other`)))
	equal(t, "after a redeploy", must(w.Start(w.ctx, r)).ID, id)
	w.complete(id, "work", nil)
	equal(t, "after completion", must(w.Run(w.ctx, r)).ID, id)
	r.Context = vars{"n": 2}
	w.refused(errOf(w.Start(w.ctx, r)), wfmc.ErrKeyConflict, "order-1", id.String())
	equal(t, "processes", w.count("wfmc.processes"), 1)
}

func TestCreateThenSetContextThenStart(t *testing.T) {
	w := newWorld(t, `process p inout:n:INTEGER; route only`)
	p := must(w.Create(w.ctx, request("p", nil)))
	equal(t, "valid states", p.ValidStates(), []lifecycle.State{lifecycle.Running, lifecycle.Terminated, lifecycle.Aborted})
	w.ok(w.SetContext(w.ctx, p.ID, vars{"n": 7}, admin))
	w.ok(w.StartCreated(w.ctx, p.ID, admin))
	equal(t, "result", w.another().result(p.ID), `{"n":7}`)
}

func TestRollbackLeavesNothing(t *testing.T) {
	w := newWorld(t, `process p; task work`)
	r := request("p", nil)
	r.Key = "k"
	before, tx := w.rows(), w.begin()
	lost := must(w.WithTx(tx).Start(w.ctx, r))
	w.ok(tx.Rollback(w.ctx))
	equal(t, "rows after a start", w.rows(), before)
	w.refused(errOf(w.Process(w.ctx, lost.ID)), wfmc.ErrNotFound)

	p := must(w.Start(w.ctx, r))
	before, tx = w.rows(), w.begin()
	w.ok(w.WithTx(tx).Complete(w.ctx, p.Activities[0].ID, nil, admin))
	equal(t, "state inside", must(w.WithTx(tx).Process(w.ctx, p.ID)).State, lifecycle.Completed)
	w.ok(tx.Rollback(w.ctx))
	equal(t, "rows after a completion", w.rows(), before)
	equal(t, "open", w.open(p.ID), "work")
}

func TestCommittedStartRunsAndRefusalsSpareTheTransaction(t *testing.T) {
	w := newWorld(t, `process p in:n:INTEGER; tool step`)
	w.on("step", nil, succeed)
	tx := w.begin()
	e, r := w.WithTx(tx), request("p", nil)
	r.Key = "k"
	p := must(e.Start(w.ctx, r))
	equal(t, "a repeat", must(e.Start(w.ctx, r)).ID, p.ID)
	r.Context = vars{"n": 1}
	w.refused(errOf(e.Start(w.ctx, r)), wfmc.ErrKeyConflict)
	w.refused(e.Resume(w.ctx, p.ID, admin), wfmc.ErrNotSuspended)
	w.refused(e.Abort(w.ctx, p.ID, wfmc.By{Reason: "\x00"}), wfmc.ErrInvalidData)
	w.ok(tx.Commit(w.ctx))
	w.result(p.ID)
}

func TestOpenTransactionHoldsUpOnlyItsOwnProcesses(t *testing.T) {
	w := newWorld(t, `process held; task work; process free; tool step`)
	w.on("step", nil, succeed)
	tx := w.begin()
	var held [8]uuid.UUID
	aborted := make(chan error, len(held))
	for i := range held {
		held[i] = w.start("held", nil)
		w.ok(w.WithTx(tx).Suspend(w.ctx, held[i], admin))
		go func() { aborted <- w.Abort(w.ctx, held[i], admin) }()
	}
	w.until("a command to block", func() bool {
		return w.count("pg_stat_activity WHERE $1 = ANY (pg_blocking_pids(pid))", tx.Conn().PgConn().PID()) > 0
	})
	for range 20 {
		w.result(w.start("free", nil))
	}
	equal(t, "commands that did not wait", len(aborted), 0)
	w.ok(tx.Commit(w.ctx))
	for range held {
		w.ok(next(w, aborted))
	}
	equal(t, "aborted from suspended", w.count(`wfmc.events WHERE type = 'processStateChanged'
		AND old_state LIKE '%suspended' AND new_state = 'closed.aborted'`), len(held))
}

func TestVersionsAreImmutable(t *testing.T) {
	const first, second = `process p; task a; task old; a > old`, `process p; task a; task new; a > new`
	w := newWorld(t, first)
	other, id := w.another(), w.start("p", nil)
	deploy := func(sketch string) []wfmc.Deployed {
		return must(other.Deploy(w.ctx, "p.xpdl", xpdlOf(sketch))).Definitions
	}
	equal(t, "the same bytes", deploy(first), []wfmc.Deployed{{ID: "p", Version: 1}})
	equal(t, "other bytes", deploy(second), []wfmc.Deployed{{ID: "p", Version: 2, New: true}})
	equal(t, "the old bytes", deploy(first), []wfmc.Deployed{{ID: "p", Version: 1}})
	other.complete(id, "a", nil)
	equal(t, "the running process", w.open(id), "old")

	r := request("p", nil)
	equal(t, "by default", must(w.Start(w.ctx, r)).Version, 2)
	r.Version = 1
	equal(t, "when named", must(w.Start(w.ctx, r)).Version, 1)
	equal(t, "the manager's processes", must(w.CountProcesses(w.ctx, wfmc.Filter{Definition: "p"})), 3)
}

func TestDisableHoldsOnEveryEngineAtOnce(t *testing.T) {
	w := newWorld(t, `process p; task work`)
	other, id := w.another(), w.start("p", nil)
	w.ok(other.Disable(w.ctx, "p", admin))
	w.refused(errOf(w.Start(w.ctx, request("p", nil))), wfmc.ErrNotEnabled)
	equal(t, "enabled", must(w.Manager(w.ctx, "p", 0)).Enabled, false)
	w.complete(id, "work", nil)
	w.ok(other.Enable(w.ctx, "p", admin))
	w.start("p", nil)
}

func TestSignatures(t *testing.T) {
	w := newWorld(t, `process p in:a:STRING inout:b:INTEGER out:c:BOOLEAN; route only`)
	m := must(w.Managers(w.ctx))[0]
	equal(t, "context", keys(m.ContextSignature), []string{"a", "b"})
	equal(t, "result", keys(m.ResultSignature), []string{"b", "c"})
	equal(t, "the type of b", m.ResultSignature["b"].String(), "integer")
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func TestADeployHoldsOnEveryEngineAtOnce(t *testing.T) {
	w := newWorld(t, `process p; task work`)
	w.start("p", nil)
	must(w.another().Deploy(w.ctx, "v2.xpdl", xpdlOf(`process p; task other`)))
	var versions [20]int
	together(20, func(i int) { versions[i] = must(w.Start(w.ctx, request("p", nil))).Version })
	equal(t, "versions", slices.Compact(versions[:]), []int{2})
	equal(t, "processes", w.count("wfmc.processes"), 21)
}

func TestProcessesAreFoundByStateWhileAStepRuns(t *testing.T) {
	w := newWorld(t, `process p; tool slow; task rest`)
	release := make(chan struct{})
	wfmc.Handle(w.Engine, "slow", func(context.Context, none) (none, error) { <-release; return none{}, nil }, nil)
	resting := w.start("p", nil)
	release <- struct{}{}
	w.waiting(resting, "rest", "")
	busy, suspended := w.start("p", nil), w.start("p", nil)
	defer close(release)
	w.ok(w.Suspend(w.ctx, suspended, admin))
	for state, want := range map[string][]uuid.UUID{"running": {resting, busy}, "suspended": {suspended}, "open": {resting, busy, suspended}, "closed": nil} {
		for _, f := range []wfmc.Filter{{State: state}, {State: state, Definition: "p"}, {State: state, Requester: "erp"}} {
			var got []uuid.UUID
			for _, p := range must(w.Processes(w.ctx, f, wfmc.Page{})).Items {
				got = append(got, p.ID)
			}
			slices.SortFunc(got, func(a, b uuid.UUID) int { return slices.Index(want, a) - slices.Index(want, b) })
			equal(t, fmt.Sprint(f), got, want)
			equal(t, fmt.Sprint("count of ", f), must(w.CountProcesses(w.ctx, f)), len(want))
		}
	}
}

// twoTools rests after its first tool, by a commit that has no event.
const twoTools = `<Package xmlns="http://www.wfmc.org/2002/XPDL1.0" Id="two"><WorkflowProcesses><WorkflowProcess Id="two">
<Applications><Application Id="a"/><Application Id="b"/></Applications>
<Activities><Activity Id="both"><Implementation><Tool Id="a"/><Tool Id="b"/></Implementation></Activity></Activities>
</WorkflowProcess></WorkflowProcesses></Package>`

func (w *world) restedSilently() uuid.UUID {
	must(w.Deploy(w.ctx, "two.xpdl", []byte(twoTools)))
	w.on("a", nil, succeed)
	id := w.start("two", nil)
	w.until("the first tool", func() bool { return w.count("wfmc.lease") == 0 })
	return id
}

func TestAProcessThatRestsWithNoEventIsFoundByState(t *testing.T) {
	w := newWorld(t, `process p; task work`)
	w.restedSilently()
	equal(t, "running", must(w.CountProcesses(w.ctx, wfmc.Filter{State: "running"})), 1)
	w.clean(nil)
}

// A node makes a few thousand processes at a time, and further starts wait for a place.
func TestStartsThatComeToNothingGiveTheirPlaceBack(t *testing.T) {
	w := newWorld(t, `process p in:n:INTEGER; task work`)
	ended, cancel := context.WithCancel(w.ctx)
	cancel()
	for range 4200 {
		w.refused(errOf(w.Start(w.ctx, wfmc.Request{Definition: "p", Requester: "erp", Context: vars{"n": "text"}})), wfmc.ErrInvalidData)
	}
	for range 20_000 {
		w.refused(errOf(w.Start(ended, wfmc.Request{Definition: "p", Requester: "erp"})), context.Canceled)
	}
	w.start("p", vars{"n": 1})
	equal(t, "processes", w.count("wfmc.processes"), 1)
}
