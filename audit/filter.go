package audit

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/lifecycle"
)

// Filter selects events. A field that is zero selects all.
type Filter struct {
	// Since is the first instant that counts, and Before the first that does not.
	Since, Before time.Time

	ProcessID  uuid.UUID
	Definition string
	Key        string
	// Requester selects what happened while the root process was that one's.
	Requester string

	// Activity is an id in a definition.
	Activity string
	Actor    string
	Type     Type
	// State is the new state's name, its first parts ("closed") or its last ("aborted").
	State string
}

// Matcher is a checked Filter.
type Matcher struct {
	Filter
	states []lifecycle.State
}

// Matcher checks the filter. It takes a type in any letter case.
func (f Filter) Matcher() (m Matcher, err error) {
	m.Filter = f
	if err := data.CheckText(strings.Join([]string{f.Definition, f.Key, f.Requester, f.Activity, f.Actor}, " ")); err != nil {
		return m, fault.InvalidData.Errorf("the filter: %w", err)
	}
	if f.Type != "" {
		i := slices.IndexFunc(Types, func(t Type) bool { return strings.EqualFold(string(t), string(f.Type)) })
		if i < 0 {
			return m, fault.InvalidData.Errorf("the event type %q is none of %q", f.Type, Types)
		}
		m.Type = Types[i]
	}
	if f.State != "" {
		m.states, err = lifecycle.Match(f.State)
	}
	return m, err
}

// Matches leaves the requester to the [Index], since an event does not name it.
func (m *Matcher) Matches(e *Event) bool {
	return !e.Time.Before(m.Since) && (m.Before.IsZero() || e.Time.Before(m.Before)) &&
		cmp.Or(m.ProcessID, e.ProcessID) == e.ProcessID &&
		cmp.Or(m.Definition, e.Definition) == e.Definition && cmp.Or(m.Key, e.Key) == e.Key &&
		cmp.Or(m.Activity, e.Activity) == e.Activity && cmp.Or(m.Actor, e.Actor) == e.Actor &&
		cmp.Or(m.Type, e.Type) == e.Type && (m.states == nil || slices.Contains(m.states, e.NewState))
}

// WholeProcesses reports whether the filter takes all of a process's events or none.
// A definition does not: it takes its own deploys out of the history of [System].
func (f Filter) WholeProcesses() bool {
	return f == Filter{ProcessID: f.ProcessID, Key: f.Key}
}
