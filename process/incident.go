package process

import (
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/lifecycle"
)

// incident halts x until an admin retries, skips or stops it.
func (t *Tree) incident(x *Execution, message string) {
	t.closeIncident(x)
	x.Incident = clip(message, 20<<10)
	t.byEngine(func() {
		t.record(x, audit.IncidentOpened).Message = x.Incident
		// A requester hears only of its own performer, so the root says it too.
		if x.process != t.root {
			e := t.recordIn(t.root, x, audit.IncidentOpened)
			e.Message, e.Origin = x.Incident, x.process.ID()
		}
	})
}

func (t *Tree) closeIncident(x *Execution) {
	if x.Incident != "" {
		x.Incident = ""
		t.record(x, audit.IncidentClosed)
	}
}

// raise gives an exception to the nearest activity, from x outwards, that has
// a transition for it.
func (t *Tree) raise(x *Execution, exception, message string) {
	if !t.catch(x, exception, message) {
		t.incident(x, fmt.Sprintf("nothing catches exception %q: %s", exception, message))
	}
}

// failureException is what a failed step raises in a process whose failures do.
const failureException = "Failure"

// caught is an exception as a variable holds it.
type caught struct {
	Exception string `json:"exception"`
	Message   string `json:"message"`
	Activity  string `json:"activity"`
}

// raiseStep raises a step's exception, or again one that was caught.
func (t *Tree) raiseStep(x *Execution, step *definition.Step) error {
	if len(step.Parameters) == 0 {
		t.raise(x, step.Name, fmt.Sprintf("raised by activity %q", x.Activity))
		return nil
	}
	var c caught
	v, err := step.Parameters[0].Actual.Eval(x)
	if err == nil {
		err = v.Decode(&c)
	}
	if err == nil {
		t.raise(x, c.Exception, fmt.Sprintf("%s (at %q)", c.Message, c.Activity))
	}
	return err
}

// catch is raise, but reports false and does nothing if there is no such transition.
func (t *Tree) catch(x *Execution, exception, message string) bool {
	for catcher := x; catcher != nil; catcher = catcher.parent {
		if catcher.IsProcess() || catcher.Role == Pass {
			continue
		}
		taken := catching(catcher.activity, exception)
		if taken == nil {
			continue
		}
		values, err := catcher.carried(taken)
		if err != nil {
			t.incident(x, fmt.Sprintf("exception %q cannot be routed: %v", exception, err))
			return true
		}
		if variable := taken[0].Caught; variable != "" {
			// All three are text that is fit to store.
			v, _ := data.Of(caught{Exception: exception, Message: message, Activity: x.activity.Shown()})
			values = with(values, variable, v)
		}
		if x.activity.CompensateFailed {
			t.remember(x)
		}
		t.set(catcher, values)
		closing := t.stop(catcher, lifecycle.Terminated)
		closing.Exception = exception
		t.leave(catcher, closing, taken)
		return true
	}
	return false
}

// catching returns the one transition that takes an exception, or none.
func catching(a *definition.Activity, exception string) []*definition.Transition {
	for _, kind := range []definition.TransitionKind{definition.OnAlarm, definition.OnException, definition.DefaultException} {
		for _, tr := range a.Outgoing {
			if tr.Kind == kind && (tr.Exception == exception || tr.Exception == "" && kind != definition.OnAlarm) {
				return []*definition.Transition{tr}
			}
		}
	}
	return nil
}

// waitsBeneath reports whether x's step has started something that is still open.
func (x *Execution) waitsBeneath() bool {
	return x.scope != nil && (x.doing() == definition.Block || x.live > 0 || slices.ContainsFunc(x.alarms, (*Execution).awaited))
}

// Retry closes an activity's incident and runs what failed again, on the
// process's present data and with a full set of attempts.
type Retry struct{ ID uuid.UUID }

func (c Retry) apply(t *Tree) error {
	x, err := t.target(c.ID, fault.NoIncident)
	switch {
	case err != nil:
		return err
	case x.Incident == "":
		return fault.NoIncident.Errorf("%s has no incident", x)
	case x.State == lifecycle.Suspended:
		return fault.NotRunning.Errorf("%s is suspended; resume it first", x)
	case x.Phase == Stuck:
		return fault.TransitionNotAllowed.Errorf("%s would be stuck again; skip it, or stop the process", x)
	}
	t.closeIncident(x)
	// A step that has something under way, as when a deadline that nothing
	// catches has passed, goes on from there.
	if x.Phase == Working && x.Role != Loop && x.Node+x.Worker == "" && !x.waitsBeneath() {
		x.Phase = Starting
	}
	t.schedule(x)
	return nil
}

// Skip terminates an activity and goes on as if it had completed with no result.
type Skip struct {
	ID uuid.UUID
	// Choice names the transition to take. Empty leaves it to the conditions.
	Choice string
}

func (c Skip) apply(t *Tree) error {
	x, err := t.stoppable(c.ID)
	if err != nil {
		return err
	}
	if x.IsProcess() {
		return fault.TransitionNotAllowed.Errorf("%s is not an activity", x)
	}
	var taken []*definition.Transition
	if x.routes() && (c.Choice != "" || x.activity.Split == definition.SplitChoice && x.Choice == "") {
		tr, err := x.exit(c.Choice)
		if err != nil {
			return err
		}
		taken = append(taken, tr)
	} else if taken, err = x.split(); err != nil {
		return fault.InvalidData.Errorf("name the transition to take after %s, or set its data: %w", x, err)
	}
	values, err := x.carried(taken)
	if err != nil {
		return fault.InvalidData.Errorf("set the data that the way out of %s needs: %w", x, err)
	}
	t.set(x, values)
	t.winRace(x)
	t.leave(x, t.stop(x, lifecycle.Terminated), taken)
	return nil
}
