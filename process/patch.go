package process

import (
	"encoding/json"
	"maps"
	"reflect"
	"strconv"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/lifecycle"
)

// patch is the stored form of a change: the executions that differ. A tree is
// the sum of its patches, and its data the sum of its events. A snapshot is a
// patch that has every execution, and the data too.
//
// A patch and each of its executions is a JSON array, in the order of their
// UnmarshalJSON. Every step writes one, so it is terse and written by hand.
type patch struct {
	next     uint32
	removed  []uint32
	set      []stored
	contexts map[uint32]data.Values
}

func (p *patch) UnmarshalJSON(encoded []byte) error {
	return json.Unmarshal(encoded, &[]any{&p.next, &p.removed, &p.set, &p.contexts})
}

func (p *patch) note(x *Execution) {
	switch {
	case x.open:
		p.set = append(p.set, stored{Execution: x})
	case x.stored:
		p.removed = append(p.removed, x.Number)
	}
}

func (p *patch) appendTo(out []byte) (_ []byte, err error) {
	out = append(strconv.AppendUint(append(out, '['), uint64(p.next), 10), ",["...)
	for _, number := range p.removed {
		out = append(strconv.AppendUint(out, uint64(number), 10), ',')
	}
	out = append(closeList(out), ",["...)
	for _, s := range p.set {
		if out, err = s.appendTo(out); err != nil {
			return nil, err
		}
		out = append(out, ',')
	}
	if out = closeList(out); len(p.contexts) > 0 {
		out, err = appendField(out, p.contexts)
	}
	return append(out, ']'), err
}

func closeList(out []byte) []byte {
	if last := len(out) - 1; out[last] == ',' {
		out = out[:last]
	}
	return append(out, ']')
}

func appendField[T any](out []byte, field T) ([]byte, error) {
	encoded, err := json.Marshal(field)
	return append(append(out, ','), encoded...), err
}

type stored struct {
	*Execution

	// same maps a large input to the variable that had the same value when this
	// was written, so that the value is not written again.
	same map[string]string
}

func (s *stored) UnmarshalJSON(encoded []byte) error {
	x, state := new(Execution), 0
	err := json.Unmarshal(encoded, &[]any{&x.Number, &x.Parent, &x.Role, &state, &x.Phase, &x.Step, &x.Attempt, &x.Activity, &x.Node, &x.rare, &s.same})
	s.Execution, x.State = x, lifecycle.Numbered(state)
	return err
}

func (s stored) appendTo(out []byte) (_ []byte, err error) {
	out = append(out, '[')
	for _, n := range [...]int64{int64(s.Number), int64(s.Parent), int64(s.Role), int64(s.State.Number()), int64(s.Phase), int64(s.Step), int64(s.Attempt)} {
		out = append(strconv.AppendInt(out, n, 10), ',')
	}
	out = data.AppendString(append(data.AppendString(out, s.Activity), ','), s.Node)
	if reflect.ValueOf(&s.rare).Elem().IsZero() {
		return append(out, ']'), nil
	}
	lean, same := s.lean()
	if out, err = appendField(out, lean); err == nil && same != nil {
		out, err = appendField(out, same)
	}
	return append(out, ']'), err
}

// lean leaves out the large inputs that a variable has too, and names those variables.
func (x *Execution) lean() (lean *rare, same map[string]string) {
	lean = &x.rare
	for name, input := range x.Inputs {
		if len(input.String()) <= SmallValue {
			continue
		}
		for variable, v := range x.process.context {
			if v != input {
				continue
			}
			if same == nil {
				lean, same = new(x.rare), map[string]string{}
				lean.Inputs = maps.Clone(x.Inputs)
			}
			same[name] = variable
			delete(lean.Inputs, name)
		}
	}
	return lean, same
}

// AppendPatch encodes the change for [Restorer.Patch].
func (c *Change) AppendPatch(out []byte) ([]byte, error) { return c.patch.appendTo(out) }

// Snapshot encodes a flushed tree as one patch that replaces all before it.
func (t *Tree) Snapshot() ([]byte, error) {
	whole := patch{next: t.next, contexts: map[uint32]data.Values{}}
	for _, x := range t.open.Values() {
		whole.note(x)
		if x.IsProcess() && len(x.context) > 0 {
			whole.contexts[x.Number] = x.context
		}
	}
	return whole.appendTo(nil)
}
