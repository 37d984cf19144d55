package process

import (
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/looplab/fsm"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/internal/ordered"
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

// Execution is the standard's WfExecutionObject: a process or an activity. All
// else that a tree holds, such as a token at a join or an armed timer, is a
// hidden execution, so that one mechanism stores it all and cancels it all.
//
// The exported fields are the stored form. Only the kernel changes them.
type Execution struct {
	Number uint32
	// Parent is an activity's scope, or the activity that requested a process.
	Parent uint32
	Role   Role
	State  lifecycle.State

	// Activity is the id in the definition. It is empty for a process.
	Activity string
	Phase    Phase
	// Step indexes the activity's steps, and Attempt numbers the latest claim.
	Step, Attempt int
	// Node is the engine node that runs the attempt, under that node's own lease.
	Node string

	rare

	tree       *Tree
	parent     *Execution
	process    *Execution
	definition *definition.Process
	activity   *definition.Activity
	open       bool // the tree has it
	scheduled  bool
	*scope

	// Of a process only.
	*processState

	// What the store has of this execution.
	touched bool
	stored  bool
	wait    Wait
	node    string
}

// rare is the part of an Execution that a plain step does without.
type rare struct {
	// Serial, Depth and Performed are a process's, and Requester a root's. Depth
	// counts the callers, and Performed has who did each remembered activity.
	Serial    int64               `json:"def,omitempty"`
	Requester string              `json:"for,omitempty"`
	Depth     int                 `json:"depth,omitempty"`
	Performed map[string][]string `json:"performed,omitempty"`

	Locals data.Values `json:"locals,omitempty"`
	// Inputs were taken when the step began, and Failures counts its failed attempts.
	Inputs   data.Values `json:"inputs,omitempty"`
	Failures int         `json:"failures,omitempty"`
	// Retry came with the claim, so that it holds whichever node finds the attempt lost.
	Retry activity.RetryPolicy `json:"retry,omitzero"`

	// Worker runs the attempt in place of a Node, under a lease that first runs until Due.
	Worker string `json:"worker,omitempty"`
	// Due is when work may next be claimed or a timer fires, in Unix microseconds.
	Due int64 `json:"due,omitempty"`

	// A task is Offered to users and roles until it has an Assignee.
	Offered  []string `json:"offered,omitempty"`
	Assignee string   `json:"assignee,omitempty"`

	// DoneBy is who did the work, if an incident then kept the activity from completing.
	DoneBy string `json:"done_by,omitempty"`
	// Choice is the id of the transition that a person picked.
	Choice string `json:"choice,omitempty"`
	// Race is the number of the split whose other successors this one may withdraw.
	Race uint32 `json:"race,omitempty"`

	// Incident says what went wrong. Retrying runs the Phase again.
	Incident string `json:"incident,omitempty"`

	Suspension *Suspension `json:"suspension,omitempty"`
	// Held is an outcome that came while suspended.
	Held *Outcome `json:"held,omitempty"`

	// Via is the transition on which a Token came. It is empty for the mark that
	// a JoinSome has fired.
	Via string `json:"via,omitempty"`
	// Within names the blocks around an Undo's activity, and Instances numbers them.
	Within    []string `json:"within,omitempty"`
	Instances []uint32 `json:"instances,omitempty"`

	Passes *Passes `json:"passes,omitempty"`
	Armed  *Armed  `json:"armed,omitempty"`
}

// scope is what is derived for an execution that has others beneath it.
type scope struct {
	children ordered.Map[Execution]
	// live counts the children that are not hidden.
	live   int
	alarms []*Execution
	parked parking
	// list is a loop's List child, and items its elements once they are needed.
	list  *Execution
	items []data.Value
}

type processState struct {
	context data.Values
	size    int
	running int
	events  []audit.Event
	head    audit.Head
	undos   []*Execution
	// turns has, for each mutex, its holder and then those who wait.
	turns map[string][]*Execution
}

// Role says what an execution stands for.
type Role int

// The roles. Their numbers are stored, and those from Token on are hidden.
const (
	Whole Role = iota // a process, or an instance of an activity
	Loop              // an instance of an activity that has a loop
	Pass              // one run of that activity's steps
	Token             // a token that waits at a join
	Alarm             // an armed trigger
	List              // the list that a sequential loop goes through
	Undo              // a completed activity that can be compensated
)

// Phase is how far an activity has come.
type Phase int

// The phases. Their numbers are stored.
const (
	Entering Phase = iota // it waits for its turn, and then arms its alarms
	Starting              // its next step is to begin
	Working               // a step is under way
	Routing               // the steps are done; the split is to be decided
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
func (x *Execution) IsProcess() bool { return x.Activity == "" && x.Role == Whole }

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

// Host returns the process or activity on which an alarm is armed.
func (x *Execution) Host() *Execution { return x.parent }

// Alarms returns the triggers that are armed on x.
func (x *Execution) Alarms() []*Execution {
	if x.scope == nil {
		return nil
	}
	return slices.Clone(x.alarms)
}

// beneath returns x's children, hidden ones too, oldest first.
func (x *Execution) beneath() []*Execution {
	if x.scope == nil {
		return nil
	}
	return x.children.Values()
}

// Subtree returns x and all that is open beneath it, oldest first.
func (x *Execution) Subtree() []*Execution {
	all := []*Execution{x}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].beneath()...)
	}
	slices.SortFunc(all, byNumber)
	return slices.DeleteFunc(all, (*Execution).hidden)
}

// Head is where the caller may keep the end of a process's chain of events.
func (x *Execution) Head() *audit.Head { return &x.process.head }

// Busy reports whether an engine node is running a step of x's process.
func (x *Execution) Busy() bool { return x.process.running > 0 }

func (x *Execution) machine() *lifecycle.Machine {
	if x.IsProcess() {
		return Lifecycle
	}
	return activity.Lifecycle
}

func (x *Execution) shown() string {
	if x.activity == nil {
		return ""
	}
	return x.activity.Shown()
}

// Listed reports whether x counts among its process's activities.
func (x *Execution) Listed() bool {
	return x.activity != nil && !x.activity.Operator && (x.Role == Whole || x.Role == Pass)
}

func (x *Execution) hidden() bool { return x.Role >= Token }

func (x *Execution) String() string {
	if x.IsProcess() {
		return "process " + x.ID().String()
	}
	return fmt.Sprintf("activity %q (%s)", x.shown(), x.ID())
}
