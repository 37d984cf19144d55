package process

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
)

// SetContext merges values into an open process's data.
type SetContext struct {
	ID     uuid.UUID
	Values data.Values
}

func (c SetContext) apply(t *Tree) error {
	x, err := t.target(c.ID, fault.UpdateNotAllowed)
	if err != nil {
		return err
	}
	if err := checkContext(x.definition, x.process.context, x.process.size, c.Values); err != nil {
		return err
	}
	t.merge(x.process, c.Values)
	return nil
}

// Lookup returns a variable as x sees it.
func (x *Execution) Lookup(name string) (data.Value, bool) {
	v, ok := x.process.context[name]
	return v, ok
}

// Context returns a copy of the data of x's process.
func (x *Execution) Context() data.Values { return maps.Clone(x.process.context) }

// Result returns the values of the OUT and INOUT parameters of x's process.
func (x *Execution) Result() data.Values {
	result := data.Values{}
	for _, formal := range x.definition.Formals() {
		if v, ok := x.process.context[formal.Name]; ok && formal.Mode.IsOut() {
			result[formal.Name] = v
		}
	}
	return result
}

// checkContext says whether values may be merged into data of the given size.
func checkContext(def *definition.Process, context data.Values, size int, values data.Values) error {
	for _, name := range sortedNames(values) {
		field := def.Field(name)
		if field == nil && !def.OpenData {
			return fault.InvalidData.Errorf("process %q has no variable %q; it has: %s", def.ID, name, fieldNames(def))
		}
		if field != nil {
			if err := field.Type.Check(values[name]); err != nil {
				return fault.InvalidData.Errorf("variable %q: %w", name, err)
			}
		}
		size += sizeOf(name, values[name]) - sizeOf(name, context[name])
	}
	if size > data.MaxSize {
		return fault.LimitExceeded.Errorf("the process's data would be %d bytes; the limit is %d MiB", size, data.MaxSize>>20)
	}
	return nil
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
	return values, checkContext(def, nil, 0, values)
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
