package process

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/lifecycle"
)

// route completes x and passes its token on.
func (t *Tree) route(x *Execution) {
	t.touch(x)
	x.Phase = Routing
	if x.choosing() {
		t.offerTask(x)
		return
	}
	t.run(x)
	taken, err := x.split()
	var values data.Values
	if err == nil {
		values, err = x.carried(taken)
	}
	if err != nil {
		if actor := t.env.By.Actor; actor != audit.Engine {
			x.DoneBy = actor
		}
		t.incident(x, err.Error())
		return
	}
	t.set(x, values)
	t.remember(x)
	completed := t.move(x, lifecycle.Completed)
	completed.Actor = cmp.Or(x.DoneBy, completed.Actor)
	t.leave(x, completed, taken)
}

// carried returns what the assignments on the taken transitions give.
func (x *Execution) carried(taken []*definition.Transition) (data.Values, error) {
	var all []definition.Assignment
	for _, tr := range taken {
		all = append(all, tr.Assignments...)
	}
	if all == nil {
		return nil, nil
	}
	return x.assigned(all)
}

// routes reports whether x has a token of its own to pass on.
func (x *Execution) routes() bool {
	return x.Role == Whole || x.Role == Loop && (x.Passes == nil || !x.Passes.Sent)
}

// choosing reports whether x waits for a person to pick its way out.
func (x *Execution) choosing() bool {
	return x.Phase == Routing && x.routes() && x.activity.Split == definition.SplitChoice && x.Choice == ""
}

// Choices returns the transitions among which a person picks, if x has such.
func (x *Execution) Choices() []*definition.Transition {
	if x.IsProcess() || !x.routes() || x.activity.Split != definition.SplitChoice {
		return nil
	}
	return exits(x.activity)
}

// Exits returns the transitions by which an activity may be skipped.
func (x *Execution) Exits() []*definition.Transition {
	if x.IsProcess() || !x.routes() {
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
	if !x.routes() {
		return nil, nil
	}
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
		case tr.Kind == definition.Normal && (taken == nil || a.Split != definition.SplitFirst):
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
	if x.Role == Pass {
		t.touch(x.parent)
		x.parent.Passes.Done++
	}
	if len(taken) == 0 && x.routes() && len(exits(x.activity)) > 0 {
		t.byEngine(func() { t.record(x, audit.BranchEnded) })
	}
	t.send(x, taken)
}

// send puts tokens on transitions that leave x. All of them arrive before any
// join is tried, so that the order of the transitions decides nothing.
func (t *Tree) send(x *Execution, taken []*definition.Transition) {
	t.byEngine(func() {
		for _, tr := range taken {
			for range max(tr.Quantity, 1) {
				next := t.arrive(x.parent, tr)
				if next != nil && x.activity.Split == definition.SplitRace && tr.Kind == definition.Normal {
					next.Race = x.Number
				}
			}
		}
		for _, tr := range taken {
			t.tryJoin(x.parent, tr.Target)
		}
	})
	t.schedule(x.parent)
}

// winRace withdraws the other successors of the split that x came from.
func (t *Tree) winRace(x *Execution) {
	if x.Race == 0 {
		return
	}
	for _, rival := range x.parent.beneath() {
		if rival != x && rival.Race == x.Race {
			t.byEngine(func() { t.stop(rival, lifecycle.Terminated) })
		}
	}
	x.Race = 0
}
