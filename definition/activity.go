package definition

import (
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/expression"
)

// Activity is a node of the graph. A token passes its Join, then its body
// runs, then its Split decides where tokens go. The body is Steps or SubFlow;
// an activity with neither is a route.
type Activity struct {
	// ID is unique in the process.
	ID          string `json:"id"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Line        int    `json:"line,omitempty"`

	Join  Join  `json:"join,omitempty"`
	Split Split `json:"split,omitempty"`

	// Gateway makes it an incident when no outgoing transition can be taken.
	// Otherwise the branch ends there.
	Gateway bool `json:"gateway,omitempty"`

	// Steps are done in order, and each one's outcome is stored by itself.
	Steps   []Step   `json:"steps,omitempty"`
	SubFlow *SubFlow `json:"sub_flow,omitempty"`

	// Incoming and Outgoing are set by Link, in the order of Flow.Transitions.
	Incoming []*Transition `json:"-"`
	Outgoing []*Transition `json:"-"`
}

// Join says which tokens start an activity.
type Join string

// The kinds of join.
const (
	// JoinEach starts one instance for every token that arrives (XOR).
	JoinEach Join = ""
	// JoinAll takes one token from each incoming transition (AND).
	JoinAll Join = "all"
)

// Split says which of an activity's open transitions get a token.
type Split string

// The kinds of split.
const (
	// SplitAll takes every transition whose condition holds (AND and OR).
	SplitAll Split = ""
	// SplitFirst takes the first transition whose condition holds (XOR).
	SplitFirst Split = "first"
	// SplitChoice waits for a person to pick one transition by name or id.
	SplitChoice Split = "choice"
)

// Step is one piece of work, done by an application or by a person.
type Step struct {
	// Application is a name that the operator binds. It is empty for a person.
	Application string `json:"application,omitempty"`

	// Parameters is the step's signature. A step without one is given all the
	// process's data. Either kind may set any of the process's variables.
	Parameters []Parameter `json:"parameters,omitempty"`
}

// SubFlow calls another process and waits for it to close.
type SubFlow struct {
	Process string `json:"process"`

	// Package is empty when the file does not say where the process is.
	Package string `json:"package,omitempty"`

	// Parameters pair with the callee's formal parameters when it starts, by
	// Name where they have one and else by position. The callee gives the mode
	// and type, so that it may be deployed later than its caller.
	Parameters []Parameter `json:"parameters,omitempty"`
}

// Parameter pairs a formal parameter with its actual one.
type Parameter struct {
	Name string    `json:"name,omitempty"`
	Mode Mode      `json:"mode,omitempty"`
	Type data.Type `json:"type,omitzero"`

	// Actual gives the value that is passed in. For a value to come back, it
	// must be a plain variable.
	Actual *expression.Expression `json:"actual"`
}

// Transition is an edge of the graph. A split tries its transitions in the
// order of Flow.Transitions.
type Transition struct {
	// ID is unique in the process.
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	Line int    `json:"line,omitempty"`
	From string `json:"from"`
	To   string `json:"to"`

	Kind TransitionKind `json:"kind,omitempty"`

	// Condition guards a Normal transition. Nil is true.
	Condition *expression.Expression `json:"condition,omitempty"`

	// Exception is the name that an OnException transition catches. An empty
	// name catches any.
	Exception string `json:"exception,omitempty"`

	// Source and Target are set by Link.
	Source *Activity `json:"-"`
	Target *Activity `json:"-"`
}

// TransitionKind says when a transition is a candidate.
type TransitionKind string

// The kinds of transition.
const (
	// Normal transitions are tried when the activity completes.
	Normal TransitionKind = ""
	// Otherwise is taken when no Normal transition is.
	Otherwise TransitionKind = "otherwise"
	// OnException is tried when the activity raises; the first match is taken.
	OnException TransitionKind = "exception"
	// DefaultException is taken when no OnException transition matches.
	DefaultException TransitionKind = "default_exception"
)
