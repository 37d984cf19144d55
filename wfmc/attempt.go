package wfmc

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// attempt is one run of a handler, from its claim until its outcome is stored
// or no longer wanted.
type attempt struct {
	work    activity.Work
	handler *handler
	cancel  context.CancelFunc
	// unstorable is why the handler's own outcome could not be stored.
	unstorable error
}

// claimOffered claims the work that commands have just offered and that this
// node can run. So a step needs no queue row, and one commit instead of two.
func (n *node) claimOffered(t *tree, now time.Time) (claims []*attempt, err error) {
	for _, x := range t.Touched() {
		wait := x.Wait()
		if wait.Kind != process.ForWork || wait.Due > now.UnixMicro() {
			continue
		}
		if h := n.handler(wait.Name); h != nil && !h.backlog.Load() {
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
		if err := t.Apply(process.Claim{ID: id, Application: h.application, Node: n.id}, process.Env{Now: now}); err != nil {
			n.dropAttempt(h)
			if errors.Is(err, ErrStaleAttempt) {
				continue
			}
			return claims, err
		}
		claims = append(claims, &attempt{work: x.Work(), handler: h})
	}
	return claims, nil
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

// dispatch runs the claimed attempts, if their claim was stored.
func (n *node) dispatch(in *instance, claims []*attempt, commitErr error) {
	for _, a := range claims {
		if commitErr != nil {
			n.dropAttempt(a.handler)
			continue
		}
		var ctx context.Context
		if a.handler.Timeout > 0 {
			ctx, a.cancel = context.WithTimeout(context.Background(), a.handler.Timeout)
		} else {
			ctx, a.cancel = context.WithCancel(context.Background())
		}
		if in.attempts == nil {
			in.attempts = map[uuid.UUID]*attempt{}
		}
		in.attempts[a.work.ActivityID] = a
		go n.run(ctx, a)
	}
}

func (n *node) run(ctx context.Context, a *attempt) {
	// A time-out is reported at once, whether or not the handler heeds it.
	stillWanted := context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			n.report(a, nil, fmt.Errorf("timed out after %s", a.handler.Timeout))
		}
	})
	var values data.Values
	err := errors.New("the handler did not return")
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
		}
		if n.releaseSlot(a.handler); ctx.Err() == nil && stillWanted() {
			n.report(a, values, err)
		}
	}()
	values, err = a.handler.run(activity.NewContext(ctx, &a.work), a.work)
	if err != nil {
		// An error's methods are the user's code too, and may panic.
		failure := activity.FailureOf(err)
		err = &failure
	} else if values, err = data.ValuesOf(values); err != nil {
		err = activity.Permanent(fmt.Errorf("the handler's outputs: %w", err))
	}
}

// report has an attempt's outcome stored. One that cannot be is a failure.
func (n *node) report(a *attempt, values data.Values, failed error) {
	id, number := a.work.ActivityID, a.work.Attempt
	n.submit(ids.Root(id), &request{attempt: a, do: func(t *tree, env process.Env) error {
		err := failed
		if a.unstorable != nil {
			err = activity.Permanent(fmt.Errorf("the outcome could not be stored: %w", a.unstorable))
		}
		if err == nil {
			err = t.Apply(process.Complete{ID: id, Attempt: number, Result: values}, env)
			if !errors.Is(err, ErrInvalidData) && !errors.Is(err, ErrLimitExceeded) {
				return err
			}
			err = activity.Permanent(err)
		}
		return t.Apply(process.Fail{ID: id, Attempt: number, Failure: activity.FailureOf(err), Retry: a.handler.Retry}, env)
	}})
}

// reportFailed says whether a report must be tried again after its round.
func (n *node) reportFailed(in *instance, r *request, roundErr error) bool {
	err, a := roundErr, r.attempt
	if err == nil && errors.Is(r.err, process.ErrBroken) {
		err = r.err
	}
	switch {
	case err == nil || in.attempts[a.work.ActivityID] != a:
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

// endedIn returns the attempts that the tree no longer waits for. Unless the
// tree is new to this node, only what commands touched can have changed.
func endedIn(in *instance, all bool) (ended []*attempt) {
	check := func(a *attempt) {
		if x := in.tree.Find(a.work.ActivityID); x == nil || !x.Attempting(a.work.Attempt) {
			ended = append(ended, a)
		}
	}
	if all {
		for _, a := range in.attempts {
			check(a)
		}
		return ended
	}
	for _, x := range in.tree.Touched() {
		if a := in.attempts[x.ID()]; a != nil {
			check(a)
		}
	}
	return ended
}

func (n *node) end(in *instance, a *attempt) {
	a.cancel()
	delete(in.attempts, a.work.ActivityID)
	n.attempts.Add(-1)
}
