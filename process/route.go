package process

import (
	"fmt"
	"strings"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/lifecycle"
)

// advance takes x as far as it goes without a wait. It may be called at any
// time: for an execution that has nothing to do, it does nothing.
func (t *Tree) advance(x *Execution) {
	switch {
	case !t.holds(x) || x.State == lifecycle.Suspended || x.Incident != "":
	case x.IsProcess():
		t.settle(x)
	case x.Held != nil:
		outcome := *x.Held
		x.Held = nil
		t.as(outcome.By, func() { t.conclude(x, outcome) })
	case x.Phase == Starting:
		t.begin(x)
	case x.Phase == Routing:
		t.route(x)
	}
}

// activate makes an instance of an activity in a scope.
func (t *Tree) activate(scope *Execution, a *definition.Activity) *Execution {
	x := t.add(&Execution{Activity: a.ID}, scope)
	t.move(x, lifecycle.NotStarted)
	return x
}

func (t *Tree) begin(x *Execution) {
	if x.Step < len(x.activity.Steps) {
		t.offer(x)
		return
	}
	if t.steps++; t.steps > MaxSteps {
		t.incident(x, fmt.Sprintf("the limit of %d automatic steps without a wait was reached; look for a cycle that has no exit", MaxSteps))
		return
	}
	if x.activity.SubFlow != nil {
		t.call(x)
		return
	}
	t.route(x)
}

// route completes x and passes its token on.
func (t *Tree) route(x *Execution) {
	t.touch(x)
	x.Phase = Routing
	if x.choosing() {
		return
	}
	t.run(x)
	taken, err := x.split()
	if err != nil {
		t.incident(x, err.Error())
		return
	}
	t.leave(x, t.move(x, lifecycle.Completed), taken)
}

// choosing reports whether x waits for a person to pick its way out.
func (x *Execution) choosing() bool {
	return x.Phase == Routing && x.activity.Split == definition.SplitChoice && x.Choice == ""
}

// Choices returns the transitions among which a person picks, if x has such.
func (x *Execution) Choices() []*definition.Transition {
	if x.IsProcess() || x.activity.Split != definition.SplitChoice {
		return nil
	}
	return exits(x.activity)
}

// exits returns the transitions that may follow a normal end.
func exits(a *definition.Activity) []*definition.Transition {
	var found []*definition.Transition
	for _, tr := range a.Outgoing {
		if tr.Kind == definition.Normal || tr.Kind == definition.Otherwise {
			found = append(found, tr)
		}
	}
	return found
}

// exit finds a transition by its id, else its name, else the id of its target.
func (x *Execution) exit(choice string) (*definition.Transition, error) {
	var named, leading []*definition.Transition
	var offered []string
	for _, tr := range exits(x.activity) {
		switch {
		case tr.ID == choice:
			return tr, nil
		case choice != "" && strings.EqualFold(strings.TrimSpace(tr.Name), strings.TrimSpace(choice)):
			named = append(named, tr)
		case tr.To == choice:
			leading = append(leading, tr)
		}
		offered = append(offered, strings.TrimSpace(fmt.Sprintf("%s (%s)", tr.Name, tr.ID)))
	}
	if len(named) == 0 {
		named = leading
	}
	if len(named) != 1 {
		return nil, fault.InvalidData.Errorf("%s needs a choice of one of: %s", x, strings.Join(offered, ", "))
	}
	return named[0], nil
}

// split returns the transitions that x takes after a normal end.
func (x *Execution) split() ([]*definition.Transition, error) {
	a := x.activity
	var taken, otherwise []*definition.Transition
	candidates := 0
	for _, tr := range a.Outgoing {
		switch {
		case x.Choice != "":
			if tr.ID == x.Choice {
				return []*definition.Transition{tr}, nil
			}
		case tr.Kind == definition.Otherwise:
			otherwise = []*definition.Transition{tr}
		case tr.Kind == definition.Normal && (taken == nil || a.Split == definition.SplitAll):
			candidates++
			holds, err := x.test(tr)
			if err != nil {
				return nil, err
			}
			if holds {
				taken = append(taken, tr)
			}
		}
	}
	if taken == nil {
		taken = otherwise
	}
	if taken == nil && a.Gateway && candidates > 0 {
		return nil, fmt.Errorf("no condition is true at gateway %q, and it has no OTHERWISE transition", a.ID)
	}
	return taken, nil
}

func (x *Execution) test(tr *definition.Transition) (bool, error) {
	if tr.Condition == nil {
		return true, nil
	}
	holds, err := tr.Condition.Test(x)
	if err != nil {
		return false, fmt.Errorf("condition `%s` of transition %q (line %d): %w", tr.Condition, tr.ID, tr.Line, err)
	}
	return holds, nil
}

// leave sends tokens from an activity that has just closed with the given event.
func (t *Tree) leave(x *Execution, closing *audit.Event, taken []*definition.Transition) {
	if len(x.activity.Outgoing) > 1 {
		for _, tr := range taken {
			closing.Transitions = append(closing.Transitions, tr.ID)
		}
	}
	t.byEngine(func() {
		if len(taken) == 0 && len(exits(x.activity)) > 0 {
			t.record(x, audit.BranchEnded)
		}
		for _, tr := range taken {
			t.arrive(x.parent, tr)
		}
	})
	t.schedule(x.parent)
}
