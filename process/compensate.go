package process

import (
	"slices"

	"github.com/wfmc-go/engine/data"
)

// remember keeps what it takes to undo an activity that is completing: its
// locals, and the present values of the variables that its handler is passed.
func (t *Tree) remember(x *Execution) {
	handler := x.definition.Activity(x.activity.Compensation)
	if handler == nil || x.Role == Loop {
		return
	}
	var names []string
	for around := x; around != x.process; around = around.parent {
		names = append(names, sortedNames(around.Locals)...)
	}
	var written []string
	for _, step := range handler.Steps {
		for _, p := range step.Parameters {
			if name, plain := p.Actual.Variable(); plain && p.Mode.IsOut() {
				written = append(written, name)
			} else {
				names = append(names, p.Actual.Names()...)
			}
		}
	}
	var saved data.Values
	for _, name := range names {
		// A saved variable is a local of the handler, so what it sets must not be one.
		if v, ok := x.Lookup(name); ok && !slices.Contains(written, name) {
			saved = with(saved, name, v)
		}
	}
	t.add(&Execution{Role: Undo, Activity: x.Activity, Locals: saved, Within: x.blocks()}, x.process)
}

// compensate runs the handler of the latest activity that x is to undo, once the
// handler before it has closed.
func (t *Tree) compensate(x *Execution) {
	if x.scope != nil && x.live > 0 {
		return
	}
	targets := x.step().Targets
	if around := x.blocks(); len(targets) == 0 && len(around) > 0 {
		targets = around[:1]
	}
	targeted := func(id string) bool { return slices.Contains(targets, id) }
	for _, undo := range slices.Backward(x.process.undos) {
		if len(targets) == 0 || targeted(undo.Activity) || slices.ContainsFunc(undo.Within, targeted) {
			t.remove(undo)
			handler := t.fire(x, x.definition.Activity(undo.activity.Compensation))
			for name, v := range undo.Locals {
				handler.Locals = with(handler.Locals, name, v)
			}
			return
		}
	}
	t.stepDone(x)
}
