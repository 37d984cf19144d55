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
	undo := &Execution{Role: Undo, Activity: x.Activity, rare: rare{Locals: saved}}
	for _, block := range x.blocks() {
		undo.Within, undo.Instances = append(undo.Within, block.Activity), append(undo.Instances, block.Number)
	}
	t.add(undo, x.process)
}

// compensate runs the handler of the latest activity that x is to undo, once the
// handler before it has closed.
func (t *Tree) compensate(x *Execution) {
	if x.scope != nil && x.live > 0 {
		return
	}
	targets, around := x.step().Targets, x.blocks()
	if len(targets) == 0 && len(around) > 0 {
		targets = []string{around[0].Activity}
	}
	targeted := func(id string) bool { return slices.Contains(targets, id) }
	for _, undo := range slices.Backward(x.process.undos) {
		// Each instance of a block undoes only its own work.
		if slices.ContainsFunc(around, func(block *Execution) bool {
			return slices.Contains(undo.Within, block.Activity) && !slices.Contains(undo.Instances, block.Number)
		}) {
			continue
		}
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
