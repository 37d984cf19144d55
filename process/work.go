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

// SmallValue is the size in bytes up to which an input is written out again.
// History and the stored state leave a larger one to the process's data.
const SmallValue = 1024

// The applications by which a tree reaches beyond itself. The shell binds them,
// and their inputs decode into [Spawning] and [Sending].
const (
	SpawnApplication = "wfmc:spawn"
	SendApplication  = "wfmc:send"
)

// Spawning asks for a root process that its caller does not wait for.
type Spawning struct {
	Serial     int64       `json:"serial"`
	Definition string      `json:"definition"`
	Context    data.Values `json:"context,omitempty"`
	Depth      int         `json:"depth"`
}

// Sending asks for a message or a signal. An empty Key is the sender's own.
type Sending struct {
	Kind definition.TriggerKind `json:"kind"`
	Name string                 `json:"name"`
	Key  string                 `json:"key,omitempty"`
	Data data.Values            `json:"data,omitempty"`
}

// offer leaves x's step for someone to do.
func (t *Tree) offer(x *Execution, inputs data.Values) {
	old := x.Inputs
	x.Inputs, x.Failures, x.Due = inputs, 0, 0
	if shown := small(inputs); len(shown) > 0 {
		e := t.record(x, audit.ActivityContextChanged)
		e.OldData, e.NewData = small(old), shown
	}
}

// untaken reports whether x offers a step whose inputs no one has acted on.
func (x *Execution) untaken() bool {
	kind := x.doing()
	return (kind == definition.Application || kind == definition.Person) && x.Failures == 0 && x.Node+x.Worker+x.Assignee+x.Incident == ""
}

// offerAgain replaces the inputs that no longer evaluate as they did just before.
// The others stay, whatever a parallel branch has set since the step began.
func (t *Tree) offerAgain(x *Execution, before data.Values) {
	after, _ := x.evaluate(x.step().Parameters) // on an error, all stay
	inputs := maps.Clone(x.Inputs)
	for name, v := range after {
		if v != before[name] {
			inputs = with(inputs, name, v)
		}
	}
	if !maps.Equal(inputs, x.Inputs) {
		t.touch(x)
		t.offer(x, inputs)
	}
}

func (t *Tree) offerBuiltIn(x *Execution, request any) error {
	inputs, err := data.ValuesOf(request)
	if err == nil {
		t.offer(x, inputs)
	}
	return err
}

func small(values data.Values) data.Values {
	values = maps.Clone(values)
	maps.DeleteFunc(values, func(_ string, v data.Value) bool { return len(v.String()) > SmallValue })
	return values
}

func (x *Execution) step() *definition.Step { return &x.activity.Steps[x.Step] }

// doing returns the kind of step that x has under way, or "".
func (x *Execution) doing() definition.StepKind {
	if x.IsProcess() || x.Role != Whole && x.Role != Pass || x.Phase != Working || x.Held != nil {
		return ""
	}
	return x.step().Kind
}

// application returns the name of the application that x waits for, or "".
func (x *Execution) application() string {
	switch x.doing() {
	case definition.Application:
		return x.step().Name
	case definition.Spawn:
		return SpawnApplication
	case definition.Send:
		return SendApplication
	}
	return ""
}

// atStep reports whether x waits for the outcome of a person or an application.
func (x *Execution) atStep() bool { return x.doing() == definition.Person || x.application() != "" }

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
	work := activity.Work{ProcessID: x.process.ID(), ActivityID: x.ID(), Activity: x.shown(), Step: x.Step, Attempt: x.Attempt}
	work.Application = x.application()
	switch kind := x.doing(); {
	case kind == definition.Spawn || kind == definition.Send || x.atStep() && len(x.step().Parameters) > 0:
		work.Inputs = maps.Clone(x.Inputs)
	case kind == definition.Application:
		work.Inputs = x.Context()
	case x.isTask():
		work.Inputs = x.viewed()
	}
	return work
}

// Claim begins an attempt at an application's step.
type Claim struct {
	ID          uuid.UUID
	Application string
	Retry       activity.RetryPolicy

	// Node is an engine node. Without one, the actor is an external worker with a
	// Lease, whose end the shell watches.
	Node  string
	Lease time.Duration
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
	if c.Node == "" {
		x.Worker, x.Due = t.env.By.Actor, t.env.Now.Add(c.Lease).UnixMicro()
	}
	if x.State == lifecycle.NotStarted {
		t.run(x)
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
		Permanent: c.Failure.Permanent || x.step().Once || x.Retry.Exhausted(x.Failures),
	}
	e := t.record(x, audit.ActivityAttemptFailed)
	e.Attempt, e.Exception, e.Message = x.Attempt, failure.Exception, failure.Message
	t.receive(x, Outcome{Failure: &failure, Backoff: max(x.Retry.Backoff(x.Failures), min(c.Failure.RetryAfter, 24*time.Hour))})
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
	case x.State == lifecycle.Suspended && x.isTask():
		return nil, fault.CannotComplete.Errorf("%s is suspended; a person completes it after it is resumed", x)
	}
	return x, nil
}

// Attempting reports whether that attempt is still under way.
func (x *Execution) Attempting(attempt int) bool {
	return x.Attempt == attempt && x.Node+x.Worker != ""
}

// receive ends the wait of x. A suspended activity keeps the outcome for later.
func (t *Tree) receive(x *Execution, outcome Outcome) {
	t.touch(x)
	t.closeIncident(x)
	x.Node, x.Worker, x.Due = "", "", 0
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
		if err := x.check(outcome.Values); err != nil {
			t.incident(x, "the result does not fit: "+err.Error())
			return
		}
		t.set(x, outcome.Values)
		t.stepDone(x)
	case failure.Exception != "":
		t.raise(x, failure.Exception, failure.Message)
	case failure.Permanent && x.definition.FailuresRaise && t.catch(x, failureException, failure.Message):
	case failure.Permanent:
		t.incident(x, fmt.Sprintf("failed on attempt %d: %s", x.Failures, failure.Message))
	default:
		x.Due = t.env.Now.Add(outcome.Backoff).UnixMicro()
	}
}
