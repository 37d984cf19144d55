package process

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
)

// SetContext merges values into an open process's data. Aimed at an activity,
// it sets the variables as that one sees them. Work that no one has taken yet gets
// the new values as its inputs.
type SetContext struct {
	ID     uuid.UUID
	Values data.Values
}

func (c SetContext) apply(t *Tree) error {
	x, err := t.target(c.ID, fault.UpdateNotAllowed)
	if err != nil {
		return err
	}
	if err := x.check(c.Values); err != nil {
		return err
	}
	untaken := slices.DeleteFunc(x.Subtree(), func(y *Execution) bool { return y.process != x.process || !y.untaken() })
	before := make([]data.Values, len(untaken))
	for i, y := range untaken {
		before[i], _ = y.evaluate(y.step().Parameters) // if that fails now, all count as changed
	}
	t.set(x, c.Values)
	for i, y := range untaken {
		t.offerAgain(y, before[i])
	}
	return nil
}

// Lookup returns a variable as x sees it.
func (x *Execution) Lookup(name string) (data.Value, bool) {
	values := x.process.context
	if owner := x.owner(name); owner != x.process {
		values = owner.Locals
	}
	v, ok := values[name]
	return v, ok
}

// owner returns the innermost execution that has a variable of that name.
func (x *Execution) owner(name string) *Execution {
	for ; x != x.process; x = x.parent {
		if _, set := x.Locals[name]; set || x.local(name) != nil {
			break
		}
	}
	return x
}

func (x *Execution) local(name string) *definition.Field {
	if x.activity == nil || x.Role != Whole && x.Role != Pass {
		return nil
	}
	for i := range x.activity.Locals {
		if x.activity.Locals[i].Name == name {
			return &x.activity.Locals[i]
		}
	}
	return nil
}

// Field returns the declaration of a variable as x sees it, or nil.
func (x *Execution) Field(name string) *definition.Field {
	if field := x.owner(name).local(name); field != nil {
		return field
	}
	return x.definition.Field(name)
}

// Context returns a copy of all the data that x can see.
func (x *Execution) Context() data.Values {
	if x == x.process {
		return maps.Clone(x.context)
	}
	values := x.parent.Context()
	for name, v := range x.Locals {
		values = with(values, name, v)
	}
	return values
}

// Result returns the values of the OUT and INOUT parameters of x's process.
func (x *Execution) Result() data.Values {
	result := data.Values{}
	if x.definition.ReturnsAll {
		maps.Copy(result, x.process.context)
	}
	for _, formal := range x.definition.Formals() {
		if v, ok := x.process.context[formal.Name]; ok && formal.Mode.IsOut() {
			result[formal.Name] = v
		}
	}
	return result
}

// check says whether x may set these values.
func (x *Execution) check(values data.Values) error {
	size := x.process.size
	for _, name := range sortedNames(values) {
		field := x.Field(name)
		old, known := x.Lookup(name)
		if field == nil && !known && !x.definition.OpenData {
			return fault.InvalidData.Errorf("process %q has no variable %q; it has: %s", x.definition.ID, name, fieldNames(x.definition))
		}
		if field != nil {
			if err := field.Type.Check(values[name]); err != nil {
				return fault.InvalidData.Errorf("variable %q: %w", name, err)
			}
		}
		if size += sizeOf(name, values[name]); x.owner(name) == x.process {
			size -= sizeOf(name, old)
		}
	}
	if size > data.MaxSize {
		return fault.LimitExceeded.Errorf("the process's data would be %d bytes; the limit is %d MiB", size, data.MaxSize>>20)
	}
	return nil
}

// set gives checked values to the variables that x sees by those names.
func (t *Tree) set(x *Execution, values data.Values) {
	var shared data.Values
	for _, name := range sortedNames(values) {
		switch owner, v := x.owner(name), values[name]; {
		case owner == x.process:
			shared = with(shared, name, v)
		case owner.Locals[name] != v:
			e := t.record(owner, audit.ActivityContextChanged)
			if old, had := owner.Locals[name]; had {
				e.OldData = data.Values{name: old}
			}
			e.NewData, owner.Locals = data.Values{name: v}, with(owner.Locals, name, v)
		}
	}
	t.merge(x.process, shared)
}

// assigned returns the values that a list of assignments gives, each of which
// sees those before it.
func (x *Execution) assigned(assignments []definition.Assignment) (data.Values, error) {
	so := overlay{under: x}
	for _, a := range assignments {
		v, err := a.Value.Eval(so)
		if err != nil {
			return nil, fmt.Errorf("assignment of `%s` to %q: %w", a.Value, a.Target, err)
		}
		so.values = with(so.values, a.Target, v)
	}
	return so.values, x.check(so.values)
}

type overlay struct {
	values data.Values
	under  *Execution
}

func (o overlay) Lookup(name string) (data.Value, bool) {
	if v, ok := o.values[name]; ok {
		return v, true
	}
	return o.under.Lookup(name)
}

// merge sets checked values. Its event is the only place where they are
// stored, so a process's data cannot disagree with its history.
func (t *Tree) merge(p *Execution, values data.Values) {
	var before, after data.Values
	for name, v := range values {
		old, had := p.context[name]
		if old == v {
			continue
		}
		if had {
			before = with(before, name, old)
		}
		after = with(after, name, v)
		p.context = with(p.context, name, v)
		p.size += sizeOf(name, v) - sizeOf(name, old)
	}
	if after != nil {
		e := t.record(p, audit.ProcessContextChanged)
		e.OldData, e.NewData = before, after
	}
}

// initialContext lays the caller's values over the definition's initial ones.
func initialContext(def *definition.Process, given data.Values) (data.Values, error) {
	values := maps.Clone(given)
	for _, field := range def.Fields {
		if _, ok := given[field.Name]; !ok && !field.Initial.IsZero() {
			values = with(values, field.Name, field.Initial)
		}
	}
	if len(values) == 0 {
		return values, nil
	}
	empty := &Execution{definition: def, processState: &processState{}}
	empty.process = empty
	return values, empty.check(values)
}

func with(values data.Values, name string, v data.Value) data.Values {
	if values == nil {
		values = data.Values{}
	}
	values[name] = v
	return values
}

func sizeOf(name string, v data.Value) int {
	if v.IsZero() {
		return 0
	}
	return len(name) + len(v.String())
}

// sortedNames makes the first of several faults the same one every time.
func sortedNames(values data.Values) []string {
	if len(values) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(values))
}

func fieldNames(def *definition.Process) string {
	const shown = 20
	var names []string
	for _, field := range def.Fields[:min(shown, len(def.Fields))] {
		names = append(names, field.Name)
	}
	switch {
	case len(def.Fields) > shown:
		names = append(names, "…")
	case names == nil:
		return "none"
	}
	return strings.Join(names, ", ")
}
