package process

import (
	"fmt"
	"slices"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/lifecycle"
)

// add numbers x and places it under parent.
func (t *Tree) add(x, parent *Execution) *Execution {
	x.Number = t.next
	t.next++
	if parent != nil {
		x.Parent = parent.Number
	}
	t.link(x, parent)
	t.touch(x)
	return x
}

// link derives all of x that is not stored.
func (t *Tree) link(x, parent *Execution) {
	x.tree, x.parent, x.open = t, parent, true
	t.open.Put(x.Number, x)
	if x.IsProcess() {
		x.process, x.processState = x, &processState{}
	} else {
		x.process, x.definition = parent.process, parent.definition
		x.activity = x.definition.Activity(x.Activity)
	}
	// A restored loop or block may have nothing beneath it, as after an incident.
	if x.IsProcess() || x.Role == Loop || x.doing() == definition.Block {
		x.openScope()
	}
	if parent == nil {
		t.root = x
		return
	}
	parent.openScope()
	parent.children.Put(x.Number, x)
	switch x.Role {
	case Token:
		parent.parked.add(x)
	case Alarm:
		parent.alarms = append(parent.alarms, x)
	case List:
		parent.list = x
	case Undo:
		x.process.undos = append(x.process.undos, x)
	default:
		parent.live++
	}
	if mutex := x.mutex(); mutex != "" {
		if x.process.turns == nil {
			x.process.turns = map[string][]*Execution{}
		}
		x.process.turns[mutex] = append(x.process.turns[mutex], x)
	}
}

func (x *Execution) openScope() {
	if x.scope == nil {
		x.scope = &scope{}
	}
}

// remove takes x out of the tree.
func (t *Tree) remove(x *Execution) {
	t.touch(x)
	t.open.Delete(x.Number)
	x.open = false
	parent := x.parent
	if parent == nil {
		return
	}
	parent.children.Delete(x.Number)
	// However a token goes, a join or the scope itself may have waited for that.
	if x.inFlow() && !x.IsProcess() {
		t.schedule(parent)
	}
	switch x.Role {
	case Token:
		parent.parked.remove(x)
	case Alarm:
		parent.alarms = without(parent.alarms, x)
	case List:
		parent.list, parent.items = nil, nil
	case Undo:
		x.process.undos = without(x.process.undos, x)
	default:
		parent.live--
	}
	if mutex := x.mutex(); mutex != "" {
		queue := without(x.process.turns[mutex], x)
		if x.process.turns[mutex] = queue; len(queue) > 0 && queue[0].Phase == Entering {
			t.schedule(queue[0])
		}
	}
}

// without is quick at both ends of a list, which is where most removals are.
func without(list []*Execution, x *Execution) []*Execution {
	switch last := len(list) - 1; x {
	case list[0]:
		return list[1:]
	case list[last]:
		return list[:last]
	}
	return slices.DeleteFunc(list, func(other *Execution) bool { return other == x })
}

func (x *Execution) mutex() string {
	if x.activity == nil || x.Role > Loop || x.Phase == Stuck {
		return ""
	}
	return x.activity.Mutex
}

// holdsUp reports whether the holder of a mutex cannot close before x does: it
// is around x, or around one who waits for a mutex that is held around x.
func (x *Execution) holdsUp(mutex string, seen map[string]bool) bool {
	for around := x.parent; !around.IsProcess(); around = around.parent {
		held := around.mutex()
		if held == mutex {
			return true
		}
		if held == "" || seen[held] {
			continue
		}
		seen[held] = true
		for _, waiter := range x.process.turns[held][1:] {
			// A cycle needs only one incident.
			if waiter.Incident == "" && waiter.holdsUp(mutex, seen) {
				return true
			}
		}
	}
	return false
}

// move changes x's state, and returns the event for the caller to add to.
func (t *Tree) move(x *Execution, to lifecycle.State) *audit.Event {
	kind := audit.ActivityStateChanged
	if x.IsProcess() {
		kind = audit.ProcessStateChanged
	} else if x.Role == Loop {
		kind = audit.LoopStateChanged
	} else if x.activity.Operator {
		kind = audit.OperatorStateChanged
	}
	if x.State != "" && !x.machine().Allows(x.State, to) {
		t.broken = fmt.Errorf("%w: %s cannot go from %s to %s", ErrBug, x, x.State, to)
	}
	if to.Closed() {
		for _, hidden := range x.beneath() {
			t.remove(hidden)
		}
		t.remove(x)
	}
	e := t.record(x, kind)
	e.OldState, e.NewState, x.State = x.State, to, to
	return e
}

// run starts x unless it has started.
func (t *Tree) run(x *Execution) {
	if x.State == lifecycle.NotStarted {
		t.move(x, lifecycle.Running)
		t.wake(x)
		t.winRace(x)
	}
}

// record adds an event about x to its process's history. The event may be
// changed until the next one is recorded.
func (t *Tree) record(x *Execution, kind audit.Type) *audit.Event {
	return t.recordIn(x.process, x, kind)
}

func (t *Tree) recordIn(p, x *Execution, kind audit.Type) *audit.Event {
	t.touch(x)
	if len(p.events) == 0 {
		t.written, p.events = append(t.written, p), eventBlocks.Get().(*eventBlock)[:0]
	}
	if n := len(p.events); n == cap(p.events) {
		p.events = slices.Grow(p.events, n) // append would grow a long list by only a quarter
	}
	p.events = p.events[:len(p.events)+1]
	e := &p.events[len(p.events)-1]
	e.Type, e.Actor, e.Activity, e.Reason = kind, t.env.By.Actor, x.shown(), t.env.By.Reason
	if !x.IsProcess() {
		e.ActivityID = x.ID()
	}
	return e
}

func (t *Tree) touch(x *Execution) {
	if !x.touched {
		x.touched = true
		t.touched = append(t.touched, x)
	}
}
