package process

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/ids"
)

// ErrDamaged says that what was stored is not what the kernel wrote.
var ErrDamaged = errors.New("the stored state is damaged")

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
	r.next = p.next
	maps.Copy(r.contexts, p.contexts)
	for _, s := range p.set {
		r.open[s.Number] = s.Execution
	}
	for _, s := range p.set {
		for name, variable := range s.same {
			s.Inputs = with(s.Inputs, name, r.contextOf(s.Execution)[variable])
		}
	}
	for _, number := range p.removed {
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
	for _, x := range slices.SortedFunc(maps.Values(r.open), byNumber) {
		parent := t.open.Get(x.Parent)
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
	t.Flush().Release()
	return t, nil
}

// KeysIn returns the correlation keys that the alarms of a patch listen for.
func KeysIn(encoded []byte) (keys []string, err error) {
	var p patch
	if err := json.Unmarshal(encoded, &p); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	for _, s := range p.set {
		if s.Armed != nil && s.Armed.Key != "" {
			keys = append(keys, s.Armed.Key)
		}
	}
	return keys, nil
}
