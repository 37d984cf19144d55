package definition

import "github.com/wfmc-go/engine/internal/expression"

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

	// Caught names a variable that gets the exception, as {"exception","message"}.
	Caught string `json:"caught,omitempty"`

	// Quantity is how many tokens go at once. Zero means one.
	Quantity int `json:"quantity,omitempty"`

	// Assignments are made when the transition is taken.
	Assignments []Assignment `json:"assignments,omitempty"`

	// Points are the bends in the producer's diagram.
	Points     []Point     `json:"points,omitempty"`
	Attributes []Attribute `json:"attributes,omitempty"`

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
	// OnAlarm is taken only for an alarm of its activity with the same Exception,
	// and before any other. It is the way to a boundary event.
	OnAlarm TransitionKind = "alarm"
)
