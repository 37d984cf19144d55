package wfmc

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/crew"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/internal/lazy"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// attempt is one run of a handler, from its claim until its outcome is stored
// or no longer wanted.
type attempt struct {
	node    *node
	work    activity.Work
	handler *handler
	began   time.Time
	ctx     lazy.Context

	// Whoever sets reported, the handler's goroutine or the watch for time-outs,
	// fills in the outcome and submits the report.
	reported atomic.Bool
	values   data.Values
	failed   error
	report   request

	// unstorable is why the handler's own outcome could not be stored.
	unstorable error
}

func (a *attempt) number() uint32 { return ids.Number(a.work.ActivityID) }

func (a *attempt) expired(age time.Duration) bool {
	return a.handler.Timeout > 0 && age >= a.handler.Timeout
}

func (a *attempt) timedOut() error { return fmt.Errorf("timed out after %s", a.handler.Timeout) }

// claimOffered claims the work that commands have just offered and that this
// node can run. So a step needs no queue row, and one commit instead of two.
func (n *node) claimOffered(in *instance) error {
	t, now := in.tree, in.tree.time
	for _, x := range t.Touched() {
		wait := x.Wait()
		if wait.Kind != process.ForWork || wait.Due > now.UnixMicro() {
			continue
		}
		if h := n.handler(wait.Name); h != nil && n.shares(h, len(t.wanted)) {
			t.sharedBy = n.id
		} else if h != nil && !h.backlog.Load() {
			t.wanted = append(t.wanted, x.ID())
		}
	}
	wanted := t.wanted
	t.wanted = t.wanted[:0]
	for _, id := range wanted {
		x := t.Find(id)
		if x == nil {
			continue
		}
		h := n.handler(x.Wait().Name)
		if h == nil || !n.beginAttempt(h) {
			continue
		}
		if err := t.Apply(process.Claim{ID: id, Application: h.application, Node: n.id, Retry: h.Retry}, process.Env{Now: now}); err != nil {
			n.dropAttempt(h)
			if errors.Is(err, ErrStaleAttempt) {
				continue
			}
			return err
		}
		in.round.claims = append(in.round.claims, &attempt{node: n, work: x.Work(), handler: h, ctx: lazy.Context{Parent: context.Background()}})
	}
	return nil
}

// beginAttempt counts the attempt before it looks whether the node is closing,
// so that Close either sees it or prevents it.
func (n *node) beginAttempt(h *handler) bool {
	if !h.acquire() {
		return false
	}
	if n.attempts.Add(1); n.taking.Err() != nil {
		n.dropAttempt(h)
		return false
	}
	return true
}

func (n *node) dropAttempt(h *handler) {
	n.attempts.Add(-1)
	n.releaseSlot(h)
}

// dispatch has the round's claimed attempts run, if their claim was stored.
// It leaves the last in the round, to follow the instance's own job.
func (n *node) dispatch(in *instance) {
	for _, a := range in.round.claims {
		if in.round.err != nil {
			n.dropAttempt(a.handler)
			continue
		}
		if a.began = time.Now(); a.handler.Timeout > 0 {
			a.ctx.Until = a.began.Add(a.handler.Timeout)
		}
		in.attempts.Put(a.number(), a)
		if in.round.ready != nil {
			n.crew.Add(in.round.ready)
		}
		in.round.ready = a
	}
}

// Run calls the handler and reports.
func (a *attempt) Run() crew.Job {
	n, returned, waited := a.node, false, time.Since(a.began)
	defer func() {
		if returned {
			return
		}
		err := errors.New("the handler did not return")
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
		}
		n.releaseSlot(a.handler)
		n.submitReport(a, nil, err)
	}()
	values, err := a.handler.run(activity.NewContext(&a.ctx, &a.work), a.work)
	if err != nil {
		// An error's methods are the user's code too, and may panic.
		failure := activity.FailureOf(err)
		err = &failure
	} else if values, err = data.ValuesOf(values); err != nil {
		err = activity.Permanent(fmt.Errorf("the handler's outputs: %w", err))
	}
	returned = true
	n.releaseSlot(a.handler)
	age := time.Since(a.began)
	if a.handler.noteDuration(age - waited); a.expired(age) {
		values, err = nil, a.timedOut()
	}
	return n.enqueueReport(a, values, err)
}

func (n *node) submitReport(a *attempt, values data.Values, failed error) {
	if job := n.enqueueReport(a, values, failed); job != nil {
		n.crew.Add(job)
	}
}

func (n *node) enqueueReport(a *attempt, values data.Values, failed error) crew.Job {
	if a.reported.Swap(true) {
		return nil
	}
	n.config.Observer.attemptEnded(a, failed)
	a.values, a.failed, a.report = values, failed, request{attempt: a}
	return n.enqueue(ids.Root(a.work.ActivityID), &a.report)
}

// store applies the attempt's outcome. One that cannot be stored is a failure.
func (a *attempt) store(t *tree, env process.Env) error {
	id, number, err := a.work.ActivityID, a.work.Attempt, a.failed
	if a.unstorable != nil {
		err = activity.Permanent(fmt.Errorf("the outcome could not be stored: %w", a.unstorable))
	}
	if err == nil {
		err = t.Apply(process.Complete{ID: id, Attempt: number, Result: a.values}, env)
		if err == nil || !errors.Is(err, ErrInvalidData) && !errors.Is(err, ErrLimitExceeded) {
			return err
		}
		err = activity.Permanent(err)
	}
	return t.Apply(process.Fail{ID: id, Attempt: number, Failure: activity.FailureOf(err)}, env)
}

// reportFailed says whether a report must be tried again after its round.
func (n *node) reportFailed(in *instance, r *request, roundErr error) bool {
	err, a := roundErr, r.attempt
	if err == nil && errors.Is(r.err, process.ErrBroken) {
		err = r.err
	}
	switch {
	case err == nil || in.attempts.Get(a.number()) != a:
		return false
	case errors.Is(err, process.ErrBug) || !sql.Transient(err):
		if a.unstorable != nil {
			n.config.Logger.Error("a step's outcome cannot be stored; it runs again when this node restarts", "activity", a.work.ActivityID, "error", err)
			n.end(in, a)
			return false
		}
		a.unstorable = err
	}
	return true
}

// noteEnded lists the attempts that the tree no longer waits for. Unless the
// tree is new to this node, only what commands touched can have changed.
func (in *instance) noteEnded(all bool) {
	check := func(a *attempt) {
		if x := in.tree.Find(a.work.ActivityID); x == nil || !x.Attempting(a.work.Attempt) {
			in.round.ended = append(in.round.ended, a)
		}
	}
	if all {
		for a := range in.attempts.All() {
			check(a)
		}
		return
	}
	for _, x := range in.tree.Touched() {
		if a := in.attempts.Get(x.Number); a != nil {
			check(a)
		}
	}
}

func (n *node) end(in *instance, a *attempt) {
	a.reported.Store(true)
	a.ctx.Cancel()
	in.attempts.Delete(a.number())
	n.attempts.Add(-1)
}

func (n *node) endAll(in *instance) {
	for _, a := range in.attempts.Values() {
		n.end(in, a)
	}
}
