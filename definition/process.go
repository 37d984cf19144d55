// Package definition owns the process graph: what a reader makes of a file,
// and all that the kernel runs. It knows no file format and no vendor.
//
// A graph is stored as JSON at deploy, so that a running process keeps its
// meaning whatever later readers make of the same file. The JSON names are
// therefore a stored format. Call [Process.Link] after building or decoding a
// graph, and do not change it afterwards: running processes share it.
package definition

import (
	"maps"
	"slices"

	"github.com/wfmc-go/engine/data"
)

// Process is one process definition. It stands alone: what it takes from its
// package, or from others, has been copied in. Only sub-flows are named.
type Process struct {
	ID          string `json:"id"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Package     string `json:"package,omitempty"`
	Line        int    `json:"line,omitempty"`

	// Private processes start only as sub-flows.
	Private bool `json:"private,omitempty"`

	// Fields lists the formal parameters in order, then the other variables,
	// including those that an expression uses and nothing declares.
	Fields []Field `json:"fields,omitempty"`

	// OpenData lets callers and results set names that Fields does not list.
	OpenData bool `json:"open_data,omitempty"`

	// ReturnsAll makes all the data the result.
	ReturnsAll bool `json:"returns_all,omitempty"`

	// FailuresRaise turns a step that has failed for good into the exception
	// "Failure", where a transition catches that.
	FailuresRaise bool `json:"failures_raise,omitempty"`

	Flow

	// Blocks holds the flows that Block steps run, by id. One may serve several.
	Blocks map[string]*Flow `json:"blocks,omitempty"`

	// Starts lists the events that start the process by themselves.
	Starts []StartEvent `json:"starts,omitempty"`

	// Alarms are armed when the process starts. Only Reports applies to them.
	Alarms []Alarm `json:"alarms,omitempty"`

	Participants []Participant `json:"participants,omitempty"`
	Lanes        []Lane        `json:"lanes,omitempty"`
	Attributes   []Attribute   `json:"attributes,omitempty"`

	// Serial and Version are given at deploy. Serial is unique in the store;
	// Version counts from 1 for each ID.
	Serial  int64 `json:"-"`
	Version int   `json:"-"`

	fields     map[string]*Field
	activities map[string]*Activity
}

// Flow is a graph of activities. No transition leaves it.
type Flow struct {
	Activities  []*Activity   `json:"activities"`
	Transitions []*Transition `json:"transitions,omitempty"`

	// Entries names the activities that each get a token when the flow starts.
	Entries []string `json:"entries"`
}

// StartEvent starts a process at one activity, in place of its Entries.
type StartEvent struct {
	Trigger
	Activity string `json:"activity"`
}

// Field is a variable of a process.
type Field struct {
	Name    string     `json:"name"`
	Type    data.Type  `json:"type,omitzero"`
	Initial data.Value `json:"initial,omitzero"`
	Line    int        `json:"line,omitempty"`

	// Mode is empty unless the field is a formal parameter.
	Mode Mode `json:"mode,omitempty"`

	// Implied says that an expression uses it and nothing declares it.
	Implied bool `json:"implied,omitempty"`
}

// Mode is the direction in which a parameter's value travels.
type Mode string

// The modes of a parameter.
const (
	In    Mode = "IN"
	Out   Mode = "OUT"
	InOut Mode = "INOUT"
)

// IsIn reports whether a value is passed to the callee.
func (m Mode) IsIn() bool { return m == In || m == InOut }

// IsOut reports whether a value comes back from the callee.
func (m Mode) IsOut() bool { return m == Out || m == InOut }

// Field returns the variable of that name, or nil.
func (p *Process) Field(name string) *Field { return p.fields[name] }

// Activity returns the activity with that id, in any of the flows, or nil.
func (p *Process) Activity(id string) *Activity { return p.activities[id] }

// Formals returns the formal parameters in order.
func (p *Process) Formals() []Field {
	n := 0
	for n < len(p.Fields) && p.Fields[n].Mode != "" {
		n++
	}
	return p.Fields[:n]
}

// Flows returns the process's own flow, then its blocks in order of id.
func (p *Process) Flows() []*Flow {
	flows := []*Flow{&p.Flow}
	for _, id := range slices.Sorted(maps.Keys(p.Blocks)) {
		flows = append(flows, p.Blocks[id])
	}
	return flows
}

// AllActivities returns the activities of all the flows.
func (p *Process) AllActivities() []*Activity {
	var all []*Activity
	for _, flow := range p.Flows() {
		all = append(all, flow.Activities...)
	}
	return all
}

// Link resolves the graph's names to pointers. It passes over a name that
// resolves to nothing, or to an activity of another flow; checking reports those.
func (p *Process) Link() {
	p.fields = make(map[string]*Field, len(p.Fields))
	for i := range p.Fields {
		p.fields[p.Fields[i].Name] = &p.Fields[i]
	}
	p.activities = make(map[string]*Activity, len(p.Activities))
	for _, flow := range p.Flows() {
		own := make(map[string]*Activity, len(flow.Activities))
		for _, a := range flow.Activities {
			a.Incoming, a.Outgoing, a.Remembered = nil, nil, false
			own[a.ID], p.activities[a.ID] = a, a
		}
		for _, t := range flow.Transitions {
			t.Source, t.Target = own[t.From], own[t.To]
			if t.Source != nil && t.Target != nil {
				t.Source.Outgoing = append(t.Source.Outgoing, t)
				t.Target.Incoming = append(t.Target.Incoming, t)
			}
		}
	}
	for _, a := range p.activities {
		for _, id := range append([]string{a.People.SameAs}, a.People.NotSameAs...) {
			if earlier := p.activities[id]; earlier != nil {
				earlier.Remembered = true
			}
		}
	}
}
