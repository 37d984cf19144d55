package process_test

import (
	"fmt"
	"math/rand/v2"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
)

// library holds definitions by serial. Each calls the next.
type library []*definition.Process

func (l library) BySerial(serial int64) (*definition.Process, error) { return l[serial], nil }

func (l library) Callee(caller *definition.Process, _ *definition.Step) (*definition.Process, error) {
	return l[caller.Serial+1], nil
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func number(n int) *expression.Expression { return expression.Constant(data.Int(int64(n))) }

var flags = []string{"p", "q", "unset"}

// grower makes a random definition.
type grower struct {
	*rand.Rand
	p     *definition.Process
	calls bool
	count int
}

func randomLibrary(r *rand.Rand, size int) (l library) {
	for serial := range size {
		p := &definition.Process{ID: fmt.Sprint("process", serial), Serial: int64(serial), Blocks: map[string]*definition.Flow{}}
		p.Fields = []definition.Field{{Name: "p", Initial: data.Bool(true)}, {Name: "q", Initial: data.Bool(false)}, {Name: "unset"}}
		g := &grower{Rand: r, p: p, calls: serial < size-1}
		if g.one(5) {
			p.Alarms = []definition.Alarm{{Trigger: g.timer(), Effect: definition.Reports}}
		}
		g.flow(&p.Flow, 0)
		p.Link()
		l = append(l, p)
	}
	return l
}

func (g *grower) one(in int) bool { return g.IntN(in) == 0 }

func (g *grower) flag() *expression.Expression {
	return expression.Variable(pick(g.Rand, "p", "p", "p", "q", "q", "q", "unset"))
}

// flow grows a structured graph, and then perhaps spoils the structure.
func (g *grower) flow(f *definition.Flow, depth int) {
	first, _ := g.region(f, depth, 2+g.IntN(5-2*depth))
	f.Entries = []string{first.ID}
	nodes := f.Activities
	for range g.IntN(3) {
		from, to := g.IntN(len(nodes)), g.IntN(len(nodes))
		// A way back waits for someone, or most graphs would only run into the step limit.
		if to <= from {
			nodes[from].Steps = append([]definition.Step{{Kind: definition.Person}}, nodes[from].Steps...)
		}
		g.connect(f, nodes[from], nodes[to]).Condition = g.flag()
	}
	for i, a := range nodes {
		g.decorate(f, a, nodes[i+1:])
	}
}

func (g *grower) region(f *definition.Flow, depth, size int) (first, last *definition.Activity) {
	first = g.activity(f, depth)
	if size <= 1 {
		return first, first
	}
	if g.one(3) {
		next, last := g.region(f, depth, size-1)
		g.connect(f, first, next)
		return first, last
	}
	first.Split = pick(g.Rand, definition.SplitAll, definition.SplitAll, definition.SplitAll, definition.SplitFirst, definition.SplitChoice, definition.SplitRace)
	first.Gateway = g.one(2)
	var ends []*definition.Activity
	for range 2 + g.IntN(2) {
		begin, end := g.region(f, depth, size/3)
		switch tr := g.connect(f, first, begin); {
		case first.Split == definition.SplitChoice || first.Split == definition.SplitRace:
		case g.one(3):
			tr.Condition = g.flag()
		case g.one(10):
			tr.Quantity = 2
		case ends == nil && g.one(5):
			tr.Kind = definition.Otherwise
		}
		ends = append(ends, end)
	}
	last = g.activity(f, depth)
	last.Join = pick(g.Rand, definition.JoinEach, definition.JoinAll, definition.JoinPossible, definition.JoinSome)
	if last.Join == definition.JoinSome || last.Join == definition.JoinEach && g.one(3) {
		last.Quorum, last.Cancelling = 1+g.IntN(2), last.Join == definition.JoinSome && g.one(2)
	}
	for _, end := range ends {
		g.connect(f, end, last)
	}
	return first, last
}

func (g *grower) connect(f *definition.Flow, from, to *definition.Activity) *definition.Transition {
	g.count++
	tr := &definition.Transition{ID: fmt.Sprint("t", g.count), From: from.ID, To: to.ID}
	f.Transitions = append(f.Transitions, tr)
	return tr
}

func (g *grower) activity(f *definition.Flow, depth int) *definition.Activity {
	g.count++
	a := &definition.Activity{ID: fmt.Sprint("a", g.count)}
	f.Activities = append(f.Activities, a)
	for range pick(g.Rand, 0, 1, 1, 1, 1, 2) {
		a.Steps = append(a.Steps, g.step(f, depth))
	}
	if g.one(6) {
		a.Mutex = pick(g.Rand, "m", "n")
	}
	if g.one(7) {
		a.Loop = &definition.Loop{Index: "index", Item: "item", Parallel: g.one(2), Maximum: 3, Cancelling: g.one(3)}
		switch a.Loop.Over = pick(g.Rand, number(g.IntN(4)), expression.Constant(data.List([]data.Value{data.Int(7), data.Int(8)}))); g.IntN(6) {
		case 0:
			a.Loop.Over, a.Loop.While, a.Loop.TestAfter = nil, g.flag(), g.one(2)
		case 1:
			a.Loop.Quorum = 1
		case 2:
			a.Loop.Until = g.flag()
		case 3:
			a.Loop.TokenEach, a.Loop.Cancelling = true, false
		}
	}
	return a
}

func (g *grower) step(f *definition.Flow, depth int) definition.Step {
	switch n := g.IntN(24); {
	case n < 3 && depth < 2:
		name, block := fmt.Sprint("block", len(g.p.Blocks)), &definition.Flow{}
		g.p.Blocks[name] = block
		g.flow(block, depth+1)
		return definition.Step{Kind: definition.Block, Name: name}
	case n < 5 && g.calls:
		return definition.Step{Kind: pick(g.Rand, definition.Call, definition.Call, definition.Spawn), Name: "next"}
	case n < 11:
		return definition.Step{Kind: definition.Person}
	case n < 13:
		return definition.Step{Kind: definition.Await, Triggers: []definition.Trigger{g.trigger(), g.trigger()}[:1+g.IntN(2)]}
	case n == 13:
		return definition.Step{Kind: definition.Assign, Assignments: []definition.Assignment{{Target: "q", Value: g.flag()}}}
	case n == 14:
		return definition.Step{Kind: definition.Raise, Name: "Oops"}
	case n == 15:
		return definition.Step{Kind: definition.Withdraw, Targets: []string{pick(g.Rand, f.Activities...).ID}[:g.IntN(2)]}
	case n == 16:
		return definition.Step{Kind: definition.Compensate}
	}
	return definition.Step{Kind: definition.Application, Name: "tool"}
}

func (g *grower) timer() definition.Trigger {
	return definition.Trigger{Kind: definition.OnTimer, Timer: &definition.Timer{Value: number(1 + g.IntN(3)), Unit: "m", FromStart: g.one(4), Repeats: g.IntN(2)}}
}

func (g *grower) trigger() definition.Trigger {
	return pick(g.Rand, g.timer(), definition.Trigger{Kind: definition.OnMessage, Name: "letter"}, definition.Trigger{Kind: definition.OnSignal, Name: "bell"})
}

// decorate gives a the ways out that are not its normal ones.
func (g *grower) decorate(f *definition.Flow, a *definition.Activity, later []*definition.Activity) {
	if g.one(5) {
		a.Alarms = []definition.Alarm{{Trigger: g.trigger(), Exception: "Late", Effect: pick(g.Rand, definition.Interrupts, definition.Branches)}}
		if len(later) > 0 && !g.one(3) {
			tr := g.connect(f, a, pick(g.Rand, later...))
			tr.Kind, tr.Exception = definition.OnAlarm, "Late"
		}
	}
	if len(later) > 0 && g.one(6) {
		g.connect(f, a, pick(g.Rand, later...)).Kind = pick(g.Rand, definition.OnException, definition.DefaultException)
	}
	if g.one(6) {
		a.Compensation = "undo_" + a.ID
		f.Activities = append(f.Activities, &definition.Activity{ID: a.Compensation, Steps: []definition.Step{{Kind: definition.Person}}})
	}
}
