package process

import (
	"fmt"
	"slices"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/lifecycle"
)

// advance takes x as far as it goes without a wait. It may be called at any
// time: for an execution that has nothing to do, it does nothing.
func (t *Tree) advance(x *Execution) {
	switch {
	case !x.open || x.State == lifecycle.Suspended || x.Incident != "":
	case x.Role == Alarm:
		t.ringHeld(x)
	case x.IsProcess() || x.doing() == definition.Block:
		t.settle(x)
	case x.Held != nil:
		outcome := *x.Held
		x.Held = nil
		t.as(outcome.By, func() { t.conclude(x, outcome) })
	case x.Phase == Entering:
		t.enter(x)
	case x.Phase == Routing:
		t.route(x)
	case x.Role == Loop:
		t.loop(x)
	case x.Phase == Starting:
		t.begin(x)
	case x.doing() == definition.Compensate:
		t.compensate(x)
	}
}

// activate makes an instance of an activity in a scope.
func (t *Tree) activate(scope *Execution, a *definition.Activity) *Execution {
	x := executions.Get().(*Execution)
	if x.Activity = a.ID; a.Loop != nil {
		x.Role = Loop
	}
	return t.instantiate(x, scope)
}

func (t *Tree) instantiate(x, scope *Execution) *Execution {
	t.add(x, scope)
	for _, field := range x.activity.Locals {
		if _, given := x.Locals[field.Name]; !given && x.Role != Loop && !field.Initial.IsZero() {
			x.Locals = with(x.Locals, field.Name, field.Initial)
		}
	}
	t.move(x, lifecycle.NotStarted)
	t.recordLocals(x)
	return x
}

func (t *Tree) enter(x *Execution) {
	if mutex := x.mutex(); mutex != "" && x.process.turns[mutex][0] != x {
		if x.holdsUp(mutex, map[string]bool{}) {
			t.incident(x, fmt.Sprintf("mutex %q is held by activity %q, which cannot end before this one", mutex, x.process.turns[mutex][0].Activity))
		}
		return
	}
	t.touch(x)
	alarms, err := t.alarmsOf(x)
	if err != nil {
		t.incident(x, err.Error())
		return
	}
	t.arm(x, alarms)
	x.Phase = Starting
	t.advance(x)
}

// automatic counts a step that needs no wait, and refuses it past the limit. A
// loop over a count ends by itself, so each of its passes earns a few more.
func (t *Tree) automatic() error {
	if t.steps++; t.steps > MaxSteps+10*min(t.passes, definition.MaxInstances) {
		return fmt.Errorf("the limit of %d automatic steps without a wait was reached; look for a cycle that has no exit", MaxSteps)
	}
	return nil
}

// begin starts x's next step, or routes it if it has none.
func (t *Tree) begin(x *Execution) {
	t.touch(x)
	var err error
	if len(x.activity.Steps) > 0 {
		x.Phase = Working
		err = t.do(x, x.step())
	} else if err = t.automatic(); err == nil {
		t.route(x)
	}
	if err != nil {
		x.Phase = Starting
		t.incident(x, err.Error())
	}
}

// do starts a step. After an error it has changed nothing that a retry would repeat.
func (t *Tree) do(x *Execution, step *definition.Step) error {
	switch step.Kind {
	case definition.Person, definition.Application:
		inputs, err := x.evaluate(step.Parameters)
		if err == nil {
			t.offer(x, inputs)
			t.offerTask(x)
		}
		return err
	case definition.Await:
		return t.await(x, step)
	case definition.Send:
		return t.offerSending(x, step)
	}
	if err := t.automatic(); err != nil {
		return err
	}
	t.run(x)
	switch step.Kind {
	case definition.Call, definition.Spawn:
		return t.call(x, step)
	case definition.Block:
		if len(x.blocks()) >= MaxDepth {
			return fmt.Errorf("the limit of %d blocks within each other was reached", MaxDepth)
		}
		t.enterFlow(x, x.definition.Blocks[step.Name].Entries)
	case definition.Assign:
		values, err := x.assigned(step.Assignments)
		if err != nil {
			return err
		}
		t.set(x, values)
		t.stepDone(x)
	case definition.Raise:
		return t.raiseStep(x, step)
	case definition.Withdraw:
		t.withdraw(x, step.Targets)
		t.stepDone(x)
	case definition.Compensate:
		t.compensate(x)
	default:
		return fmt.Errorf("this engine does not know steps of the kind %q", step.Kind)
	}
	return nil
}

// stepDone moves x on to its next step, or out.
func (t *Tree) stepDone(x *Execution) {
	t.touch(x)
	if x.Phase == Working && x.Step+1 < len(x.activity.Steps) {
		x.Step, x.Phase = x.Step+1, Starting
		t.schedule(x)
		return
	}
	t.route(x)
}

func (t *Tree) offerSending(x *Execution, step *definition.Step) error {
	trigger := &step.Triggers[0]
	key, err := x.keyOf(trigger)
	if err != nil {
		return err
	}
	var payload data.Values
	if payload, err = x.evaluate(step.Parameters); err != nil {
		return err
	}
	return t.offerBuiltIn(x, Sending{Kind: trigger.Kind, Name: trigger.Name, Key: key, Data: payload})
}

func (t *Tree) withdraw(x *Execution, targets []string) {
	if x.Role == Pass {
		x = x.parent
	}
	for _, other := range x.parent.beneath() {
		if other != x && other.inFlow() && (len(targets) == 0 || slices.Contains(targets, other.Activity)) {
			t.drop(other, lifecycle.Terminated)
		}
	}
}

// inFlow reports whether x is a token of its scope: an activity, or one at a join.
func (x *Execution) inFlow() bool { return x.Role <= Token }

// blocks returns the instances and passes around x in its process, innermost first.
func (x *Execution) blocks() (around []*Execution) {
	for x = x.parent; !x.IsProcess(); x = x.parent {
		if x.Role != Loop {
			around = append(around, x)
		}
	}
	return around
}
