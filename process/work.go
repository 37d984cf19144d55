package process

import (
	"fmt"
	"maps"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/lifecycle"
)

// smallValue is the size in bytes up to which an input is written out again.
// History and the stored state leave a larger one to the process's data.
const smallValue = 1024

// offer takes the inputs of x's next step, and leaves it for someone to do.
func (t *Tree) offer(x *Execution) {
	inputs, err := x.evaluate(x.step().Parameters)
	if err != nil {
		t.incident(x, err.Error())
		return
	}
	t.touch(x)
	old := x.Inputs
	x.Phase, x.Inputs, x.Failures, x.Due = Working, inputs, 0, 0
	if shown := small(inputs); len(shown) > 0 {
		e := t.record(x, audit.ActivityContextChanged)
		e.OldData, e.NewData = small(old), shown
	}
}

func small(values data.Values) data.Values {
	values = maps.Clone(values)
	maps.DeleteFunc(values, func(_ string, v data.Value) bool { return len(v.String()) > smallValue })
	return values
}

func (x *Execution) step() *definition.Step { return &x.activity.Steps[x.Step] }

// atStep reports whether x waits for the outcome of a step.
func (x *Execution) atStep() bool {
	return !x.IsProcess() && x.Phase == Working && x.Step < len(x.activity.Steps) && x.Held == nil
}

// evaluate returns the values that go in. A plain variable that is unset is
// left out, so that the callee can tell.
func (x *Execution) evaluate(parameters []definition.Parameter) (data.Values, error) {
	var inputs data.Values
	for _, p := range parameters {
		if !p.Mode.IsIn() {
			continue
		}
		if name, plain := p.Actual.Variable(); plain {
			if v, ok := x.Lookup(name); ok {
				inputs = with(inputs, p.Name, v)
			}
			continue
		}
		v, err := p.Actual.Eval(x)
		if err != nil {
			return nil, fmt.Errorf("parameter %q, `%s`: %w", p.Name, p.Actual, err)
		}
		inputs = with(inputs, p.Name, v)
	}
	return inputs, nil
}

// Work describes the step that x waits for.
func (x *Execution) Work() activity.Work {
	work := activity.Work{ProcessID: x.process.ID(), ActivityID: x.ID(), Activity: x.Activity, Step: x.Step, Attempt: x.Attempt}
	if x.atStep() {
		work.Application = x.step().Application
		work.Inputs = maps.Clone(x.Inputs)
	}
	if !x.atStep() || len(x.step().Parameters) == 0 {
		work.Inputs = x.Context()
	}
	return work
}

// Claim begins an attempt at an application's step on an engine node.
type Claim struct {
	ID          uuid.UUID
	Application string
	Retry       activity.RetryPolicy
	Node        string
}

func (c Claim) apply(t *Tree) error {
	x, err := t.target(c.ID, fault.StaleAttempt)
	if err != nil {
		return err
	}
	if wait := x.Wait(); wait.Kind != ForWork || wait.Name != c.Application || wait.Due > t.env.Now.UnixMicro() {
		return fault.StaleAttempt.Errorf("%s has no work to claim", x)
	}
	x.Attempt++
	x.Node, x.Due, x.Retry = c.Node, 0, c.Retry
	if x.State == lifecycle.NotStarted {
		t.move(x, lifecycle.Running)
	} else {
		t.record(x, audit.ActivityAttemptStarted).Attempt = x.Attempt
	}
	return nil
}

// Outcome is how a step or a sub-process ended.
type Outcome struct {
	// Values are by the names of the process's variables.
	Values  data.Values       `json:"values,omitempty"`
	Failure *activity.Failure `json:"failure,omitempty"`
	// Backoff is the wait before a failure is retried.
	Backoff time.Duration `json:"backoff,omitempty"`
	By      By            `json:"by,omitzero"`
}

// Fail reports that a step went wrong.
type Fail struct {
	ID uuid.UUID
	// Attempt is zero to fail the step whichever attempt is under way.
	Attempt int
	Failure activity.Failure
}

func (c Fail) apply(t *Tree) error {
	x, err := t.reported(c.ID, c.Attempt)
	if err != nil {
		return err
	}
	if !x.atStep() {
		return fault.CannotComplete.Errorf("%s waits for a choice", x)
	}
	t.closeIncident(x)
	if x.State != lifecycle.Suspended {
		t.run(x)
	}
	x.Failures++
	failure := activity.Failure{
		Message:   clip(c.Failure.Message, 16<<10),
		Exception: clip(c.Failure.Exception, 256),
		Permanent: c.Failure.Permanent || x.Retry.Exhausted(x.Failures),
	}
	e := t.record(x, audit.ActivityAttemptFailed)
	e.Attempt, e.Exception, e.Message = x.Attempt, failure.Exception, failure.Message
	t.receive(x, Outcome{Failure: &failure, Backoff: x.Retry.Backoff(x.Failures)})
	return nil
}

// clip makes any text fit to store: a failure is always recorded.
func clip(text string, size int) string {
	if len(text) > size {
		text = text[:size] + "…"
	}
	return data.CleanText(text)
}

// reported finds the activity whose step a report is about.
func (t *Tree) reported(id uuid.UUID, attempt int) (*Execution, error) {
	ifClosed := fault.CannotComplete
	if attempt != 0 {
		ifClosed = fault.StaleAttempt
	}
	x, err := t.target(id, ifClosed)
	switch {
	case err != nil:
		return nil, err
	case attempt != 0 && !x.Attempting(attempt):
		return nil, fault.StaleAttempt.Errorf("attempt %d at %s is over", attempt, x)
	case x.Held != nil:
		return nil, fault.CannotComplete.Errorf("%s has its outcome, which is applied on resume", x)
	case !x.atStep() && !x.choosing():
		return nil, fault.CannotComplete.Errorf("%s waits for neither a person nor an application", x)
	case x.State == lifecycle.Suspended && (!x.atStep() || x.step().Application == ""):
		return nil, fault.CannotComplete.Errorf("%s is suspended; a person completes it after it is resumed", x)
	}
	return x, nil
}

// Attempting reports whether that attempt is still under way.
func (x *Execution) Attempting(attempt int) bool { return x.Attempt == attempt && x.Node != "" }

// receive ends the wait of x. A suspended activity keeps the outcome for later.
func (t *Tree) receive(x *Execution, outcome Outcome) {
	t.touch(x)
	x.Node = ""
	if x.State == lifecycle.Suspended {
		held := outcome
		held.By = t.env.By
		x.Held = &held
		return
	}
	t.conclude(x, outcome)
}

func (t *Tree) conclude(x *Execution, outcome Outcome) {
	t.touch(x)
	t.run(x)
	switch failure := outcome.Failure; {
	case failure == nil:
		if err := checkContext(x.definition, x.process.context, x.process.size, outcome.Values); err != nil {
			t.incident(x, "the result does not fit: "+err.Error())
			return
		}
		t.merge(x.process, outcome.Values)
		if x.Step+1 < len(x.activity.Steps) {
			x.Step, x.Phase = x.Step+1, Starting
			t.schedule(x)
			return
		}
		t.route(x)
	case failure.Exception != "":
		t.raise(x, failure.Exception, failure.Message)
	case failure.Permanent:
		t.incident(x, fmt.Sprintf("failed on attempt %d: %s", x.Failures, failure.Message))
	default:
		x.Due = t.env.Now.Add(outcome.Backoff).UnixMicro()
	}
}
