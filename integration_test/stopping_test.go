package integration

import (
	"bytes"
	"context"
	"errors"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

func TestSuspendFromInsideItsOwnHandler(t *testing.T) {
	w := newWorld(t, `process p; tool first; tool second; first > second`)
	var firsts, seconds atomic.Int64
	w.on("first", nil, func(ctx context.Context) error {
		firsts.Add(1)
		return w.Suspend(ctx, activity.FromContext(ctx).ProcessID, admin)
	})
	w.on("second", nil, func(context.Context) error { seconds.Add(1); return nil })
	resumed, aborted := w.start("p", nil), w.start("p", nil)
	w.until("both outcomes to be stored", func() bool { return w.count("wfmc.lease") == 0 })
	equal(t, "open", w.open(resumed), "first")
	equal(t, "state", w.state(resumed), lifecycle.Suspended)
	equal(t, "steps run while suspended", seconds.Load(), 0)

	w.ok(w.Abort(w.ctx, aborted, admin))
	w.ok(w.another().Resume(w.ctx, resumed, admin))
	w.result(resumed)
	equal(t, "runs", [2]int64{firsts.Load(), seconds.Load()}, [2]int64{2, 1})
	equal(t, "incidents", w.count("wfmc.events WHERE type = 'incidentOpened'"), 0)
}

func TestCompletionRacesAbortThreeLevelsDeep(t *testing.T) {
	w := newWorld(t, `process top; sub a middle; process middle; sub b bottom; process bottom; task work`)
	other := w.another()
	const rounds = 40
	for range rounds {
		id := w.start("top", nil)
		work := other.waiting(id, "work", "").ActivityID
		var errs [2]error
		together(2, func(i int) {
			if i == 0 {
				errs[i] = w.Abort(w.ctx, id, admin)
			} else {
				errs[i] = other.Complete(w.ctx, work, nil, admin)
			}
		})
		if errs[0] == nil {
			w.refused(errs[1], wfmc.ErrCannotComplete, "aborted")
			equal(t, "state", w.state(id), lifecycle.Aborted)
		} else {
			w.ok(errs[1])
			w.refused(errs[0], wfmc.ErrNotRunning, "completed")
		}
	}
	equal(t, "final events", w.count("wfmc.events WHERE type = 'processStateChanged' AND new_state LIKE 'closed.%'"), 3*rounds)
	equal(t, "notifications", w.count("wfmc.notification"), rounds)
	equal(t, "left open", w.count("wfmc.processes WHERE closed_at IS NULL")+w.count("wfmc.activities WHERE closed_at IS NULL")+w.count("wfmc.wait"), 0)
}

func TestSameCommandAtTheSameInstantWinsOnce(t *testing.T) {
	now := time.Now()
	w := newWorld(t, `process p; task work`, func(c *wfmc.Config) { c.Now = func() time.Time { return now } })
	id, other := w.start("p", nil), w.another()
	work := other.waiting(id, "work", "").ActivityID
	w.ok(w.Complete(w.ctx, work, nil, wfmc.By{}))
	w.refused(other.Complete(w.ctx, work, nil, wfmc.By{}), wfmc.ErrCannotComplete)
}

func TestAbortEndsBackOffAndIncident(t *testing.T) {
	w := newWorld(t, `process p; route fork AND; tool flaky; tool broken; fork > flaky; fork > broken
		process later; tool flaky`)
	var runs atomic.Int64
	w.on("flaky", &wfmc.HandlerOptions{Retry: activity.RetryPolicy{Delay: time.Hour}}, func(ctx context.Context) error {
		if runs.Add(1); activity.FromContext(ctx).Attempt == 1 {
			return errors.New("not now")
		}
		return nil
	})
	w.on("broken", nil, func(context.Context) error { return activity.Permanent(errors.New("never")) })
	id := w.start("p", nil)
	w.waiting(id, "flaky", "tried again")
	w.waiting(id, "broken", "incident")
	w.ok(w.Abort(w.ctx, id, admin))
	events := len(w.history(id))
	equal(t, "queued", w.count("wfmc.wait"), 0)

	// This one's retry falls due later, so when it has run the queue has been read.
	later := w.start("later", nil)
	w.waiting(later, "flaky", "tried again")
	w.moveClock(24 * time.Hour)
	w.result(later)
	equal(t, "runs", runs.Load(), 3)
	equal(t, "events", len(w.history(id)), events)
	equal(t, "incidents closed", w.count("wfmc.events WHERE type = 'incidentClosed'"), 1)
}

func TestAbortEndsTheHandlersContext(t *testing.T) {
	w := newWorld(t, `process p; tool slow`)
	ended := make(chan error, 1)
	w.on("slow", nil, func(ctx context.Context) error { <-ctx.Done(); ended <- ctx.Err(); return nil })
	for _, by := range []*world{w, w.another()} {
		id := w.start("p", nil)
		w.ok(by.Abort(w.ctx, id, admin))
		w.refused(next(w, ended), context.Canceled)
		w.refused(errOf(w.Wait(w.ctx, id)), wfmc.ErrResultNotAvailable, "aborted")
	}
}

func TestAbortFromAnotherEngineStopsAnEndlessLoop(t *testing.T) {
	w := newWorld(t, `process p; route in; tool spin; in > spin > spin`)
	var runs atomic.Int64
	w.on("spin", nil, func(context.Context) error { runs.Add(1); return nil })
	other := w.another()
	for round := range 6 {
		id, before := w.start("p", nil), runs.Load()
		w.until("the loop to turn", func() bool { return runs.Load() > before+100 })
		if round%2 == 0 {
			w.ok(other.Abort(w.ctx, id, admin))
		} else {
			tx := w.begin()
			w.ok(other.WithTx(tx).Abort(w.ctx, id, admin))
			w.ok(tx.Commit(w.ctx))
		}
		w.refused(errOf(w.Wait(w.ctx, id)), wfmc.ErrResultNotAvailable, "aborted")
	}
	equal(t, "left behind", w.count("wfmc.lease")+w.count("wfmc.wait")+w.count("wfmc.snapshot"), 0)
}

func TestCommandThatKeepsLosingStillWaitsForATransaction(t *testing.T) {
	w := newWorld(t, `process p var:n:INTEGER; task work`)
	id, tx, tries := w.start("p", nil), w.begin(), 0
	committed := make(chan error, 1)
	// An engine reads the clock between its load and its commit.
	slow := *w
	slow.config.Now = func() time.Time {
		if !bytes.Contains(debug.Stack(), []byte("applyAll")) {
			return time.Now()
		}
		if tries++; tries <= 3 {
			must(none{}, w.SetContext(w.ctx, id, vars{"n": tries}, admin))
		}
		if tries == 3 {
			must(none{}, w.WithTx(tx).Suspend(w.ctx, id, admin))
			go func() { committed <- errors.Join(errOf(tx.Exec(w.ctx, "SELECT pg_sleep(0.5)")), tx.Commit(w.ctx)) }()
		}
		return time.Now()
	}
	err := slow.another().Abort(w.ctx, id, admin)
	w.ok(next(w, committed))
	w.ok(err)
}
