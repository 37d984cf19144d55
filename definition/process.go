// Package definition owns the process graph: what a reader makes of a file,
// and all that the kernel runs. It knows no file format and no vendor.
//
// A graph is stored as JSON at deploy, so that a running process keeps its
// meaning whatever later readers make of the same file. The JSON names are
// therefore a stored format. Call [Process.Link] after building or decoding a
// graph, and do not change it afterwards: running processes share it.
package definition

import "github.com/wfmc-go/engine/data"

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

	Flow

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

// Field is a variable of a process.
type Field struct {
	Name    string     `json:"name"`
	Type    data.Type  `json:"type,omitzero"`
	Initial data.Value `json:"initial,omitzero"`

	// Mode is empty unless the field is a formal parameter.
	Mode Mode `json:"mode,omitempty"`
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

// Activity returns the activity with that id, or nil.
func (p *Process) Activity(id string) *Activity { return p.activities[id] }

// Formals returns the formal parameters in order.
func (p *Process) Formals() []Field {
	n := 0
	for n < len(p.Fields) && p.Fields[n].Mode != "" {
		n++
	}
	return p.Fields[:n]
}

// Link resolves the graph's names to pointers. It passes over a name that
// resolves to nothing; checking reports those.
func (p *Process) Link() {
	p.fields = make(map[string]*Field, len(p.Fields))
	for i := range p.Fields {
		p.fields[p.Fields[i].Name] = &p.Fields[i]
	}
	p.activities = make(map[string]*Activity, len(p.Activities))
	for _, a := range p.Activities {
		a.Incoming, a.Outgoing = nil, nil
		p.activities[a.ID] = a
	}
	for _, t := range p.Transitions {
		t.Source, t.Target = p.activities[t.From], p.activities[t.To]
		if t.Source != nil && t.Target != nil {
			t.Source.Outgoing = append(t.Source.Outgoing, t)
			t.Target.Incoming = append(t.Target.Incoming, t)
		}
	}
}
