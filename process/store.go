package process

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/ids"
)

// ErrDamaged says that what was stored is not what the kernel wrote.
var ErrDamaged = errors.New("the stored state is damaged")

// patch is the stored form of a change: the executions that differ. A tree is
// the sum of its patches, and its data the sum of its events. A snapshot is a
// patch that has every execution, and the data too.
type patch struct {
	Next     uint32                 `json:"n"`
	Set      []stored               `json:"set,omitempty"`
	Removed  []uint32               `json:"x,omitempty"`
	Contexts map[uint32]data.Values `json:"contexts,omitempty"`
}

type stored struct {
	*Execution

	// Same maps a large input to the variable that had the same value when this
	// was written, so that the value is not written again.
	Same map[string]string `json:"same,omitempty"`
}

func (p *patch) note(x *Execution) {
	switch {
	case x.tree.holds(x):
		p.Set = append(p.Set, store(x))
	case x.stored:
		p.Removed = append(p.Removed, x.Number)
	}
}

func store(x *Execution) stored {
	s := stored{Execution: x}
	for name, input := range x.Inputs {
		if len(input.String()) <= SmallValue {
			continue
		}
		for variable, v := range x.process.context {
			if v != input {
				continue
			}
			if s.Same == nil {
				lean := *x
				lean.Inputs = maps.Clone(x.Inputs)
				s = stored{Execution: &lean, Same: map[string]string{}}
			}
			s.Same[name] = variable
			delete(s.Inputs, name)
		}
	}
	return s
}

// Patch encodes the change for [Restorer.Patch].
func (c *Change) Patch() ([]byte, error) { return json.Marshal(&c.patch) }

// Snapshot encodes a flushed tree as one patch that replaces all before it.
func (t *Tree) Snapshot() ([]byte, error) {
	whole := patch{Next: t.next, Contexts: map[uint32]data.Values{}}
	for _, x := range inOrder(t.open) {
		whole.note(x)
		if x.IsProcess() && len(x.context) > 0 {
			whole.Contexts[x.Number] = x.context
		}
	}
	return json.Marshal(&whole)
}

// Restorer rebuilds an open tree. Give it each commit in order: first the
// events, then the patch.
type Restorer struct {
	next     uint32
	open     map[uint32]*Execution
	contexts map[uint32]data.Values
}

// NewRestorer returns a Restorer that has seen nothing.
func NewRestorer() *Restorer {
	return &Restorer{open: map[uint32]*Execution{}, contexts: map[uint32]data.Values{}}
}

// Events takes the data out of a process's events.
func (r *Restorer) Events(process uuid.UUID, events []audit.Event) {
	number := ids.Number(process)
	for i := range events {
		if events[i].Type == audit.ProcessContextChanged {
			for name, v := range events[i].NewData {
				r.contexts[number] = with(r.contexts[number], name, v)
			}
		}
	}
}

// Patch applies a patch or a snapshot.
func (r *Restorer) Patch(encoded []byte) error {
	var p patch
	if err := json.Unmarshal(encoded, &p); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	r.next = p.Next
	maps.Copy(r.contexts, p.Contexts)
	for _, s := range p.Set {
		if s.Execution == nil {
			return fmt.Errorf("%w: an execution is null", ErrDamaged)
		}
		r.open[s.Number] = s.Execution
	}
	for _, s := range p.Set {
		for name, variable := range s.Same {
			s.Inputs = with(s.Inputs, name, r.contextOf(s.Execution)[variable])
		}
	}
	for _, number := range p.Removed {
		delete(r.open, number)
		delete(r.contexts, number)
	}
	return nil
}

func (r *Restorer) contextOf(x *Execution) data.Values {
	for x != nil && !x.IsProcess() && x.Parent < x.Number {
		x = r.open[x.Parent]
	}
	if x == nil {
		return nil
	}
	return r.contexts[x.Number]
}

// Tree returns the tree as of the last patch.
func (r *Restorer) Tree(id uuid.UUID, library Library) (*Tree, error) {
	t := New(id)
	t.next = r.next
	// A parent has a lower number than its children, so it is linked first.
	for _, x := range inOrder(r.open) {
		parent := t.open[x.Parent]
		if (parent == nil) != (x.Number == 0) {
			return nil, fmt.Errorf("%w: in process %s, %d has no parent", ErrDamaged, id, x.Number)
		}
		if x.IsProcess() {
			var err error
			if x.definition, err = library.BySerial(x.Serial); err != nil {
				return nil, err
			}
		} else if parent == nil || x.Activity != "" && parent.definition.Activity(x.Activity) == nil {
			return nil, fmt.Errorf("%w: process %s has no activity %q", ErrDamaged, id, x.Activity)
		}
		t.link(x, parent)
		if x.IsProcess() {
			x.context = r.contexts[x.Number]
			for name, v := range x.context {
				x.size += sizeOf(name, v)
			}
		}
		t.touch(x)
	}
	if t.root == nil {
		return nil, fmt.Errorf("%w: process %s has no root", ErrDamaged, id)
	}
	t.Flush()
	return t, nil
}
