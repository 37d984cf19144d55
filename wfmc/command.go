package wfmc

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process"
)

// By says who gives a command and why. Both go into history, and to the requester.
type By struct {
	// Actor defaults to the requester when a process is created, else to "library".
	Actor  string
	Reason string

	// Override lets [Engine.Complete] finish a person's task whoever has it, and set
	// any variable. It is for admins.
	Override bool
}

func (by By) checked() (process.By, error) {
	err := cmp.Or(checkText("actor", by.Actor, maxName), checkText("reason", by.Reason, maxReason))
	if by.Actor == audit.Engine {
		err = ErrInvalidData.Errorf("the actor %q is reserved for the engine's own steps", by.Actor)
	}
	return process.By{Actor: cmp.Or(by.Actor, process.Anonymous), Reason: by.Reason}, err
}

// StartCreated starts a process that was made with [Engine.Create].
func (e *Engine) StartCreated(ctx context.Context, id uuid.UUID, by By) error {
	return e.command(ctx, id, by, process.Start{ID: id})
}

// SetContext merges values, a struct or a map, into an open process's data.
func (e *Engine) SetContext(ctx context.Context, id uuid.UUID, values any, by By) error {
	checked, err := valuesOf("context", values)
	if err != nil {
		return err
	}
	return e.command(ctx, id, by, process.SetContext{ID: id, Values: checked})
}

// SetRequester hands an open process to another requester, along with the
// notifications that the old one has not acknowledged.
func (e *Engine) SetRequester(ctx context.Context, id uuid.UUID, requester string, by By) error {
	if _, err := e.Requester(ctx, requester); err != nil {
		return err
	}
	return e.command(ctx, id, by, process.SetRequester{ID: id, Requester: requester})
}

// Suspend halts a process with its activities and synchronous sub-processes, or
// one activity. Handlers that are running finish, and their results are kept.
func (e *Engine) Suspend(ctx context.Context, id uuid.UUID, by By) error {
	return e.command(ctx, id, by, process.Suspend{ID: id})
}

// Resume undoes what that suspension did, and applies what arrived meanwhile.
func (e *Engine) Resume(ctx context.Context, id uuid.UUID, by By) error {
	return e.command(ctx, id, by, process.Resume{ID: id})
}

// Terminate closes a process, and all beneath it, as terminated. For an activity
// it means [Engine.Skip].
func (e *Engine) Terminate(ctx context.Context, id uuid.UUID, by By) error {
	return e.command(ctx, id, by, process.Terminate{ID: id})
}

// Abort closes a process, and all beneath it, as aborted, and ends its handlers'
// contexts. For an activity, it ends that branch.
func (e *Engine) Abort(ctx context.Context, id uuid.UUID, by By) error {
	return e.command(ctx, id, by, process.Abort{ID: id})
}

// ChangeState is the standard's change_state: it gives whichever command leads
// to the state.
func (e *Engine) ChangeState(ctx context.Context, id uuid.UUID, to lifecycle.State, by By) error {
	return e.command(ctx, id, by, process.ChangeState{ID: id, To: to})
}

// Complete finishes an activity from outside: a person's task, or an
// application's step. The result, a struct or a map, sets OUT parameters or the
// process's variables by name; under "choice" it names the way out of a choice.
func (e *Engine) Complete(ctx context.Context, activity uuid.UUID, result any, by By) error {
	values, err := valuesOf("result", result)
	if err != nil {
		return err
	}
	return e.command(ctx, activity, by, process.Complete{ID: activity, Result: values, Override: by.Override})
}

// Fail ends an activity's step from outside, with no retry. A named exception is
// routed by the definition; with none, or none that is caught, it is an incident.
func (e *Engine) Fail(ctx context.Context, activity uuid.UUID, exception, message string, by By) error {
	fail := process.Fail{ID: activity}
	fail.Failure.Exception, fail.Failure.Message, fail.Failure.Permanent = exception, message, true
	return e.command(ctx, activity, by, fail)
}

// Retry closes an activity's incident and runs what failed again, on the
// process's present data.
func (e *Engine) Retry(ctx context.Context, activity uuid.UUID, by By) error {
	return e.command(ctx, activity, by, process.Retry{ID: activity})
}

// Skip terminates an activity and goes on without its result. Choice names the
// transition to take, by name or id; if it is empty, the conditions decide.
func (e *Engine) Skip(ctx context.Context, activity uuid.UUID, choice string, by By) error {
	return e.command(ctx, activity, by, process.Skip{ID: activity, Choice: choice})
}

// MoveTimer gives a deadline or another timer a new time. [Engine.Waiting] has its id.
func (e *Engine) MoveTimer(ctx context.Context, timer uuid.UUID, due time.Time, by By) error {
	return e.command(ctx, timer, by, process.MoveTimer{ID: timer, Due: due})
}

func (e *Engine) command(ctx context.Context, id uuid.UUID, by By, cmd process.Command) error {
	checked, err := by.checked()
	if err != nil {
		return err
	}
	return e.request(ctx, id, &request{by: checked, do: func(t *tree, env process.Env) error { return t.Apply(cmd, env) }})
}

// request runs r on the tree that id belongs to, and stores what it did.
func (e *Engine) request(ctx context.Context, id uuid.UUID, r *request) error {
	n, root := e.node, ids.Root(id)
	if !e.store.Joined() {
		return n.call(ctx, root, r)
	}
	_, commit, err := n.joinedRound(ctx, e.store, root, []*request{r}, false)
	for errors.Is(err, errLost) && !r.creates {
		_, commit, err = n.joinedRound(ctx, e.store, root, []*request{r}, true)
	}
	if commit != nil {
		// The transaction will probably commit soon, and nothing says when.
		n.workPace.Nudge()
		n.waitPace.Nudge()
		n.duePace.Nudge()
		n.webhookPace.Nudge()
		n.listeners.nudgeAll()
	}
	return cmp.Or(err, r.err)
}
