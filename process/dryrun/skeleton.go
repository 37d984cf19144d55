package dryrun

import (
	"slices"
	"strconv"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
)

// maxOutcomes bounds the ways out of one inclusive split that are tried.
const maxOutcomes = 1024

// skeleton is one flow with its data and work taken out, for the kernel to run.
// Joins, races, withdrawals and token counts stay. Every activity becomes a task
// whose result says which transitions are taken; a block or a sub-flow is one too.
type skeleton struct {
	process    *definition.Process
	conditions map[string]condition
	nodes      map[string]*node
	// order has the nodes such that only a cycle leads backwards.
	order []*node
	// lastRead is the greatest rank at which a topic is tested.
	lastRead map[*topic]int
}

// node is what the search knows of an activity beforehand.
type node struct {
	*definition.Activity
	index int
	// rank is shared by the nodes of a cycle, and grows along all other transitions.
	rank   int
	cyclic bool

	raises, branches []*definition.Transition
	// throws says that every pass raises. Only a loop, which may have none, can complete.
	throws bool

	// endless says that every way out leads on round a cycle.
	endless bool
	// contested says that it matters when the activity ends, whatever else is open.
	contested bool
	// feeds is the nearest join downstream that looks at other tokens, if this
	// activity's end can change what it sees.
	feeds *definition.Activity
	// cancellable says that another branch may take the activity's token away.
	cancellable bool
}

func newSkeleton(p *definition.Process, flow *definition.Flow, conditions map[string]condition) *skeleton {
	s := &skeleton{
		process:    &definition.Process{ID: p.ID, OpenData: true, Flow: definition.Flow{Entries: flow.Entries}},
		conditions: conditions, nodes: map[string]*node{}, lastRead: map[*topic]int{},
	}
	if flow == &p.Flow {
		s.process.Starts = p.Starts
	}
	for i, a := range flow.Activities {
		n := &node{Activity: a, index: i}
		n.findExceptions()
		s.nodes[a.ID] = n
		s.strip(n)
	}
	s.process.Link()
	s.rank(flow.Activities)
	s.findEndless()
	s.findOrder()
	return s
}

func (n *node) findExceptions() {
	caught := func(list []*definition.Transition, exception string) []*definition.Transition {
		for _, kind := range []definition.TransitionKind{definition.OnAlarm, definition.OnException, definition.DefaultException} {
			for _, tr := range n.Outgoing {
				if tr.Kind == kind && (tr.Exception == exception || tr.Exception == "" && kind != definition.OnAlarm) {
					return append(list, tr)
				}
			}
		}
		return list
	}
	for _, alarm := range n.Alarms {
		switch alarm.Effect {
		case definition.Interrupts:
			n.raises = caught(n.raises, alarm.Exception)
		case definition.Branches:
			n.branches = caught(n.branches, alarm.Exception)
		}
	}
	works := false
	for _, step := range n.Steps {
		switch step.Kind {
		case definition.Raise:
			n.raises, n.throws = caught(n.raises, step.Name), true
		case definition.Assign, definition.Withdraw, definition.Await:
		default:
			works = true
		}
	}
	for _, tr := range n.Outgoing {
		// A transition that is there for a deadline is not also taken for a failure.
		forAlarm := slices.Contains(n.branches, tr) && tr.Exception != ""
		if works && !isExit(tr) && !forAlarm && !slices.Contains(n.raises, tr) {
			n.raises = append(n.raises, tr)
		}
	}
}

func isExit(tr *definition.Transition) bool {
	return tr.Kind == definition.Normal || tr.Kind == definition.Otherwise
}

// strip adds n to the skeleton. Its i-th transition is taken if variable i is
// true or, if it is for exceptions, on the exception that has its id.
func (s *skeleton) strip(n *node) {
	a := &definition.Activity{ID: n.ID, Join: n.Join, Quorum: n.Quorum, Cancelling: n.Cancelling, Steps: []definition.Step{{Kind: definition.Person}}}
	if n.Split == definition.SplitRace {
		a.Split = n.Split
	}
	for _, step := range n.Steps {
		if step.Kind == definition.Withdraw {
			a.Steps = append(a.Steps, step)
		}
	}
	for _, tr := range n.branches {
		a.Alarms = append(a.Alarms, definition.Alarm{Trigger: definition.Trigger{Kind: definition.OnSignal}, Effect: definition.Branches, Exception: tr.ID})
	}
	for i, tr := range n.Outgoing {
		bare := &definition.Transition{ID: tr.ID, From: tr.From, To: tr.To, Quantity: tr.Quantity}
		if isExit(tr) {
			bare.Condition, bare.Quantity = expression.Variable(strconv.Itoa(i)), max(tr.Quantity, 1)*n.tokens()
		} else {
			bare.Kind, bare.Exception = definition.OnException, tr.ID
		}
		s.process.Transitions = append(s.process.Transitions, bare)
	}
	s.process.Activities = append(s.process.Activities, a)
}

// tokens is how often an instance sends a token on. An unknown count is taken as one.
func (n *node) tokens() int {
	count := 1
	if loop := n.Loop; loop != nil && loop.TokenEach && loop.Over != nil {
		if v, err := loop.Over.Eval(sample{}); err == nil {
			if items, isList := v.Items(); isList {
				count = len(items)
			} else if v.Decode(&count) != nil {
				count = 1
			}
		}
	}
	return min(max(count, 1), maxOutcomes)
}

// outcome is one way in which an activity completes.
type outcome struct {
	taken []*definition.Transition
	facts facts
}

func (o outcome) result(n *node) data.Values {
	result, taken := data.Values{}, map[*definition.Transition]bool{}
	for _, tr := range o.taken {
		taken[tr] = true
	}
	for i, tr := range n.Outgoing {
		result[strconv.Itoa(i)] = data.Bool(taken[tr])
	}
	return result
}

// outcomes returns the ways in which n can complete, given the facts, and
// whether those are all.
func (s *skeleton) outcomes(n *node, known facts) (found []outcome, all bool) {
	if n.throws && n.Loop == nil {
		return nil, true
	}
	var normal, otherwise []*definition.Transition
	for _, tr := range n.Outgoing {
		switch {
		case n.Split == definition.SplitChoice && isExit(tr):
			found = append(found, outcome{[]*definition.Transition{tr}, known})
		case tr.Kind == definition.Normal:
			normal = append(normal, tr)
		case tr.Kind == definition.Otherwise:
			otherwise = []*definition.Transition{tr}
		}
	}
	if found != nil {
		return found, true
	}
	all, effort := true, 16*maxOutcomes+2*len(normal)
	var decide func(rest, taken []*definition.Transition, f facts)
	decide = func(rest, taken []*definition.Transition, f facts) {
		switch effort -= 1 + len(f)/16; {
		case len(found) >= maxOutcomes || effort < 0:
			all = false
		case taken != nil && (len(rest) == 0 || n.Split == definition.SplitFirst):
			found = append(found, outcome{slices.Clone(taken), f})
		case len(rest) > 0:
			for _, holds := range []bool{true, false} {
				if next, possible := s.assume(f, rest[0], holds); possible && holds {
					decide(rest[1:], append(taken, rest[0]), next)
				} else if possible {
					decide(rest[1:], taken, next)
				}
			}
		// A gateway with no way out is an incident, which an admin settles.
		case otherwise != nil || !n.Gateway || normal == nil:
			found = append(found, outcome{otherwise, f})
		}
	}
	decide(normal, nil, known)
	return found, all
}

func (s *skeleton) assume(f facts, tr *definition.Transition, holds bool) (facts, bool) {
	if tr.Condition == nil {
		return f, holds
	}
	if len(tr.Condition.Names()) > 0 {
		return f.assuming(s.conditions[tr.Condition.String()], holds)
	}
	value, err := tr.Condition.Test(sample{})
	return f, err != nil || value == holds
}

// changes reports whether n's steps may set a variable of the topic. Work that
// declares nothing may set any.
func (n *node) changes(t *topic) bool {
	named := func(name string) bool { return slices.Contains(t.names, name) }
	if len(n.Locals) > 0 || len(n.Alarms) > 0 || slices.ContainsFunc(n.People.Update, named) {
		return true
	}
	return slices.ContainsFunc(n.Steps, func(step definition.Step) bool {
		switch step.Kind {
		case definition.Block, definition.Compensate, definition.Await:
			return true
		case definition.Person, definition.Application:
			if len(step.Parameters)+len(n.People.View)+len(n.People.Update) == 0 {
				return true
			}
		}
		return assigns(step.Assignments, t) || slices.ContainsFunc(step.Parameters, func(p definition.Parameter) bool {
			return p.Mode != definition.In && slices.ContainsFunc(p.Actual.Names(), named)
		})
	})
}

func assigns(assignments []definition.Assignment, t *topic) bool {
	return slices.ContainsFunc(assignments, func(a definition.Assignment) bool { return slices.Contains(t.names, a.Target) })
}
