package definition

import (
	"cmp"

	"github.com/wfmc-go/engine/internal/expression"
)

// Activity is a node of the graph. A token passes its Join, then its Steps run,
// then its Split decides where tokens go. With no steps it is a route.
type Activity struct {
	// ID is unique in the process, blocks included.
	ID          string `json:"id"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Line        int    `json:"line,omitempty"`

	// Alias stands for the ID in history, where several activities share one name.
	Alias string `json:"alias,omitempty"`
	// Operator marks an activity that a reader added for an operator of its
	// language. It is in history, but not among a process's activities.
	Operator bool `json:"operator,omitempty"`

	Join Join `json:"join,omitempty"`
	// Quorum is how many inputs start a JoinSome, or how many tokens a JoinEach
	// merges into one. Zero means one.
	Quorum int `json:"quorum,omitempty"`
	// Cancelling makes a JoinSome abort the branches that it did not wait for.
	Cancelling bool `json:"cancelling,omitempty"`

	Split Split `json:"split,omitempty"`
	// Gateway makes it an incident when no outgoing transition can be taken.
	// Otherwise the branch ends there.
	Gateway bool `json:"gateway,omitempty"`

	// Steps are done in order, and each one's outcome is stored by itself.
	Steps []Step `json:"steps,omitempty"`

	// Loop repeats the steps. Join, Split, Alarms and Mutex are about the whole loop.
	Loop *Loop `json:"loop,omitempty"`

	// Locals are variables of each instance or pass, seen by all within it. They
	// hide the process's variables of the same names.
	Locals []Field `json:"locals,omitempty"`

	// Alarms are armed for as long as an instance is open.
	Alarms []Alarm `json:"alarms,omitempty"`

	// Mutex names a lock of the process. Instances that share one take turns.
	Mutex string `json:"mutex,omitempty"`

	// Compensation is the id of the activity that undoes a completed instance or
	// pass. That activity has no transitions.
	Compensation string `json:"compensation,omitempty"`

	// CompensateFailed has it undo an instance that failed, too.
	CompensateFailed bool `json:"compensate_failed,omitempty"`

	People People `json:"people,omitzero"`

	// Symbol, Box and Lane say how the producer drew the activity.
	Symbol     Symbol      `json:"symbol,omitempty"`
	Box        *Box        `json:"box,omitempty"`
	Lane       string      `json:"lane,omitempty"`
	Attributes []Attribute `json:"attributes,omitempty"`

	// Link sets these. The transitions are in the order of Flow.Transitions, and
	// Remembered says that another activity asks who did this one.
	Incoming   []*Transition `json:"-"`
	Outgoing   []*Transition `json:"-"`
	Remembered bool          `json:"-"`
}

// Shown returns the id by which history and users know the activity.
func (a *Activity) Shown() string { return cmp.Or(a.Alias, a.ID) }

// Join says which tokens start an activity.
type Join string

// The kinds of join.
const (
	// JoinEach starts one instance for every token that arrives (XOR).
	JoinEach Join = ""
	// JoinAll takes one token from each incoming transition (AND).
	JoinAll Join = "all"
	// JoinPossible waits only for the inputs that a token can still reach (OR).
	JoinPossible Join = "possible"
	// JoinSome starts once Quorum inputs have a token, and absorbs the rest.
	JoinSome Join = "some"
)

// Split says which of an activity's transitions get a token.
type Split string

// The kinds of split.
const (
	// SplitAll takes every transition whose condition holds (AND and OR).
	SplitAll Split = ""
	// SplitFirst takes the first transition whose condition holds (XOR).
	SplitFirst Split = "first"
	// SplitChoice waits for a person to pick one transition by name or id.
	SplitChoice Split = "choice"
	// SplitRace is SplitAll, but the first successor to be triggered or started
	// withdraws the others. They must be JoinEach.
	SplitRace Split = "race"
)

// MaxInstances is how many passes a loop over a count or a list may have.
const MaxInstances = 100_000

// Loop runs an activity's steps several times, each as a pass of its own.
type Loop struct {
	// Over gives a count or a list, once, on entry. Without it, passes go on
	// for as long as While holds.
	Over     *expression.Expression `json:"over,omitempty"`
	Parallel bool                   `json:"parallel,omitempty"`

	// While is tested before each pass, or with TestAfter each but the first.
	While     *expression.Expression `json:"while,omitempty"`
	TestAfter bool                   `json:"test_after,omitempty"`
	// Maximum ends the loop after that many passes. Zero means none.
	Maximum int `json:"maximum,omitempty"`

	// Index and Item name locals of each pass: its number from zero, and its
	// element of the list. In While and Until, Index is the number of passes done.
	Index string `json:"index,omitempty"`
	Item  string `json:"item,omitempty"`

	// The loop's token normally goes on after the last pass. It goes earlier once
	// Quorum passes are done or Until holds after one. The other passes then run
	// on, unless Cancelling is set. With TokenEach, every pass sends a token.
	Quorum     int                    `json:"quorum,omitempty"`
	Until      *expression.Expression `json:"until,omitempty"`
	Cancelling bool                   `json:"cancelling,omitempty"`
	TokenEach  bool                   `json:"token_each,omitempty"`
}

// People says who may do an activity's Person steps, and what they may touch.
type People struct {
	// Performers give the users or roles to whom the task is offered; each is a
	// name or a list of names. With none, it is offered to anyone.
	Performers []*expression.Expression `json:"performers,omitempty"`

	// SameAs gives the task to whoever last did that activity, and NotSameAs keeps
	// it from all who did those.
	SameAs    string   `json:"same_as,omitempty"`
	NotSameAs []string `json:"not_same_as,omitempty"`

	// View and Update name the variables that the person sees and may set. If both
	// are empty, that is all of them.
	View   []string `json:"view,omitempty"`
	Update []string `json:"update,omitempty"`
}

// Participant is a user, role or system that a file declares.
type Participant struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	// Type is XPDL's: ROLE, HUMAN, SYSTEM and so on.
	Type string `json:"type,omitempty"`
}
