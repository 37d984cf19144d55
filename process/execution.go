package process

import (
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"
	"github.com/looplab/fsm"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/lifecycle"
)

// Lifecycle is the state model of a WfProcess.
var Lifecycle = lifecycle.Declare(fsm.Events{
	lifecycle.Move("start", lifecycle.Running, lifecycle.NotStarted),
	lifecycle.Move("suspend", lifecycle.Suspended, lifecycle.Running),
	lifecycle.Move("resume", lifecycle.Running, lifecycle.Suspended),
	lifecycle.Move("complete", lifecycle.Completed, lifecycle.Running),
	lifecycle.Move("terminate", lifecycle.Terminated, lifecycle.NotStarted, lifecycle.Running, lifecycle.Suspended),
	lifecycle.Move("abort", lifecycle.Aborted, lifecycle.NotStarted, lifecycle.Running, lifecycle.Suspended),
})

// Execution is the standard's WfExecutionObject: a process or an activity. A
// token that waits at a join is kept as a hidden one, so that one mechanism
// stores and cancels all three.
//
// The exported fields are the stored form. Only the kernel changes them.
type Execution struct {
	Number uint32 `json:"i,omitempty"`
	// Parent is an activity's scope, or the activity that requested a process.
	Parent uint32          `json:"in,omitempty"`
	State  lifecycle.State `json:"s,omitempty"`

	// Serial and Requester are a process's. Only a root has a named requester.
	Serial    int64  `json:"def,omitempty"`
	Requester string `json:"for,omitempty"`

	// Activity is the id in the definition. It is empty for a process.
	Activity string `json:"a,omitempty"`
	Phase    Phase  `json:"p,omitempty"`
	// Via is the transition on which a Parked token came.
	Via string `json:"via,omitempty"`

	// Step indexes the activity's steps, and Inputs were taken when it began.
	Step   int         `json:"step,omitempty"`
	Inputs data.Values `json:"inputs,omitempty"`

	// Attempt numbers the latest claim. Failures counts those of this step.
	Attempt  int `json:"try,omitempty"`
	Failures int `json:"failures,omitempty"`
	// Retry came with the claim, so that it holds whichever node finds the attempt lost.
	Retry activity.RetryPolicy `json:"retry,omitzero"`

	// Node is the engine node that runs the attempt, under its own lease.
	Node string `json:"node,omitempty"`

	// Due is when work may next be claimed, in Unix microseconds.
	Due int64 `json:"due,omitempty"`

	// Choice is the id of the transition that a person picked.
	Choice string `json:"choice,omitempty"`

	// Incident says what went wrong. Retrying runs the Phase again.
	Incident string `json:"incident,omitempty"`

	Suspension *Suspension `json:"suspension,omitempty"`

	// Held is an outcome that came while suspended.
	Held *Outcome `json:"held,omitempty"`

	tree       *Tree
	parent     *Execution
	process    *Execution
	children   map[uint32]*Execution
	definition *definition.Process
	activity   *definition.Activity
	parked     parking

	// Of a process only.
	context data.Values
	size    int
	depth   int
	running int
	events  []audit.Event

	// What the store has of this execution.
	touched bool
	stored  bool
	wait    Wait
	node    string
}

// Phase is how far an activity has come.
type Phase int

// The phases. Their numbers are stored.
const (
	Starting Phase = iota // the body, or its next step, is to begin
	Working               // a step or a sub-process is under way
	Routing               // the body is done; the split is to be decided
	Parked                // a token that waits at a join
	Stuck                 // a join that can never fire
)

// Suspension records what a resume must undo.
type Suspension struct {
	// Cause is the number of the execution that the command was given to.
	Cause uint32          `json:"cause,omitempty"`
	From  lifecycle.State `json:"from"`
}

// ID returns the id by which commands and events name x.
func (x *Execution) ID() uuid.UUID { return ids.Member(x.tree.id, x.Number) }

// IsProcess tells a process from an activity.
func (x *Execution) IsProcess() bool { return x.Activity == "" }

// Process returns the process that x is, or is an activity of.
func (x *Execution) Process() *Execution { return x.process }

// Caller returns the process whose activity requested x, or nil for a root.
func (x *Execution) Caller() *Execution {
	if x.process.parent == nil {
		return nil
	}
	return x.process.parent.process
}

// Definition returns the definition of x's process.
func (x *Execution) Definition() *definition.Process { return x.definition }

// Spec returns the activity in the definition, or nil for a process.
func (x *Execution) Spec() *definition.Activity { return x.activity }

// Subtree returns x and all that is open beneath it, oldest first.
func (x *Execution) Subtree() []*Execution {
	all := []*Execution{x}
	for i := 0; i < len(all); i++ {
		all = slices.AppendSeq(all, maps.Values(all[i].children))
	}
	slices.SortFunc(all, byNumber)
	return slices.DeleteFunc(all, (*Execution).hidden)
}

// Busy reports whether an engine node is running a step of x's process.
func (x *Execution) Busy() bool { return x.process.running > 0 }

func (x *Execution) machine() *lifecycle.Machine {
	if x.IsProcess() {
		return Lifecycle
	}
	return activity.Lifecycle
}

func (x *Execution) hidden() bool { return x.Phase == Parked }

func (x *Execution) String() string {
	if x.IsProcess() {
		return "process " + x.ID().String()
	}
	return fmt.Sprintf("activity %q (%s)", x.Activity, x.ID())
}

// add numbers x and places it under parent.
func (t *Tree) add(x, parent *Execution) *Execution {
	x.Number = t.next
	t.next++
	if parent != nil {
		x.Parent = parent.Number
	}
	t.link(x, parent)
	t.touch(x)
	return x
}

// link derives all of x that is not stored.
func (t *Tree) link(x, parent *Execution) {
	x.tree, x.parent, x.process = t, parent, x
	t.open[x.Number] = x
	if parent == nil {
		t.root = x
		return
	}
	if parent.children == nil {
		parent.children = map[uint32]*Execution{}
	}
	parent.children[x.Number] = x
	if x.IsProcess() {
		x.depth = parent.process.depth + 1
		return
	}
	x.process, x.definition = parent.process, parent.definition
	x.activity = x.definition.Activity(x.Activity)
	if x.Phase == Parked {
		parent.parked.add(x)
	}
}

// remove takes x out of the tree.
func (t *Tree) remove(x *Execution) {
	t.touch(x)
	delete(t.open, x.Number)
	if x.parent != nil {
		delete(x.parent.children, x.Number)
	}
	if x.Phase == Parked {
		x.parent.parked.remove(x)
	}
}

func (t *Tree) holds(x *Execution) bool { return t.open[x.Number] == x }

// move changes x's state, and returns the event for the caller to add to.
func (t *Tree) move(x *Execution, to lifecycle.State) *audit.Event {
	kind := audit.ActivityStateChanged
	if x.IsProcess() {
		kind = audit.ProcessStateChanged
	}
	if x.State != "" && !x.machine().Allows(x.State, to) {
		t.broken = fmt.Errorf("%w: %s cannot go from %s to %s", ErrBug, x, x.State, to)
	}
	e := t.record(x, kind)
	e.OldState, e.NewState, x.State = x.State, to, to
	if to.Closed() {
		t.remove(x)
	}
	return e
}

// run starts x unless it has started.
func (t *Tree) run(x *Execution) {
	if x.State == lifecycle.NotStarted {
		t.move(x, lifecycle.Running)
	}
}

// record adds an event about x to its process's history. The event may be
// changed until the next one is recorded.
func (t *Tree) record(x *Execution, kind audit.Type) *audit.Event {
	return t.recordIn(x.process, x, kind)
}

func (t *Tree) recordIn(p, x *Execution, kind audit.Type) *audit.Event {
	t.touch(x)
	if len(p.events) == 0 {
		t.written = append(t.written, p)
	}
	p.events = append(p.events, audit.Event{Type: kind, Actor: t.env.By.Actor, Activity: x.Activity})
	e := &p.events[len(p.events)-1]
	e.Reason = t.env.By.Reason
	if !x.IsProcess() {
		e.ActivityID = x.ID()
	}
	return e
}

func (t *Tree) touch(x *Execution) {
	if !x.touched {
		x.touched = true
		t.touched = append(t.touched, x)
	}
}
