package definition

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/expression"
)

// maxQuantity is how many tokens a transition may send, or a join may merge.
const maxQuantity = 10_000

func (c *checker) activity(a *Activity) {
	c.routing(a)
	// A loop's locals belong to its passes, so the loop as a whole cannot see them.
	if a.Loop != nil {
		c.exits(a)
		c.loop(a)
	}
	defer c.declare(a)()
	if a.Loop == nil {
		c.exits(a)
	}
	for i := range a.Steps {
		c.step(a, &a.Steps[i])
	}
	c.people(a)
	if a.Compensation == "" {
		return
	}
	switch handler := c.process.Activity(a.Compensation); {
	case handler == nil || handler == a:
		c.errorf(a.Line, "name another activity of the process", "activity %q is undone by the unknown activity %q", a.ID, a.Compensation)
	case len(handler.Incoming)+len(handler.Outgoing) > 0:
		c.errorf(handler.Line, "remove them, or put the flow in a block", "compensation handler %q has transitions", handler.ID)
	default:
		c.visit(handler)
	}
}

// locals returns the variables that each instance or pass of a has to itself.
func (a *Activity) locals() []Field {
	fields := slices.Clone(a.Locals)
	if a.Loop != nil {
		for _, name := range []string{a.Loop.Index, a.Loop.Item} {
			if name != "" && !slices.ContainsFunc(a.Locals, func(f Field) bool { return f.Name == name }) {
				fields = append(fields, Field{Name: name})
			}
		}
	}
	return fields
}

// declare makes a's locals known until the returned function is called.
func (c *checker) declare(a *Activity) (forget func()) {
	hidden, own := map[string]data.Type{}, map[string]bool{}
	for _, f := range a.locals() {
		if c.name("variable", f.Name, a.Line); own[f.Name] {
			c.errorf(a.Line, "give each its own name", "activity %q has more than one variable %q", a.ID, f.Name)
		} else if outer, ok := c.types[f.Name]; ok {
			hidden[f.Name] = outer
		}
		own[f.Name], c.types[f.Name] = true, f.Type
	}
	return func() {
		for name := range own {
			if outer, ok := hidden[name]; ok {
				c.types[name] = outer
			} else {
				delete(c.types, name)
			}
		}
	}
}

func (c *checker) routing(a *Activity) {
	known(c, a.Line, "join", a.Join, JoinEach, JoinAll, JoinPossible, JoinSome)
	known(c, a.Line, "split", a.Split, SplitAll, SplitFirst, SplitChoice, SplitRace)
	most := map[Join]int{JoinEach: maxQuantity, JoinSome: len(a.Incoming)}[a.Join]
	c.within(a.Line, fmt.Sprintf("the quorum of activity %q", a.ID), a.Quorum, max(most, 1))
	if a.Mutex != "" {
		c.name("mutex", a.Mutex, a.Line)
	}
	seen := map[TransitionKind]bool{}
	for _, t := range a.Outgoing {
		if seen[t.Kind] && (t.Kind == Otherwise || t.Kind == DefaultException) {
			c.errorf(t.Line, "keep one, and give the others a condition", "activity %q has more than one %s transition", a.ID, t.Kind)
		}
		seen[t.Kind] = true
		switch next := t.Target; {
		case a.Split != SplitRace || t.Kind != Normal:
		case next.Join != JoinEach || next.Quorum > 1:
			c.errorf(next.Line, "move the join to an activity after it", "activity %q follows the event-based gateway %q, and is a join", next.ID, a.ID)
		case next.Loop != nil || len(next.Steps) == 0 || !slices.Contains([]StepKind{Await, Person, Application}, next.Steps[0].Kind):
			c.warnf(next.Line, "begin the branch with an event or a task", "activity %q waits for nothing, so it wins at gateway %q at once", next.ID, a.ID)
		}
	}
}

// exits checks the alarms and the outgoing transitions of a.
func (c *checker) exits(a *Activity) {
	for _, t := range a.Outgoing {
		c.expression(t.Condition, t.Line, fmt.Sprintf("the condition of transition %q", t.ID))
		c.assignments(t.Assignments, t.Line, fmt.Sprintf("an assignment of transition %q", t.ID))
	}
	for _, alarm := range a.Alarms {
		c.trigger(alarm.Trigger, alarm.Line, fmt.Sprintf("activity %q", a.ID))
		known(c, alarm.Line, "effect", alarm.Effect, Interrupts, Branches, Reports)
		catches := func(t *Transition) bool {
			return t.Kind == DefaultException || t.Kind == OnException && t.Exception == "" ||
				(t.Kind == OnException || t.Kind == OnAlarm) && t.Exception == alarm.Exception
		}
		// c.around ends with a itself. A calling process may yet catch it, so this is no error.
		if alarm.Effect != Reports && !slices.ContainsFunc(c.around, func(host *Activity) bool { return slices.ContainsFunc(host.Outgoing, catches) }) {
			c.warnf(alarm.Line, "add an exception transition for it, or it will be an incident",
				"nothing catches exception %q of activity %q", alarm.Exception, a.ID)
		}
	}
}

func (c *checker) loop(a *Activity) {
	loop, where := a.Loop, fmt.Sprintf("the loop of activity %q", a.ID)
	if loop.Over == nil && loop.While == nil {
		c.errorf(a.Line, "give it a condition, a count or a list", "%s does not say how often it runs", where)
	}
	c.within(a.Line, "the quorum of "+where, loop.Quorum, MaxInstances)
	c.within(a.Line, "the maximum of "+where, loop.Maximum, 1<<31-1)
	if a.Split == SplitChoice && (loop.TokenEach || !loop.Cancelling && (loop.Quorum > 0 || loop.Until != nil)) {
		c.errorf(a.Line, "put a gateway after it", "%s sends tokens ahead to a choice", where)
	}
	c.expression(loop.Over, a.Line, where)
	defer c.declare(&Activity{ID: a.ID, Line: a.Line, Loop: &Loop{Index: loop.Index}})()
	c.expression(loop.While, a.Line, where)
	c.expression(loop.Until, a.Line, where)
}

func (c *checker) step(a *Activity, step *Step) {
	where := fmt.Sprintf("activity %q", a.ID)
	known(c, a.Line, "step", step.Kind, Person, Application, Call, Spawn, Block, Await, Send, Assign, Raise, Withdraw, Compensate)
	switch step.Kind {
	case Application:
		if c.name("application", step.Name, a.Line); strings.HasPrefix(step.Name, "wfmc:") {
			c.errorf(a.Line, "give it another name", "application %q has a name that the engine keeps for itself", step.Name)
		}
	case Call, Spawn:
		c.name("sub-flow", step.Name, a.Line)
	case Raise:
		c.name("exception", step.Name, a.Line)
	case Block:
		if block := c.process.Blocks[step.Name]; block == nil {
			c.errorf(a.Line, "name one of the process's blocks", "%s runs the unknown block %q", where, step.Name)
		} else {
			c.flow(block)
		}
	case Await, Send:
		if len(step.Triggers) == 0 || step.Kind == Send && step.Triggers[0].Kind == OnTimer {
			c.errorf(a.Line, "give it a message or a signal", "%s has nothing to %s", where, step.Kind)
		}
	}
	for _, trigger := range step.Triggers {
		c.trigger(trigger, a.Line, where)
	}
	for _, id := range step.Targets {
		if target := c.process.Activity(id); target == nil {
			c.errorf(a.Line, "name an activity of the process", "%s is to %s the unknown activity %q", where, step.Kind, id)
		} else if step.Kind == Withdraw && c.flowOf[target] != c.flowOf[a] {
			c.errorf(a.Line, "name an activity beside it, such as the block", "%s is to withdraw %q, which is in another flow", where, id)
		}
	}
	c.assignments(step.Assignments, a.Line, "an assignment of "+where)
	for _, parameter := range step.Parameters {
		c.required(parameter.Actual, a.Line, "a parameter of "+where)
		c.parameter(a, parameter)
	}
}

func (c *checker) assignments(all []Assignment, line int, where string) {
	for _, assignment := range all {
		c.required(assignment.Value, line, where)
		if _, declared := c.types[assignment.Target]; !declared && (!c.process.OpenData || assignment.Target == "") {
			c.errorf(line, "declare it as a variable", "%s sets %q, which is not declared", where, assignment.Target)
		}
	}
}

func (c *checker) trigger(t Trigger, line int, owner string) {
	known(c, line, "trigger", t.Kind, OnTimer, OnMessage, OnSignal)
	where := "the timer of " + owner
	switch {
	case t.Kind != OnTimer:
		c.name(string(t.Kind), t.Name, line)
		c.expression(t.Key, line, "the message key of "+owner)
	case t.Timer == nil || t.Timer.Value == nil:
		c.errorf(line, "give it a duration or a date", "%s has no time", where)
	case len(t.Timer.Value.Names()) > 0:
		c.expression(t.Timer.Value, line, where)
	default:
		if _, err := t.Timer.Due(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), nil); err != nil {
			c.errorf(line, "write a duration with its unit, a date, or an expression over declared variables", "%s: %v", where, err)
		}
	}
}

func (c *checker) people(a *Activity) {
	people := &a.People
	for _, performer := range people.Performers {
		c.required(performer, a.Line, fmt.Sprintf("a performer of activity %q", a.ID))
	}
	for _, id := range append([]string{people.SameAs}, people.NotSameAs...) {
		if id != "" && c.process.Activity(id) == nil {
			c.errorf(a.Line, "name an activity of the process", "activity %q depends on who did the unknown activity %q", a.ID, id)
		}
	}
	for _, name := range slices.Concat(people.View, people.Update) {
		c.expression(expression.Variable(name), a.Line, fmt.Sprintf("the form of activity %q", a.ID))
	}
}

// mutexesWithin returns the locks taken within the blocks that a runs, and
// reports a block that runs itself and a lock that would wait for its holder.
func (c *checker) mutexesWithin(a *Activity) map[string]bool {
	within := map[string]bool{}
	for _, step := range a.Steps {
		block := c.process.Blocks[step.Name]
		if step.Kind != Block || block == nil {
			continue
		}
		taken, seen := c.mutexes[block]
		if seen && taken == nil {
			c.errorf(a.Line, "call a sub-flow to recurse", "block %q runs itself", step.Name)
		} else if !seen {
			c.mutexes[block], taken = nil, map[string]bool{}
			for _, inner := range block.Activities {
				maps.Copy(taken, c.mutexesWithin(inner))
				taken[inner.Mutex] = true
			}
			c.mutexes[block] = taken
		}
		maps.Copy(within, taken)
	}
	if a.Mutex != "" && within[a.Mutex] {
		c.errorf(a.Line, "keep the mutex on only one of the two", "activity %q holds mutex %q, for which an activity within it would wait for ever", a.ID, a.Mutex)
	}
	return within
}
