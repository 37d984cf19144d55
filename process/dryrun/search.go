package dryrun

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/wfmc-go/engine/definition"
)

// The work that the search of a flow may take: a fixed part, and a part for
// each activity and transition.
const (
	searchBudget = 40_000
	budgetEach   = 20
)

// Findings is what [Search] found.
type Findings struct {
	// Problems are warnings, in order of line. The caller fills in their File.
	Problems []definition.Problem
	// Deadlock says that some run leaves a join waiting for ever.
	Deadlock bool
	// Unreached has the ids of the activities that no run enters. It has none
	// from a flow in which the search hit its bound.
	Unreached []string
	// Bounded says that the search gave up, so that there may be more to find.
	Bounded bool
}

// Check appends to each package the findings for its runnable processes.
func Check(packages []*definition.Package) {
	for _, pkg := range packages {
		var found []definition.Problem
		for _, p := range pkg.Processes {
			if pkg.Runnable(p) {
				found = append(found, Search(p).Problems...)
			}
		}
		for _, problem := range found {
			problem.File = pkg.File
			pkg.Problems = append(pkg.Problems, problem)
		}
	}
}

// Search tries the ways that tokens can take through a linked, runnable process,
// for joins that can wait for ever, activities that can never run and loops with
// no exit. Each block is searched by itself, and a sub-flow is taken to end.
func Search(p *definition.Process) Findings {
	f, conditions := &finder{process: p, handlers: map[string]bool{}, interrupted: map[*definition.Flow]bool{}}, conditionsOf(p)
	for _, a := range p.AllActivities() {
		f.handlers[a.Compensation] = true
		for _, step := range a.Steps {
			if step.Kind == definition.Block && slices.ContainsFunc(a.Alarms, func(a definition.Alarm) bool { return a.Effect == definition.Interrupts }) {
				f.interrupted[p.Blocks[step.Name]] = true
			}
		}
	}
	// The fixed part is shared, so that many blocks cost no more than one.
	spare := searchBudget
	for _, flow := range p.Flows() {
		e := &explorer{
			skeleton: newSkeleton(p, flow, conditions),
			budget:   spare + budgetEach*(1+len(flow.Activities)+len(flow.Transitions)),
			seen:     map[string]bool{}, reached: map[string]*path{}, excused: map[*definition.Activity]bool{}, stuck: map[string]deadlock{},
		}
		e.explore()
		spare = max(0, min(spare, e.budget))
		f.deadlocks(e)
		if !f.interrupted[flow] {
			f.loops(e)
		}
		if f.Bounded = f.Bounded || e.bounded; !e.bounded {
			f.unreached(e, flow)
		}
	}
	if f.Bounded {
		f.warn(p.Line, "look for a loop that multiplies tokens, or move independent parts into blocks or sub-flows",
			"the search for deadlocks in process %q stopped at its bound, so it may have missed some", p.ID)
	}
	slices.SortStableFunc(f.Problems, func(a, b definition.Problem) int { return a.Line - b.Line })
	return f.Findings
}

type finder struct {
	Findings
	process *definition.Process
	// handlers are run by compensation, and interrupted blocks are left by an alarm.
	handlers    map[string]bool
	interrupted map[*definition.Flow]bool
}

func (f *finder) warn(line int, hint, format string, args ...any) {
	f.Problems = append(f.Problems, definition.Problem{
		Severity: definition.Warning, Process: f.process.ID, Line: line, Hint: hint, Message: fmt.Sprintf(format, args...),
	})
}

func (f *finder) deadlocks(e *explorer) {
	for _, n := range e.order {
		d, stuck := e.stuck[n.ID]
		if !stuck {
			continue
		}
		var missing []string
		for _, tr := range d.missing {
			missing = append(missing, strconv.Quote(tr.From))
		}
		f.Deadlock = true
		f.warn(n.Line, "make the join inclusive or exclusive, or have every path bring a token to each of its inputs",
			"join %q can wait for ever for %s; path: %s", n.ID, some(missing, " and "), d.path)
	}
}

// loops reports each endless cycle once, unless another branch can end it.
func (f *finder) loops(e *explorer) {
	withdrawn := map[string]bool{}
	for id := range e.reached {
		n := e.nodes[id]
		for _, step := range n.Steps {
			if step.Kind == definition.Withdraw && len(step.Targets) == 0 || n.throws && n.raises == nil {
				return
			}
			for _, target := range step.Targets {
				withdrawn[target] = withdrawn[target] || step.Kind == definition.Withdraw
			}
		}
	}
	cycles := map[int][]*node{}
	for _, n := range e.order {
		if _, reached := e.reached[n.ID]; reached && n.endless {
			cycles[n.rank] = append(cycles[n.rank], n)
		}
	}
	for _, rank := range slices.Sorted(maps.Keys(cycles)) {
		cycle := cycles[rank]
		if slices.ContainsFunc(cycle, func(n *node) bool { return withdrawn[n.ID] || n.cancellable || e.blocked(n) }) {
			continue
		}
		var members []string
		for _, n := range slices.SortedFunc(slices.Values(cycle), func(a, b *node) int { return a.index - b.index }) {
			members = append(members, strconv.Quote(n.ID))
		}
		f.warn(cycle[0].Line, "add a way out, and a condition on the transition that leads back",
			"the loop through %s has no exit; path: %s", some(members, ", "), &path{before: e.reached[cycle[0].ID], activity: cycle[0].ID})
	}
	for _, n := range e.order {
		if before, reached := e.reached[n.ID]; reached && n.repeatsForEver() && !withdrawn[n.ID] && !n.cancellable {
			f.warn(n.Line, "give it a condition that can become false, or a maximum",
				"the loop of activity %q has no exit; path: %s", n.ID, &path{before: before, activity: n.ID})
		}
	}
}

// blocked reports whether n leads to a join on its cycle that never fires.
func (e *explorer) blocked(n *node) bool {
	return slices.ContainsFunc(n.Outgoing, func(tr *definition.Transition) bool {
		_, fired := e.reached[tr.To]
		_, stuck := e.stuck[tr.To]
		return stuck && !fired
	})
}

func (n *node) repeatsForEver() bool {
	loop := n.Loop
	if loop == nil || loop.Over != nil || loop.While == nil || loop.Maximum > 0 || loop.Cancelling || n.raises != nil {
		return false
	}
	holds, err := loop.While.Test(sample{})
	return len(loop.While.Names()) == 0 && err == nil && holds
}

// unreached warns only of the first activity of a dead stretch. One to which no
// transition leads at all has been reported by the definition's own checks.
func (f *finder) unreached(e *explorer, flow *definition.Flow) {
	excused := definition.Downstream(slices.Collect(maps.Keys(e.excused))...)
	for _, a := range flow.Activities {
		if _, reached := e.reached[a.ID]; reached || excused[a] || f.handlers[a.ID] {
			continue
		}
		f.Unreached = append(f.Unreached, a.ID)
		if _, stuck := e.stuck[a.ID]; stuck {
			continue
		}
		for _, tr := range a.Incoming {
			if before, reached := e.reached[tr.From]; reached {
				cause, hint := fmt.Sprintf("transition %q is never taken", tr.ID), "check its condition or exception, and the transitions that are tried before it"
				if len(a.Incoming) > 1 && a.Join != definition.JoinEach || a.Quorum > 1 {
					cause, hint = "its join never gets the tokens that it needs", "check the kind of join, and the conditions that lead to it"
				}
				f.warn(a.Line, hint, "activity %q can never run: %s; path: %s", a.ID, cause, &path{before: before, activity: tr.From})
				break
			}
		}
	}
}

// String gives the last steps of a long path, and stops reading there.
func (p *path) String() string {
	const shown = 40
	var steps []string
	for ; p != nil && len(steps) < shown; p = p.before {
		if p.note == "" {
			steps = append(steps, p.activity)
		} else {
			steps = append(steps, p.activity+" ("+p.note+")")
		}
	}
	if p != nil {
		steps = append(steps, "…")
	}
	slices.Reverse(steps)
	return strings.Join(steps, " → ")
}

// some joins the first few of a list.
func some(list []string, separator string) string {
	const shown = 8
	if len(list) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(list[:shown], separator), len(list)-shown)
	}
	return strings.Join(list, separator)
}
