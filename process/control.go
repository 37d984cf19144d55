package process

import (
	"slices"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/lifecycle"
)

// Suspend halts a process or an activity, and all beneath it.
type Suspend struct{ ID uuid.UUID }

func (c Suspend) apply(t *Tree) error {
	x, err := t.target(c.ID, fault.NotRunning)
	switch {
	case err != nil:
		return err
	case x.State == lifecycle.Suspended:
		return fault.AlreadySuspended.Errorf("%s is %s", x, x.State)
	case x.IsProcess() && x.State != lifecycle.Running:
		return fault.NotRunning.Errorf("%s is %s", x, x.State)
	}
	t.suspend(x, x.Number)
	return nil
}

// suspend passes over what was suspended earlier, which so keeps its own cause.
func (t *Tree) suspend(x *Execution, cause uint32) {
	if x.Role == Alarm {
		t.touch(x)
	}
	if x.State == lifecycle.Suspended || x.hidden() {
		return
	}
	x.Suspension = &Suspension{Cause: cause, From: x.State}
	t.move(x, lifecycle.Suspended)
	for _, child := range x.beneath() {
		t.suspend(child, cause)
	}
}

// Resume undoes one suspension, and applies what arrived during it.
type Resume struct{ ID uuid.UUID }

func (c Resume) apply(t *Tree) error {
	x, err := t.target(c.ID, fault.NotRunning)
	switch {
	case err != nil:
		return err
	case x.State != lifecycle.Suspended:
		return fault.NotSuspended.Errorf("%s is %s", x, x.State)
	case x.parent != nil && x.parent.State == lifecycle.Suspended:
		return fault.CannotResume.Errorf("%s is suspended with %s; resume that", x, t.open.Get(x.parent.Suspension.Cause))
	}
	t.resume(x, x.Suspension.Cause)
	return nil
}

func (t *Tree) resume(x *Execution, cause uint32) {
	if x.Role == Alarm {
		t.touch(x)
		t.schedule(x)
	}
	if x.Suspension == nil || x.Suspension.Cause != cause {
		return
	}
	t.move(x, x.Suspension.From)
	x.Suspension = nil
	t.schedule(x)
	for _, child := range x.beneath() {
		t.resume(child, cause)
	}
}

// Terminate closes a process, and all beneath it, as terminated. For an
// activity it means [Skip].
type Terminate struct{ ID uuid.UUID }

func (c Terminate) apply(t *Tree) error {
	if x := t.Find(c.ID); x != nil && !x.IsProcess() {
		return Skip{ID: c.ID}.apply(t)
	}
	return t.stopByCommand(c.ID, lifecycle.Terminated)
}

// Abort closes a process or an activity, and all beneath it, as aborted. An
// activity's token is dropped.
type Abort struct{ ID uuid.UUID }

func (c Abort) apply(t *Tree) error { return t.stopByCommand(c.ID, lifecycle.Aborted) }

func (t *Tree) stopByCommand(id uuid.UUID, state lifecycle.State) error {
	x, err := t.stoppable(id)
	if err != nil {
		return err
	}
	t.stop(x, state)
	if x.IsProcess() && x.parent != nil {
		t.orphan(x.parent, x)
	}
	return nil
}

// stoppable refuses an activity in a suspended scope: stopping it moves tokens.
func (t *Tree) stoppable(id uuid.UUID) (*Execution, error) {
	x, err := t.target(id, fault.NotRunning)
	if err == nil && !x.IsProcess() && x.parent.State == lifecycle.Suspended {
		return nil, fault.NotRunning.Errorf("%s is suspended; resume it first", x.parent)
	}
	return x, err
}

// stop closes x after all beneath it, so that a process's final event is its
// last. It returns x's closing event.
func (t *Tree) stop(x *Execution, state lifecycle.State) *audit.Event {
	for _, child := range x.beneath() {
		t.drop(child, state)
	}
	if x.Phase == Stuck {
		t.consume(x.parent, x.activity)
	}
	t.closeIncident(x)
	x.Suspension, x.Held = nil, nil
	return t.move(x, state)
}

// drop stops x, or just removes it if it is hidden. It may be gone already.
func (t *Tree) drop(x *Execution, state lifecycle.State) {
	switch {
	case !x.open:
	case x.hidden():
		t.remove(x)
	default:
		t.stop(x, state)
	}
}

// ChangeState gives whichever command leads to a state.
type ChangeState struct {
	ID uuid.UUID
	To lifecycle.State
}

func (c ChangeState) apply(t *Tree) error {
	if !slices.Contains(lifecycle.States[:], c.To) {
		return fault.InvalidState.Errorf("%q is none of %q", c.To, lifecycle.States)
	}
	x, err := t.target(c.ID, fault.TransitionNotAllowed)
	switch {
	case err != nil:
		return err
	case c.To == lifecycle.Aborted:
		return Abort{ID: c.ID}.apply(t)
	case c.To == lifecycle.Terminated:
		return Terminate{ID: c.ID}.apply(t)
	case x.Suspension != nil && c.To == x.Suspension.From:
		return Resume{ID: c.ID}.apply(t)
	case !x.machine().Allows(x.State, c.To):
	case c.To == lifecycle.Suspended:
		return Suspend{ID: c.ID}.apply(t)
	case c.To == lifecycle.Running && x.IsProcess():
		return Start{ID: c.ID}.apply(t)
	case c.To == lifecycle.Completed && !x.IsProcess():
		return Complete{ID: c.ID}.apply(t)
	}
	return fault.TransitionNotAllowed.Errorf("no command takes %s from %s to %s", x, x.State, c.To)
}
