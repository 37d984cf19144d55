// Package lifecycle owns the six states that processes and activities share,
// and turns a looplab/fsm declaration into a table of the moves between them.
package lifecycle

import (
	"slices"
	"strings"

	"github.com/wfmc-go/engine/internal/fault"
)

// State is the state of a process or an activity, in the OMG spelling.
type State string

// The six states.
const (
	NotStarted State = "open.not_running.not_started"
	Running    State = "open.running"
	Suspended  State = "open.not_running.suspended"
	Completed  State = "closed.completed"
	Terminated State = "closed.terminated"
	Aborted    State = "closed.aborted"
)

// States lists the states. Their numbers are stored, so the order is fixed.
var States = [...]State{NotStarted, Running, Suspended, Completed, Terminated, Aborted}

// Number is the place of s in [States], counted from one, or zero.
func (s State) Number() int { return slices.Index(States[:], s) + 1 }

// Numbered is the inverse of [State.Number].
func Numbered(n int) State {
	if n < 1 || n > len(States) {
		return ""
	}
	return States[n-1]
}

// Closed reports whether s is final.
func (s State) Closed() bool { return strings.HasPrefix(string(s), "closed.") }

// Short returns the last part of the name, such as "running".
func (s State) Short() string { return string(s[strings.LastIndexByte(string(s), '.')+1:]) }

// Match returns the states that a name stands for: a full name, a prefix of
// whole parts such as "open", or a last part such as "aborted".
func Match(name string) ([]State, error) {
	var found []State
	lower := strings.ToLower(name)
	for _, s := range States {
		if strings.HasPrefix(string(s)+".", lower+".") || s.Short() == lower {
			found = append(found, s)
		}
	}
	if found == nil {
		return nil, fault.InvalidState.Errorf("%q is none of open, closed, %q", name, States)
	}
	return found, nil
}
