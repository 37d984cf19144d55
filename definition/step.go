package definition

import (
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/expression"
)

// Step is one thing that an activity does. Its Kind says which fields count.
type Step struct {
	Kind StepKind `json:"kind"`
	Name string   `json:"name,omitempty"`

	// Package says where a called process is. It is empty if the file does not.
	Package string `json:"package,omitempty"`

	// Parameters is the step's signature. A Person or Application step without
	// one is given all the data that it can see. A result may set any variable,
	// but see Declared.
	//
	// Those of a Call or a Spawn pair with the callee's formal parameters when it
	// starts, by Name where they have one and else by position. The callee gives
	// the mode and type, so that it may be deployed later than its caller.
	Parameters []Parameter `json:"parameters,omitempty"`

	// Declared says that Parameters are all that the application declares. Of the
	// declared variables, it may then change only those of its OUT parameters.
	Declared bool `json:"declared,omitempty"`

	// Once leaves retrying to the graph: the first failure is final.
	Once bool `json:"once,omitempty"`

	Triggers    []Trigger    `json:"triggers,omitempty"`
	Assignments []Assignment `json:"assignments,omitempty"`
	Targets     []string     `json:"targets,omitempty"`
}

// Calls returns the activity's Call and Spawn steps.
func (a *Activity) Calls() (calls []*Step) {
	for i := range a.Steps {
		if step := &a.Steps[i]; step.Kind == Call || step.Kind == Spawn {
			calls = append(calls, step)
		}
	}
	return calls
}

// StepKind says what a step does.
type StepKind string

// The kinds of step.
const (
	// Person waits for someone to complete it.
	Person StepKind = "person"
	// Application is work for whatever the operator binds to Name.
	Application StepKind = "application"
	// Call runs the process Name and waits for it to close.
	Call StepKind = "call"
	// Spawn starts the process Name as a root of its own, and goes on.
	Spawn StepKind = "spawn"
	// Block runs the flow Process.Blocks[Name] until it has no token left.
	Block StepKind = "block"
	// Await waits for the first of Triggers.
	Await StepKind = "await"
	// Send throws Triggers[0], a message or a signal, with the IN Parameters as data.
	Send StepKind = "send"
	// Assign makes Assignments in order.
	Assign StepKind = "assign"
	// Raise raises the exception Name; or with a parameter, the one that a
	// transition has Caught in it.
	Raise StepKind = "raise"
	// Withdraw terminates the other open activities of its flow, and drops their
	// tokens: those in Targets, or with no targets all of them.
	Withdraw StepKind = "withdraw"
	// Compensate undoes completed activities, latest first: those in Targets or
	// within them, or with no targets all within its own block or process.
	Compensate StepKind = "compensate"
)

// Parameter pairs a formal parameter with its actual one.
type Parameter struct {
	Name string    `json:"name,omitempty"`
	Mode Mode      `json:"mode,omitempty"`
	Type data.Type `json:"type,omitzero"`

	// Actual gives the value that is passed in. For a value to come back, it
	// must be a plain variable.
	Actual *expression.Expression `json:"actual"`
}

// Assignment sets a variable.
type Assignment struct {
	Target string                 `json:"target"`
	Value  *expression.Expression `json:"value"`
}

// Trigger is something that happens outside the flow.
type Trigger struct {
	Kind TriggerKind `json:"kind"`

	// Name is that of a message or a signal.
	Name string `json:"name,omitempty"`
	// Key correlates a message. The default is the root process's key, or its id
	// if it has none.
	Key *expression.Expression `json:"key,omitempty"`

	Timer *Timer `json:"timer,omitempty"`
}

// TriggerKind says what a trigger is.
type TriggerKind string

// The kinds of trigger. A message has one receiver and waits for it; a signal
// reaches all who wait at that moment.
const (
	OnTimer   TriggerKind = "timer"
	OnMessage TriggerKind = "message"
	OnSignal  TriggerKind = "signal"
)

// Alarm is a trigger that is armed beside an activity: a deadline, a limit or
// a boundary event.
type Alarm struct {
	Trigger
	Effect    Effect `json:"effect"`
	Exception string `json:"exception,omitempty"`
	Line      int    `json:"line,omitempty"`
}

// Effect says what an alarm does to its activity.
type Effect string

// The effects of an alarm.
const (
	// Interrupts raises Exception, which ends the activity.
	Interrupts Effect = "interrupts"
	// Branches sends an extra token along the transition that catches Exception.
	// It does so for every message or signal, and as often as a timer repeats.
	Branches Effect = "branches"
	// Reports records that the activity is overdue, and no more.
	Reports Effect = "reports"
)
